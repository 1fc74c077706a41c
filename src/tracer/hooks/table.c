#include "tracer/hooks/table.h"

#include <stdatomic.h>

#include "tracer/cuda/estimate.h"
#include "tracer/hooks/handlers.h"
#include "tracer/hooks/parameters.h"
#include "tracer/loader/dlsym.h"

void *gmt_hook_next(void *_Atomic *slot, const char *symbol)
{
	void *found = gmt_dl_next(slot, symbol);
	if (found)
		return found;
	/* The caller came in with RTLD_LOCAL, and so did the driver that it is linked to. */
	void *driver = gmt_dl_loaded("libcuda.so.1");
	found = driver ? gmt_dl_find(driver, symbol) : NULL;
	atomic_store(slot, found);
	return found;
}

/* Pasting keeps cuda.h's macros from renaming the symbol. */
#define GMT_HOOK(symbol, ...) ROW(gmt_##symbol, #symbol, false, USUAL, __VA_ARGS__)
#define GMT_STREAM_HOOK(symbol, ...) \
	ROW(gmt_##symbol, #symbol, false, USUAL, __VA_ARGS__) \
	ROW(gmt_##symbol##_ptsz, #symbol "_ptsz", true, USUAL, __VA_ARGS__)
#define GMT_COPY_HOOK(symbol, suffix, base_name, version, parameters, arguments, after) \
	ROW(gmt_##symbol, #symbol, false, USUAL, base_name, version, OTHER, parameters, arguments, \
	    NOTHING, after) \
	ROW(gmt_##symbol##_##suffix, #symbol "_" #suffix, true, USUAL, base_name, version, OTHER, \
	    parameters, arguments, NOTHING, after)
#define GMT_LAUNCH_HOOK(symbol, base_name, version, ...) \
	ROW(gmt_##symbol, #symbol, false, LEAN, base_name, version, LAUNCH, __VA_ARGS__) \
	ROW(gmt_##symbol##_ptsz, #symbol "_ptsz", true, LEAN, base_name, version, LAUNCH, \
	    __VA_ARGS__)

#define USUAL_CODE
#define USUAL_DATA
#define USUAL_BODY(find_real, is_looked_up, symbol, per_thread, purpose, parameters, arguments, \
		   before, after) \
	CUresult(*real) parameters = find_real; \
	struct gmt_call storage; \
	struct gmt_call *call = &storage; \
	if (!real) \
		return CUDA_ERROR_NOT_INITIALIZED; \
	if (!gmt_call_begin(call, symbol, GMT_PURPOSE_##purpose, per_thread)) \
		return real arguments; \
	call->looked_up = is_looked_up; \
	before; \
	gmt_call_enter(call); \
	CUresult result = real arguments; \
	gmt_call_leave(call); \
	if (result == CUDA_SUCCESS) \
		after; \
	return gmt_call_end(call, result)

/* Launches are the most frequent calls of all, and few of them allocate. */
#define LEAN_CODE GMT_HOT
#define LEAN_DATA GMT_HOT_DATA
#define LEAN_BODY(find_real, is_looked_up, symbol, per_thread, purpose, parameters, arguments, \
		  after) \
	CUresult(*real) parameters = find_real; \
	struct gmt_active_call active_call; \
	if (!real) \
		return CUDA_ERROR_NOT_INITIALIZED; \
	if (!gmt_call_announce(&active_call, GMT_PURPOSE_##purpose)) \
		return real arguments; \
	gmt_layout_prefetch(kernel); \
	CUresult result = real arguments; \
	if (result == CUDA_SUCCESS) \
		after; \
	if (gmt_thread.pending) \
		gmt_settle_launch(symbol, kernel, result); \
	gmt_thread.active_call = NULL; \
	return result

#define ROW(id, symbol, per_thread, sort, base_name, version, purpose, parameters, ...) \
	static sort##_DATA void *_Atomic id##_next; \
	static sort##_DATA void *_Atomic id##_found; \
	GMT_EXPORT CUresult id parameters __asm__(symbol); \
	CUresult id parameters \
	{ \
		sort##_BODY(gmt_hook_next(&id##_next, symbol), false, symbol, per_thread, purpose, \
			    parameters, __VA_ARGS__); \
	} \
	static sort##_CODE CUresult id##_looked_up parameters \
	{ \
		sort##_BODY(id##_found, true, symbol, per_thread, purpose, parameters, \
			    __VA_ARGS__); \
	}
#include "tracer/hooks/hooks.def"
#undef ROW

#define ROW(id, symbol, per_thread, sort, base_name, version, ...) \
	{ symbol, base_name, version, per_thread, (void *)id##_looked_up, &id##_found },
const struct gmt_hook gmt_hooks[] = {
#include "tracer/hooks/hooks.def"
	{ 0 },
};
