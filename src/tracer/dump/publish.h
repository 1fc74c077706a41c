/* Takes a snapshot, saves it and prints its report. */
#pragma once

#include <limits.h>

#include "model/snapshot.h"

struct gmt_dump_request {
	enum gmt_trigger trigger;
	enum gmt_ending ending;
	bool search_python;

	int error; /* the errno from saving */
	char path[PATH_MAX - 64];
};

/* For the service thread. */
void gmt_publish(struct gmt_dump_request *request);

/* The exit status tells a failed allocation that was fatal from one that the program got over.
 * Python's exit snapshot is taken before there is one, so this returns true if that needs amending,
 * which is again for the service thread. */
bool gmt_publish_note_exit_status(int status);
void gmt_publish_amend(void);
