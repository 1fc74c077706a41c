/* The thread that takes every snapshot. It blocks all signals, and needs no lock of the program's
 * or the driver's, so a thread that holds one can wait for it. It reaches the program's malloc only
 * through NVML, to start a thread for Python or XLA, and to print a report without the command. */
#pragma once

#include "model/snapshot.h"

/* From here on it can be asked, and answers once it has started. */
void gmt_service_open(void);

/* If there can be no thread, only exit() gives a snapshot. */
void gmt_service_start(void);

/* It enters the journal each time that it wakes. */
void gmt_service_wake(void);

/* These wait for at most `wait_ms`, and are safe in a signal handler. */
void gmt_service_ask(enum gmt_trigger trigger, uint64_t wait_ms);
/* Asks for the exit snapshot unless that has been asked for, and waits for it either way. */
void gmt_service_end(enum gmt_ending ending, bool search_python, uint64_t wait_ms);
bool gmt_service_has_ended(void);
