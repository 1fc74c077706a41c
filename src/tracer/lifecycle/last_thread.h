/* A process whose main thread has called pthread_exit() exits when its last thread ends. The
 * tracer's own threads must not keep it alive. */
#pragma once

/* On the main thread. */
void gmt_last_thread_init(void);

/* The tracer has started a thread that never ends. */
void gmt_last_thread_stand_in(void);
