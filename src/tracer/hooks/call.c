#include "tracer/hooks/call.h"

#include <errno.h>
#include <stdatomic.h>

#include "tracer/core/probe.h"
#include "tracer/cuda/driver.h"
#include "tracer/lifecycle/startup.h"

GMT_HOT_DATA atomic_bool gmt_call_is_prepared;

GMT_UNSANITIZED const struct gmt_active_call *gmt_call_around(const void *frame)
{
	const struct gmt_active_call *call = gmt_thread.active_call;
	int saved_errno = errno;
	/* It may have been on a coroutine's stack, which is gone by now. */
	if (call &&
	    ((uintptr_t)call < (uintptr_t)frame || !gmt_probe_readable(call, sizeof(*call)) ||
	     call->canary != gmt_call_canary(call)))
		gmt_thread.active_call = NULL;
	errno = saved_errno;
	return gmt_thread.active_call;
}

void gmt_call_prepare(void)
{
	int saved_errno = errno;
	gmt_tracer_start();
	gmt_call_is_prepared = gmt_driver_init() && gmt_tracer_is_started();
	errno = saved_errno;
}

struct gmt_gpu *gmt_call_gpu(struct gmt_call *call)
{
	if (!call->gpu)
		call->gpu = gmt_driver_gpu(gmt_driver_current_ordinal());
	return call->gpu;
}
