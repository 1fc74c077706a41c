/* What gpumemtrace.h calls. */
#include <errno.h>

#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"

GMT_EXPORT void gpumemtrace_mark_v1(const char *name);
void gpumemtrace_mark_v1(const char *name)
{
	if (gmt_thread.in_lock)
		return;
	int saved_errno = errno;
	/* The program says that a step has passed, even if we saw no work in it. */
	gmt_journal_launched();
	gmt_ledger_lock();
	gmt_incidents_mark(name && *name ? name : "(unnamed)");
	gmt_unlock();
	errno = saved_errno;
}
