/* The routes to the driver that bypass exported symbols: dlsym and cuGetProcAddress. Both do the
 * real lookup first, and swap only a result that they can identify.  */
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "tracer/core/adapter.h"
#include "tracer/core/notes.h"
#include "tracer/core/stage.h"
#include "tracer/hooks/deepbind.h"
#include "tracer/hooks/handlers.h"
#include "tracer/hooks/runtime.h"
#include "tracer/hooks/table.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/use.h"
#include "tracer/loader/dlsym.h"

typedef CUresult resolver_fn(const char *name, void **found, int version, uint64_t flags,
			     void *status);

static CUresult looked_up_v1(const char *name, void **found, int version, uint64_t flags);
static resolver_fn looked_up_v2;
static void *_Atomic found_v1;
static void *_Atomic found_v2;

static const struct gmt_hook resolvers[] = {
	{ "cuGetProcAddress", "cuGetProcAddress", 11030, false, (void *)looked_up_v1, &found_v1 },
	{ "cuGetProcAddress_v2", "cuGetProcAddress", 12000, false, (void *)looked_up_v2,
	  &found_v2 },
	{ 0 },
};

static const struct gmt_hook *const tables[] = { gmt_hooks, resolvers };

/* Without libc, whose string functions a sanitizer may not have found yet. */
GMT_UNSANITIZED static bool same_name(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	return *a == *b;
}

GMT_UNSANITIZED static const struct gmt_hook *hook_for_symbol(const char *symbol)
{
	for (size_t i = 0; i < GMT_LENGTH(tables); i++)
		for (const struct gmt_hook *hook = tables[i]; hook->symbol; hook++)
			if (same_name(hook->symbol, symbol))
				return hook;
	return NULL;
}

/* A hook serves one real function. A second one under the same name, as WSL 2's shim has behind
 * it, is handed out as it is. */
static void *wrap(const struct gmt_hook *hook, void *real)
{
	void *known = NULL;
	if (!hook || !real || gmt_dl_is_ours(real))
		return real;
	bool is_first = atomic_compare_exchange_strong(hook->looked_up_real, &known, real);
	return is_first || known == real ? hook->looked_up : real;
}

void *gmt_hook_wrap(const char *symbol, void *real)
{
	return wrap(hook_for_symbol(symbol), real);
}

/* The newest variant that a caller of this version can get. */
static const struct gmt_hook *hook_for_request(const char *name, int version, bool per_thread)
{
	const struct gmt_hook *best = NULL;
	for (size_t i = 0; i < GMT_LENGTH(tables); i++)
		for (const struct gmt_hook *hook = tables[i]; hook->symbol; hook++)
			if (hook->version <= version && (per_thread || !hook->per_thread_stream) &&
			    strcmp(hook->base_name, name) == 0 &&
			    (!best || hook->version >= best->version))
				best = hook;
	return best;
}

/* A driver newer than our table may have a variant with another signature. So ask it again at the
 * version that we know, and wrap only if the answer is the same. */
static CUresult resolve(resolver_fn *real, const char *name, void **found, int version,
			uint64_t flags, void *status)
{
	enum { FIRST_PER_THREAD_VERSION = 7000 };
	if (!real)
		return CUDA_ERROR_NOT_INITIALIZED;
	CUresult result = real(name, found, version, flags, status);
	if (result != CUDA_SUCCESS || !name || !found || !*found || gmt_dl_is_ours(*found))
		return result;
	const struct gmt_hook *hook = hook_for_request(
		name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
	if (!hook)
		return result;

	int saved_errno = errno;
	int known_version = hook->version;
	if (hook->per_thread_stream && known_version < FIRST_PER_THREAD_VERSION)
		known_version =
			version < FIRST_PER_THREAD_VERSION ? version : FIRST_PER_THREAD_VERSION;
	void *known = *found;
	if (known_version != version &&
	    real(name, &known, known_version, flags, NULL) != CUDA_SUCCESS)
		known = NULL;
	bool is_known = known == *found;
	if (is_known)
		*found = wrap(hook, known);
	else
		gmt_note("%s for CUDA %d.%d is not supported, so its calls are not traced",
			 hook->base_name, version / 1000, version % 1000 / 10);
	if (!is_known && GMT_ANY_OF(gmt_starts_with, name, "cuLaunch", "cuGraphLaunch",
				    "cuGraphExec", "cuMemcpy", "cuMemset"))
		gmt_use_miss(UINT64_MAX);
	if (!is_known && gmt_starts_with(name, "cuStreamBegin"))
		gmt_pool_expect_captures();
	errno = saved_errno;
	return result;
}

/* The first version lacks the last parameter, and on x86-64 does not mind being given it. */
static CUresult looked_up_v1(const char *name, void **found, int version, uint64_t flags)
{
	return resolve(found_v1, name, found, version, flags, NULL);
}

static CUresult looked_up_v2(const char *name, void **found, int version, uint64_t flags,
			     void *status)
{
	return resolve(found_v2, name, found, version, flags, status);
}

GMT_EXPORT CUresult gmt_resolve_v1(const char *name, void **found, int version,
				   uint64_t flags) __asm__("cuGetProcAddress");
CUresult gmt_resolve_v1(const char *name, void **found, int version, uint64_t flags)
{
	static void *_Atomic slot;
	return resolve(gmt_hook_next(&slot, resolvers[0].symbol), name, found, version, flags,
		       NULL);
}

GMT_EXPORT resolver_fn gmt_resolve_v2 __asm__("cuGetProcAddress_v2");
CUresult gmt_resolve_v2(const char *name, void **found, int version, uint64_t flags, void *status)
{
	static void *_Atomic slot;
	return resolve(gmt_hook_next(&slot, resolvers[1].symbol), name, found, version, flags,
		       status);
}

/* Reached by a jump, so the return address is that of dlsym's caller. */
static void *look_up_hooked(void *handle, const char *symbol)
{
	void *(*next_dlsym)(void *, const char *) = gmt_dl_next_dlsym();
	void *found = next_dlsym(handle, symbol);
	if (handle == RTLD_DEFAULT && gmt_dl_is_earlier(found))
		return found;
	if (!gmt_dl_is_ours(found))
		return wrap(hook_for_symbol(symbol), found);

	/* Our own export must not make a program believe that CUDA is there. */
	if (gmt_dl_find(RTLD_NEXT, symbol) ||
	    (handle == RTLD_DEFAULT && gmt_dl_find_near(__builtin_return_address(0), symbol)))
		return found;
	found = next_dlsym(RTLD_NEXT, symbol); /* fails, and leaves the reason for dlerror() */
	__asm__ volatile("" : "+r"(found));
	return found;
}

GMT_UNSANITIZED static const struct gmt_adapter *adapter_for_entry(const char *symbol)
{
	GMT_EACH_ADAPTER(row) {
		if ((*row)->entry_symbol && same_name((*row)->entry_symbol, symbol))
			return *row;
	}
	return NULL;
}

static void *look_up_entry(void *handle, const char *symbol)
{
	const struct gmt_adapter *adapter = adapter_for_entry(symbol);
	void *found = gmt_dl_next_dlsym()(handle, symbol);
	Dl_info info;
	return found && dladdr(found, &info) && gmt_adapter_lives_in(adapter, info.dli_fname)
		       ? adapter->wrap_entry(found)
		       : found;
}

/* Called by trampoline.S, which jumps to the result. */
void *gmt_lookup_route(void *handle, const char *symbol);
GMT_UNSANITIZED void *gmt_lookup_route(void *handle, const char *symbol)
{
	bool is_library = handle != RTLD_NEXT && handle != RTLD_DEFAULT;
	if (is_library)
		gmt_deepbind_patch();
	if (is_library && symbol && adapter_for_entry(symbol))
		return (void *)look_up_entry;
	bool hooked = handle != RTLD_NEXT && symbol && symbol[0] == 'c' && symbol[1] == 'u' &&
		      (hook_for_symbol(symbol) || gmt_runtime_is_hooked(symbol));
	return hooked ? (void *)look_up_hooked : (void *)gmt_dl_next_dlsym();
}

/* Julia may load one driver, unload it and load another. */
static void forget_unloaded_drivers(void)
{
	Dl_info info;
	const void *still_there = NULL;
	for (size_t i = 0; i < GMT_LENGTH(tables); i++) {
		for (const struct gmt_hook *hook = tables[i]; hook->symbol; hook++) {
			const void *real = *hook->looked_up_real;
			if (real && !still_there && dladdr(real, &info))
				still_there = real;
			else if (real && !still_there)
				*hook->looked_up_real = NULL;
		}
	}
}

GMT_EXPORT int dlclose(void *handle)
{
	static void *_Atomic slot;
	int (*real)(void *) = gmt_dl_next(&slot, "dlclose");
	/* Entering a block may look up the names on its stack. */
	if (gmt_tracer_is_active_here() && !gmt_thread.in_lock)
		gmt_journal_enter();
	int result = real(handle);
	int saved_errno = errno;
	if (result == 0 && !gmt_thread.in_lock) {
		gmt_modules_refresh();
		forget_unloaded_drivers();
	}
	errno = saved_errno;
	return result;
}
