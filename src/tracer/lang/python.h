/* Reads the calling thread's CPython frames, 3.9 to 3.14, without the GIL. That is safe because a
 * thread's frames cannot change while it is inside our hook. No reference count is touched. The
 * reader itself is a row of languages.c. */
#pragma once

#include "base/util.h"

/* Whether the process has a Python 3 interpreter at all, known or not. */
bool gmt_python_is_present(void);

/* Whether its objects are laid out as we expect. */
bool gmt_python_is_known(void);

/* Whether it is between start-up and the teardown that frees its objects. */
bool gmt_python_is_running(void);

/* A call that the calling thread is in. Its text lasts until the visitor returns. */
struct gmt_python_call {
	const char *function;
	const char *file;
	const void *receiver; /* its first argument, or NULL */
};

/* Innermost first, for as long as the visitor returns true. */
void gmt_python_visit_calls(bool (*visit)(const struct gmt_python_call *call, void *data),
			    void *data);

/* For a receiver, which its frame keeps alive. Only first bases are followed. */
const char *gmt_python_class_name(const void *object);
bool gmt_python_extends(const void *object, const char *class_name);

/* No frames are read after this. The interpreter frees daemon threads' frames under them. */
void gmt_python_stop(void);

/* Whether it is running, and has not been stopped. */
bool gmt_python_can_be_entered(void);
