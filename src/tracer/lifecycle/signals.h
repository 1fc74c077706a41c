/* A signal is ours only while the program leaves it at its default. The program never sees our
 * handler, its own always wins, and restoring the default gives the signal back to us. */
#pragma once

#include <stdbool.h>

/* Takes the signal that asks for a report. */
void gmt_signals_init(void);

/* SIGTERM still ends the process, after a snapshot. */
void gmt_signals_claim_termination(void);

/* Does not return if another thread has taken SIGTERM, which must still be what ends the process.
 */
void gmt_signals_finish_termination(void);
