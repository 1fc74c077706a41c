#include "tracer/hooks/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "tracer/core/intern.h"
#include "tracer/hooks/handlers.h"
#include "tracer/loader/dlsym.h"

/* The runtime's error codes have the driver's values. */
enum { RUNTIME_NOT_INITIALIZED = 3 };

struct pitched {
	void *address;
	size_t pitch;
	size_t width;
	size_t height;
};

struct extent {
	size_t width;
	size_t height;
	size_t depth;
};

static bool is_runtime(const void *function)
{
	const struct gmt_module_record *module = gmt_modules_find((uintptr_t)function);
	return module && module->kind == GMT_MODULE_RUNTIME;
}

/* A process may hold the runtimes of several CUDA versions, whose exports differ only in their
 * symbol version. Ours captures them all, so each caller must be sent on to its own. */
static void *find_real(const char *symbol, const void *caller)
{
	void *next = gmt_dl_find(RTLD_NEXT, symbol);
	if (next && !is_runtime(next))
		return next;
	void *own = gmt_dl_find_near(caller, symbol);
	if (own || next)
		return own ? own : next;
	return gmt_dl_find_anywhere(symbol);
}

static void *real_for(const char *symbol, const void *caller)
{
	uint64_t key = gmt_intern_key(GMT_INTERN_RUNTIME_FUNCTION, (uintptr_t)caller);
	key = gmt_hash_word(gmt_hash_word(key, (uintptr_t)symbol), gmt_modules_generation());
	void *real = gmt_intern_get(key);
	if (real)
		return real;

	int saved_errno = errno;
	real = find_real(symbol, caller);
	/* Makes the generation change if either is unloaded. */
	gmt_modules_find((uintptr_t)caller);
	gmt_modules_find((uintptr_t)real);
	gmt_lock();
	if (real)
		gmt_intern_put(key, real);
	gmt_unlock();
	errno = saved_errno;
	return real;
}

struct visit {
	uint32_t driver_calls;
	bool was_in_runtime;
};

static struct visit enter(void)
{
	struct visit visit = { gmt_thread.driver_calls, gmt_thread.in_runtime };
	gmt_thread.in_runtime = true;
	return visit;
}

static bool begin_if_unseen(struct gmt_call *call, struct visit visit, const char *symbol,
			    enum gmt_purpose purpose)
{
	return visit.driver_calls == gmt_thread.driver_calls &&
	       gmt_call_begin(call, symbol, purpose, false);
}

static int allocated(struct visit visit, const char *symbol, int result, const void *address,
		     uint64_t bytes, enum gmt_kind kind)
{
	struct gmt_call call;
	if (address && begin_if_unseen(&call, visit, symbol, GMT_PURPOSE_BUFFER)) {
		gmt_after_alloc(&call, (uintptr_t)address, bytes, kind);
		gmt_call_end(&call, CUDA_SUCCESS);
	}
	gmt_thread.in_runtime = visit.was_in_runtime;
	return result;
}

static int freed(struct visit visit, const char *symbol, int result, enum gmt_space space,
		 const void *key)
{
	struct gmt_call call;
	if (key && begin_if_unseen(&call, visit, symbol, GMT_PURPOSE_FREE)) {
		gmt_before_free(&call, space, (uintptr_t)key);
		gmt_call_end(&call, (CUresult)result);
	}
	gmt_thread.in_runtime = visit.was_in_runtime;
	return result;
}

#define ENTRY(symbol, parameters, arguments, outcome) \
	GMT_EXPORT int symbol parameters; \
	int symbol parameters \
	{ \
		int(*real) parameters = real_for(#symbol, __builtin_return_address(0)); \
		if (!real) \
			return RUNTIME_NOT_INITIALIZED; \
		struct visit visit = enter(); \
		int result = real arguments; \
		return outcome; \
	}
#define GMT_ALLOCATES(symbol, parameters, arguments, address, bytes, kind) \
	ENTRY(symbol, parameters, arguments, \
	      allocated(visit, #symbol, result, result ? NULL : (address), result ? 0 : (bytes), \
			kind))
#define GMT_FREES(symbol, parameters, arguments, space, key) \
	ENTRY(symbol, parameters, arguments, freed(visit, #symbol, result, space, key))
#include "tracer/hooks/runtime.def"
#undef GMT_ALLOCATES
#undef GMT_FREES

#define GMT_ALLOCATES(symbol, ...) #symbol,
#define GMT_FREES(symbol, ...) #symbol,
static const char *const symbols[] = {
#include "tracer/hooks/runtime.def"
};

bool gmt_runtime_is_hooked(const char *symbol)
{
	for (size_t i = 0; i < GMT_LENGTH(symbols); i++)
		if (strcmp(symbols[i], symbol) == 0)
			return true;
	return false;
}
