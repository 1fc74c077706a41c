/* What the tracer registers with a Python interpreter, and the GIL. */
#pragma once

#include <stdbool.h>

/* Has the main thread register two callbacks. One is gc's, so that frees by the collector can be
 * told apart. The other is atexit's, and calls `on_exit` with the GIL, before frameworks clean up
 * and globals are freed. */
void gmt_python_attach(void (*on_exit)(void));

/* Whether this thread holds the GIL. Safe in a signal handler. */
bool gmt_python_has_gil(void);

/* Has the main thread make this call, with the GIL, before it runs any more Python code. */
bool gmt_python_call_soon(int (*function)(void *unused));

/* Lets other threads have the GIL if this one holds it. Pass the result to the second. */
void *gmt_python_release(void);
void gmt_python_reacquire(void *released);
