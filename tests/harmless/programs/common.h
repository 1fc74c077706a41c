/* What the programs here share, beyond support.h. */
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include "support.h"

/* Makes the first GPU's primary context current on this thread. */
void use_gpu(void);

CUdeviceptr allocate(size_t bytes);
void allocate_and_free(void);

pthread_t start_thread(void *(*body)(void *), void *argument);
void *join_thread(pthread_t thread);

/* The child's exit status, or minus the signal that ended it. One that hangs is killed. */
int wait_for(pid_t child);

void sleep_ms(long ms);

bool is_traced(void);

/* How many snapshots with this trigger there are. */
size_t count_snapshots(const char *trigger);

/* Under the tracer, asks for a report by signal and waits for its snapshot. */
void take_snapshot(void);
