/* What the tracer registers with a Python interpreter, and the GIL. */
#pragma once

/* Has the main thread register two callbacks. One is gc's, so that frees by the collector can be
 * told apart. The other is atexit's, and calls `on_exit` with the GIL, before frameworks clean up
 * and globals are freed. */
void gmt_python_attach(void (*on_exit)(void));

/* Lets other threads have the GIL if this one holds it. Pass the result to the second. */
void *gmt_python_release(void);
void gmt_python_reacquire(void *released);
