/* Launches and waits. These are the most frequent calls of all, so they do next to nothing. */
#include <errno.h>

#include "tracer/core/intern.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/triggers.h"
#include "tracer/hooks/handlers.h"
#include "tracer/ledger/holds.h"
#include "tracer/ledger/journal.h"

void gmt_settle_launch(const char *name, CUfunction kernel, CUresult result)
{
	struct gmt_call call = { .active_call.purpose = GMT_PURPOSE_LAUNCH,
				 .name = name,
				 .saved_errno = errno,
				 .kernel = result == CUDA_SUCCESS ? kernel : NULL };
	gmt_call_end(&call, result);
}

void gmt_after_wait(struct gmt_call *call)
{
	if (gmt_journal_waited())
		gmt_trigger_batch();
	gmt_estimate_pools(call->gpu);
}

void gmt_note_stream(CUstream stream, bool is_alive)
{
	gmt_pool_sources_forget();
	gmt_ledger_lock();
	gmt_holds_note_stream((uintptr_t)stream, is_alive);
	gmt_unlock();
}

/* Drivers before 12.3 cannot be asked for a kernel's name. */
void gmt_after_get_function(struct gmt_call *call, CUfunction function, const char *name)
{
	call->kernel_name = name;
	if (gmt_driver.function_name)
		return;
	uint64_t key = gmt_intern_key(GMT_INTERN_KERNEL_NAME, (uintptr_t)function);
	gmt_lock();
	const char *lasting = gmt_intern_text(name);
	if (gmt_intern_get(key) != lasting)
		gmt_intern_put(key, (void *)lasting);
	gmt_unlock();
}
