/* Buffers that a static C++ object owns.
 *
 * The runtime shuts down before the destructors of objects that were built before its first use,
 * and turns their cudaFree away without calling the driver. If it is linked statically, we cannot
 * see that call. So that such a program is not told that it forgot to free, buffers that those
 * objects point to are marked, and the report calls them inconclusive. */
#pragma once

/* Objects built from now on are destroyed while the runtime still works. */
void gmt_statics_stop_listening(void);

/* Call it before the destructors run. Takes the lock. */
void gmt_statics_mark_buffers(void);
