/* The moments at which the program's own threads ask for a snapshot. Each does nothing in a
 * process that has not used CUDA. Never with the lock held. */
#pragma once

#include "tracer/ledger/incidents.h"

/* Returns at once. Safe in a signal handler. */
void gmt_trigger_signal(void);

/* Comes before gmt_trigger_exit(), where the status is known. */
void gmt_trigger_exit_status(int status);

/* Has the service thread enter what waits in the journal. Keeps errno. */
void gmt_trigger_batch(void);

/* Waits, for a bounded time, until the snapshot is written and the report printed. Only the first
 * call takes one. Safe in a signal handler unless `from_python`, which means that the caller may
 * hold the GIL and that Python's objects can be searched. On SIGTERM they are searched if the
 * caller does not hold it. */
void gmt_trigger_exit(enum gmt_ending ending, bool from_python);

/* Takes the exit snapshot if a language's runtime has begun to free what is still alive. Keeps
 * errno. */
void gmt_trigger_before_free(void);

/* Waits while the state at the failure is recorded, unless there have just been many. `record` may
 * be NULL. */
void gmt_trigger_out_of_memory(struct gmt_failure_record *record);

/* The same for a failure that may yet be overcome, and with nothing printed. */
void gmt_trigger_retried_failure(struct gmt_failure_record *record);
