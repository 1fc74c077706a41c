/* Puts off CPython's automatic garbage collections, and changes none of the collector's settings.
 * One falls due when the count of new objects passes a threshold, so that count is held far below
 * zero. A gc.collect() of the program's still runs, and ends the deferral. Needs the GIL. */
#pragma once

#include <stdbool.h>

/* False if the count was not found. Otherwise gmt_python_gc_resume() must follow. Calls nest. */
bool gmt_python_gc_defer(void);
void gmt_python_gc_resume(void);
