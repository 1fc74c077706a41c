#include "tracer/hooks/call.h"

#include "tracer/core/probe.h"
#include "tracer/cuda/driver.h"
#include "tracer/hooks/attribution.h"
#include "tracer/hooks/handlers.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/loader/dlsym.h"

GMT_HOT_DATA atomic_bool gmt_call_is_prepared;

GMT_UNSANITIZED const struct gmt_presence *gmt_call_around(const void *frame)
{
	const struct gmt_presence *call = gmt_thread.presence;
	int saved_errno = errno;
	/* It may have been on a coroutine's stack, which is gone by now. */
	if (call && ((uintptr_t)call < (uintptr_t)frame ||
		     !gmt_probe_readable(call, sizeof(*call)) || call->seal != gmt_call_seal(call)))
		gmt_thread.presence = NULL;
	errno = saved_errno;
	return gmt_thread.presence;
}

void gmt_call_prepare(void)
{
	int saved_errno = errno;
	gmt_tracer_start();
	gmt_call_is_prepared = gmt_driver_init() && gmt_tracer_is_started();
	errno = saved_errno;
}

void gmt_call_settle(struct gmt_call *call, CUresult result)
{
	if (gmt_thread.pending)
		gmt_attribution_settle(call);
	if (call->freed_key)
		gmt_after_free(call, result);
	if (call->bytes && result == CUDA_ERROR_OUT_OF_MEMORY)
		gmt_after_refusal(call);
	gmt_thread.presence = NULL;
	if (call->origin && (result == CUDA_SUCCESS || call->freed_key))
		gmt_tracer_activate();
}

struct gmt_origin *gmt_call_origin(struct gmt_call *call)
{
	if (!call->origin)
		call->origin = gmt_origin_capture(call->name);
	return call->origin;
}

struct gmt_gpu *gmt_call_gpu(struct gmt_call *call)
{
	if (!call->gpu)
		call->gpu = gmt_driver_gpu(gmt_driver_current_ordinal());
	return call->gpu;
}
