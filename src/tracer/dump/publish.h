/* Takes a snapshot, saves it and prints its report. */
#pragma once

#include <limits.h>

#include "base/status.h"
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

/* For GPUMEMTRACE_CHECK, after the exit snapshot: prints and returns the gate's verdict on the
 * whole run if `is_root`. Any other process passes, unless there is no command to judge it. */
enum gmt_status gmt_publish_verdict(bool is_root);
