/* Launches and waits. These are the most frequent calls of all, so they do next to nothing. */
#include "tracer/core/intern.h"
#include "tracer/cuda/driver.h"
#include "tracer/cuda/estimate.h"
#include "tracer/hooks/handlers.h"

void gmt_settle_launch(const char *name, CUfunction kernel, CUresult result)
{
	struct gmt_call call = { .presence.purpose = GMT_PURPOSE_LAUNCH,
				 .name = name,
				 .saved_errno = errno,
				 .kernel = result == CUDA_SUCCESS ? kernel : NULL };
	gmt_call_end(&call, result);
}

void gmt_after_wait(struct gmt_call *call)
{
	gmt_clock_count_wait();
	gmt_estimate_pools(call);
}

/* Drivers before 12.3 cannot be asked for a kernel's name. */
void gmt_after_get_function(struct gmt_call *call, CUfunction function, const char *name)
{
	call->kernel_name = name;
	if (gmt_driver.function_name)
		return;
	uint64_t key = gmt_memo_key(GMT_MEMO_KERNEL_NAME, (uintptr_t)function);
	gmt_lock();
	const char *lasting = gmt_memo_text(name);
	if (gmt_memo_get(key) != lasting)
		gmt_memo_put(key, (void *)lasting);
	gmt_unlock();
}

/* A launch takes a CUfunction or a CUkernel, and each query rejects the other kind. */
const char *gmt_kernel_name(void *kernel)
{
	const char *name = NULL;
	if (GMT_ASK(function_name, &name, kernel) || GMT_ASK(kernel_name, &name, kernel))
		return name;
	return gmt_memo_get(gmt_memo_key(GMT_MEMO_KERNEL_NAME, (uintptr_t)kernel));
}
