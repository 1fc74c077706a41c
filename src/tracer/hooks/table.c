#include "tracer/hooks/table.h"

#include <stdatomic.h>

#include "tracer/core/symbols.h"
#include "tracer/hooks/estimate.h"
#include "tracer/hooks/handlers.h"

void *gmt_hook_next(void *_Atomic *slot, const char *symbol)
{
	void *found = gmt_symbols_next(slot, symbol);
	if (found)
		return found;
	/* The caller came in with RTLD_LOCAL, and so did the driver that it is linked to. */
	void *driver = gmt_symbols_loaded("libcuda.so.1");
	found = driver ? gmt_symbols_find(driver, symbol) : NULL;
	atomic_store(slot, found);
	return found;
}

/* Pasting keeps cuda.h's macros from renaming the symbol. */
#define GMT_HOOK(symbol, ...) ROW(gmt_##symbol, #symbol, false, __VA_ARGS__)
#define GMT_STREAM_HOOK(symbol, ...) \
	ROW(gmt_##symbol, #symbol, false, __VA_ARGS__) \
	ROW(gmt_##symbol##_ptsz, #symbol "_ptsz", true, __VA_ARGS__)

#define FORWARD(find_real, is_looked_up, symbol, per_thread, purpose, parameters, arguments, \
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
	return gmt_call_end(call, result);

#define ROW(id, symbol, per_thread, base_name, version, purpose, parameters, ...) \
	static void *_Atomic id##_next; \
	static void *_Atomic id##_found; \
	GMT_EXPORT CUresult id parameters __asm__(symbol); \
	CUresult id parameters \
	{ \
		FORWARD(gmt_hook_next(&id##_next, symbol), false, symbol, per_thread, purpose, \
			parameters, __VA_ARGS__) \
	} \
	static CUresult id##_looked_up parameters \
	{ \
		FORWARD(id##_found, true, symbol, per_thread, purpose, parameters, __VA_ARGS__) \
	}
#include "tracer/hooks/hooks.def"
#undef ROW

#define ROW(id, symbol, per_thread, base_name, version, ...) \
	{ symbol, base_name, version, per_thread, (void *)id##_looked_up, &id##_found },
const struct gmt_hook gmt_hooks[] = {
#include "tracer/hooks/hooks.def"
	{ 0 },
};
