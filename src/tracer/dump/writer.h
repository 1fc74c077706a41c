/* The thread that writes files. It has a table of descriptors of its own: in the program's, ours
 * would take a number that the program is about to open, or be closed and reused under us, so that
 * a snapshot went into one of the program's files. */
#pragma once

/* Before the service thread starts, which would otherwise need the program's malloc for this. */
void gmt_writer_start(void);

/* Runs `work` there and waits for it. It has no stderr, and cannot reach the driver or NVML. If
 * there can be no such thread, `work` runs on this one. For the service thread. */
void gmt_writer_run(void (*work)(void *data), void *data);
