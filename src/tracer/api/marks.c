/* What gpumemtrace.h calls. */
#include <errno.h>

#include "tracer/core/thread.h"
#include "tracer/ledger/incidents.h"

GMT_EXPORT void gpumemtrace_mark_v1(const char *name);
void gpumemtrace_mark_v1(const char *name)
{
	if (gmt_thread.holds_lock)
		return;
	int saved_errno = errno;
	/* The program says that a step has passed, even if we saw no work in it. */
	gmt_clock_count_launch();
	gmt_lock();
	gmt_incidents_mark(name && *name ? name : "(unnamed)");
	gmt_unlock();
	errno = saved_errno;
}
