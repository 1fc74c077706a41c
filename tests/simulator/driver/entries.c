/* The simulated driver's exports, and cuGetProcAddress. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "driver/code.h"
#include "driver/graph.h"
#include "driver/pool.h"
#include "driver/stream.h"

#ifndef SIM_DRIVER_VERSION
#define SIM_DRIVER_VERSION 13000
#endif

enum need { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT };
enum { FOUND, NO_SUCH_SYMBOL, VERSION_TOO_LOW, FIRST_PER_THREAD_VERSION = 7000 };

struct entry {
	const char *symbol;
	const char *name;
	int version;
	bool per_thread_stream;
	void *function;
	_Atomic unsigned long *calls;
};

/* The tracer looks for this, and then says that the run is simulated. */
SIM_EXPORT const int gpumemtrace_simulator = 1;

/* How often an exported symbol has been called, by anyone. */
SIM_EXPORT unsigned long simCalls(const char *symbol);

/* How often a thread called the driver from inside it, which a real one need not survive. */
SIM_EXPORT unsigned long simReentries(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_inside;
static _Thread_local int caller_errno;
static _Atomic unsigned long reentries;

static CUresult resolve(const char *name, void **found, int version, uint64_t flags, int *status);

static void unlock_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}

/* Leaves errno alone, so that a test can tell whether the tracer does too. */
static CUresult leave(CUresult result)
{
	is_inside = false;
	pthread_mutex_unlock(&lock);
	errno = caller_errno;
	return result;
}

static CUresult enter(enum need need, bool per_thread_stream)
{
	if (is_inside) {
		reentries++;
		return CUDA_ERROR_NOT_PERMITTED;
	}
	caller_errno = errno;
	pthread_mutex_lock(&lock);
	is_inside = true;
	sim_default_stream_is_per_thread = per_thread_stream;
	if (need != NEEDS_NOTHING && !sim_is_initialized())
		return leave(CUDA_ERROR_NOT_INITIALIZED);
	if (need == NEEDS_CONTEXT && !sim_context())
		return leave(CUDA_ERROR_INVALID_CONTEXT);
	return CUDA_SUCCESS;
}

static int driver_version(void)
{
	return (int)sim_setting("SIMGPU_DRIVER_VERSION", SIM_DRIVER_VERSION);
}

static CUresult get_version(int *version)
{
	*version = driver_version();
	return CUDA_SUCCESS;
}

static CUresult name_error(CUresult error, const char **name)
{
	static const struct {
		CUresult error;
		const char *name;
	} names[] = {
		{ CUDA_SUCCESS, "CUDA_SUCCESS" },
		{ CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE" },
		{ CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY" },
		{ CUDA_ERROR_NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED" },
		{ CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE" },
		{ CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE" },
		{ CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT" },
		{ CUDA_ERROR_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE" },
	};
	*name = NULL;
	for (size_t i = 0; i < SIM_LENGTH(names); i++)
		if (names[i].error == error)
			*name = names[i].name;
	return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Pasting keeps cuda.h's macros from renaming the symbol. */
#define ENTRY(symbol, ...) ROW(entry_##symbol, #symbol, false, __VA_ARGS__)
#define STREAM_ENTRY(symbol, ...) \
	ROW(entry_##symbol, #symbol, false, __VA_ARGS__) \
	ROW(entry_##symbol##_ptsz, #symbol "_ptsz", true, __VA_ARGS__)
#define SYNC_ENTRY(symbol, ...) \
	ROW(entry_##symbol, #symbol, false, __VA_ARGS__) \
	ROW(entry_##symbol##_ptds, #symbol "_ptds", true, __VA_ARGS__)

/* Each has the real parameters, whether or not the simulation has a use for them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define ROW(id, symbol, per_thread, name, version, need, parameters, work) \
	static _Atomic unsigned long id##_calls; \
	SIM_EXPORT CUresult id parameters __asm__(symbol); \
	CUresult id parameters \
	{ \
		id##_calls++; \
		CUresult refusal = enter(NEEDS_##need, per_thread); \
		return refusal != CUDA_SUCCESS ? refusal : leave(work); \
	}
#include "driver/entries.def"
#undef ROW

#define ROW(id, symbol, per_thread, name, version, ...) \
	{ symbol, name, version, per_thread, (void *)(id), &id##_calls },
static const struct entry entries[] = {
#include "driver/entries.def"
};

static CUresult resolve(const char *name, void **found, int version, uint64_t flags, int *status)
{
	bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM &&
			  version >= FIRST_PER_THREAD_VERSION;
	const struct entry *best = NULL;
	int outcome = NO_SUCH_SYMBOL;
	if (!name || !found || version > driver_version())
		return CUDA_ERROR_INVALID_VALUE;
	for (const struct entry *entry = entries; entry < entries + SIM_LENGTH(entries); entry++) {
		if (strcmp(entry->name, name) != 0 || (entry->per_thread_stream && !per_thread))
			continue;
		outcome = VERSION_TOO_LOW;
		if (entry->version <= version && (!best || entry->version >= best->version))
			best = entry;
	}
	*found = best ? best->function : NULL;
	if (status)
		*status = best ? FOUND : outcome;
	/* From CUDA 12, finding nothing is a success. */
	return best || SIM_DRIVER_VERSION >= 12000 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

unsigned long simCalls(const char *symbol)
{
	for (size_t i = 0; i < SIM_LENGTH(entries); i++)
		if (strcmp(entries[i].symbol, symbol) == 0)
			return *entries[i].calls;
	return 0;
}

unsigned long simReentries(void)
{
	return reentries;
}
