#include "tracer/hooks/call.h"

#include <errno.h>

#include "tracer/hooks/attribution.h"
#include "tracer/hooks/driver.h"
#include "tracer/hooks/handlers.h"
#include "tracer/life/state.h"

bool gmt_call_begin(struct gmt_call *call, const char *name, enum gmt_purpose purpose,
		    bool per_thread_stream)
{
	if (gmt_thread.call || gmt_thread.is_ours || gmt_thread.holds_lock)
		return false;
	*call = (struct gmt_call){
		.name = name,
		.purpose = purpose,
		.per_thread_stream = per_thread_stream,
		.saved_errno = errno,
	};
	gmt_thread.call = call;
	gmt_tracer_start();
	gmt_driver_init();
	return true;
}

void gmt_call_enter(const struct gmt_call *call)
{
	errno = call->saved_errno;
}

void gmt_call_leave(struct gmt_call *call)
{
	call->saved_errno = errno;
}

CUresult gmt_call_end(struct gmt_call *call, CUresult result)
{
	if (call->pending)
		gmt_attribution_settle(call);
	if (call->freed_key)
		gmt_after_free(call, result);
	if (call->bytes && result == CUDA_ERROR_OUT_OF_MEMORY)
		gmt_after_refusal(call);
	gmt_thread.call = NULL;
	if (call->origin && (result == CUDA_SUCCESS || call->freed_key))
		gmt_tracer_activate();
	errno = call->saved_errno;
	return result;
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
