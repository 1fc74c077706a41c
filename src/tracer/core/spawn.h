/* The tracer's own threads. They block every signal, and do not take over what the program has set
 * for its own: a small stack, a locale, floating-point traps. */
#pragma once

#include "base/util.h"

/* Starts a detached thread. */
bool gmt_spawn(void (*body)(void));

/* How many of them are running. */
uint32_t gmt_spawn_count(void);

void gmt_spawn_after_fork(void);
