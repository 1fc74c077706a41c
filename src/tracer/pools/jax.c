/* JAX, and any other client of XLA's CUDA plugin. Its allocator is hidden, so we follow arrays
 * through the plugin's table of functions instead. Asking an array for its address may wait for
 * the GPU, so each is known by its handle. The rest of what the allocator counts is XLA's own. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "tracer/core/memo.h"
#include "tracer/core/notes.h"
#include "tracer/core/spawn.h"
#include "tracer/core/stage.h"
#include "tracer/core/table.h"
#include "tracer/core/thread.h"
#include "tracer/pools/pjrt.h"
#include "tracer/pools/record.h"

enum { READ_WAIT_S = 1, ROUNDING_BYTES = 256, NEW_CLIENT = 8, CALLBACK = 3, CALLBACK_DATA = 4 };
enum { INPUT_LISTS = 4, DEVICE_COUNT = 5, INPUT_COUNT = 6, OUTPUT_LISTS = 7 };
enum { TEMPORARY_BYTES = 7, LIMIT_BYTES = 10, LIMIT_IS_SET = 11 };

struct executable {
	uint64_t outputs;
	uint64_t temporary_bytes; /* one block, that it holds while it runs */
};

/* Calls that make one array: the word that receives it, and whether they use up their object. */
#define MAKERS(X) \
	X(FROM_HOST, 14, false) \
	X(COPY_TO_DEVICE, 4, false) \
	X(COPY_TO_MEMORY, 4, false) \
	X(RETRIEVE, 4, false) \
	X(UNINITIALIZED, 9, false) \
	X(DONATE, 5, true) \
	X(BITCAST, 7, true)

static const struct gmt_adapter adapter;
static const uint64_t *(*real_entry)(void);
static const void *given_table;
static struct gmt_table executables;
static struct gmt_memo usual_executables;
static struct gmt_memo gpu_memories;
static _Atomic uint64_t latest_failure_bytes;
static const char temporaries[] = "(XLA's temporaries)";
static _Atomic uint64_t unplaced_bytes; /* the latest of those that the pool had no room for */

/* Held while a client's devices are asked for their figures, so that it is not destroyed then. */
static pthread_mutex_t clients_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t clients[16];
static _Atomic uint32_t clients_pid;

static bool is_on_gpu(uint64_t memory)
{
	static const char kind[] = "device";
	uint64_t words[GMT_PJRT_WORDS];
	return gmt_pjrt_call(GMT_PJRT_MEMORY_KIND, memory, words) &&
	       words[GMT_PJRT_RESULT + 1] == strlen(kind) &&
	       memcmp((const void *)words[GMT_PJRT_RESULT], kind, strlen(kind)) == 0;
}

static uint32_t ordinal_of(uint64_t device)
{
	return (uint32_t)gmt_pjrt_ask(GMT_PJRT_HARDWARE_ID, device);
}

/* GMT_NONE for an array on the host. A GPU's memory space is its own for as long as its client
 * lives, so that spares three questions for each array. */
static uint32_t gpu_of(uint64_t buffer)
{
	uint64_t memory = buffer ? gmt_pjrt_ask(GMT_PJRT_BUFFER_MEMORY, buffer) : 0;
	struct gmt_memo_value known;
	if (gmt_memo_get(&gpu_memories, memory, &known))
		return (uint32_t)known.first;
	uint64_t device =
		memory && is_on_gpu(memory) ? gmt_pjrt_ask(GMT_PJRT_BUFFER_DEVICE, buffer) : 0;
	if (!device)
		return GMT_NONE;
	uint32_t ordinal = ordinal_of(device);
	gmt_lock();
	gmt_memo_put(&gpu_memories, memory, (struct gmt_memo_value){ .first = ordinal });
	gmt_unlock();
	return ordinal;
}

static void report_failure(uint32_t ordinal, uint64_t bytes)
{
	latest_failure_bytes = bytes;
	/* The size in an error is rounded. */
	uint64_t wanted = unplaced_bytes;
	bool is_temporaries = bytes >= wanted - wanted / 50 && bytes <= wanted + wanted / 50;
	gmt_pool_failed_to_borrow(&adapter, ordinal, bytes, is_temporaries ? temporaries : NULL);
}

static void add_array(uint64_t buffer)
{
	uint32_t ordinal = gpu_of(buffer);
	uint64_t bytes = ordinal != GMT_NONE ? gmt_pjrt_ask(GMT_PJRT_BUFFER_BYTES, buffer) : 0;
	if (!bytes)
		return;
	/* A computation that is refused its memory may still return arrays, which hold the error.
	 */
	uint64_t failed_bytes = gmt_pool_has_room(&adapter, ordinal, bytes)
					? 0
					: gmt_pjrt_buffer_failed_bytes(buffer);
	if (failed_bytes)
		report_failure(ordinal, failed_bytes);
	else
		gmt_pool_allocated(&adapter, ordinal, buffer,
				   (bytes + ROUNDING_BYTES - 1) / ROUNDING_BYTES * ROUNDING_BYTES);
}

static void remove_if_donated(uint64_t buffer)
{
	if (buffer && (uint8_t)gmt_pjrt_ask(GMT_PJRT_IS_DELETED, buffer))
		gmt_pool_freed(&adapter, buffer);
}

/* The error does not say on which GPU, so it is taken for that of the thread's latest array. */
static void note_error(void *error)
{
	uint64_t bytes = gmt_pjrt_failed_bytes(error);
	if (bytes)
		report_failure(gmt_thread.last_ordinal, bytes);
}

struct waiter {
	void (*callback)(void *error, void *data);
	void *data;
};

/* An error comes up again with every array that was computed from the one that failed. */
static void on_ready(void *error, void *data)
{
	struct waiter waiter = *(struct waiter *)data;
	free(data);
	if (error && gmt_pjrt_failed_bytes(error) != latest_failure_bytes)
		note_error(error);
	waiter.callback(error, waiter.data);
}

/* Where the program learns of a failure that the arrays' sizes did not give away. */
static void *wait_for_event(uint64_t *arguments)
{
	uint64_t copy[GMT_PJRT_WORDS];
	struct waiter *waiter =
		arguments[GMT_PJRT_SIZE] <= sizeof(copy) ? malloc(sizeof(*waiter)) : NULL;
	if (!waiter)
		return gmt_pjrt_forward(GMT_PJRT_EVENT_ON_READY, arguments);
	*waiter = (struct waiter){ (void (*)(void *, void *))arguments[CALLBACK],
				   (void *)arguments[CALLBACK_DATA] };
	memcpy(copy, arguments, arguments[GMT_PJRT_SIZE]);
	copy[CALLBACK] = (uintptr_t)on_ready;
	copy[CALLBACK_DATA] = (uintptr_t)waiter;
	return gmt_pjrt_forward(GMT_PJRT_EVENT_ON_READY, copy);
}

static void *make(enum gmt_pjrt_slot slot, uint64_t *arguments, size_t result, bool donates)
{
	void *error = gmt_pjrt_forward(slot, arguments);
	int saved_errno = errno;
	if (donates)
		remove_if_donated(arguments[GMT_PJRT_OBJECT]);
	if (error)
		note_error(error);
	else if (arguments[GMT_PJRT_SIZE] > result * sizeof(*arguments))
		add_array(arguments[result]);
	errno = saved_errno;
	return error;
}

#define DEFINE(slot, result, donates) \
	static void *make_##slot(uint64_t *arguments) \
	{ \
		return make(GMT_PJRT_##slot, arguments, result, donates); \
	}
MAKERS(DEFINE)

static struct executable describe_executable(uint64_t loaded)
{
	struct gmt_memo_value usual;
	if (gmt_memo_get(&usual_executables, loaded, &usual))
		return (struct executable){ usual.first, usual.second };

	gmt_lock();
	struct executable *known = gmt_table_find(&executables, loaded);
	struct executable facts = known ? *known : (struct executable){ 0 };
	if (known)
		gmt_memo_put(&usual_executables, loaded,
			     (struct gmt_memo_value){ facts.outputs, facts.temporary_bytes });
	gmt_unlock();
	uint64_t executable = known ? 0 : gmt_pjrt_ask(GMT_PJRT_GET_EXECUTABLE, loaded);
	if (!executable)
		return facts;

	uint64_t words[GMT_PJRT_WORDS];
	facts.outputs = gmt_pjrt_ask(GMT_PJRT_OUTPUT_COUNT, executable);
	if (gmt_pjrt_has(GMT_PJRT_COMPILED_MEMORY) &&
	    gmt_pjrt_call(GMT_PJRT_COMPILED_MEMORY, executable, words))
		facts.temporary_bytes = words[TEMPORARY_BYTES];
	gmt_pjrt_ask(GMT_PJRT_EXECUTABLE_DESTROY, executable);
	gmt_lock();
	if ((known = gmt_table_ensure(&executables, loaded, sizeof(*known))))
		*known = facts;
	gmt_unlock();
	return facts;
}

static void visit_lists(uint64_t lists, uint64_t devices, uint64_t length, void (*visit)(uint64_t))
{
	for (size_t device = 0; lists && device < devices; device++)
		for (size_t i = 0; i < length; i++)
			visit(((const uint64_t *const *)lists)[device][i]);
}

/* They count as live for a moment, beside the call's inputs and outputs. They are known by an
 * address on this thread's stack, which no array has. */
static void add_temporaries(uint64_t buffer, uint64_t bytes)
{
	uint64_t device = buffer ? gmt_pjrt_ask(GMT_PJRT_BUFFER_DEVICE, buffer) : 0;
	uint32_t ordinal = device ? ordinal_of(device) : 0;
	if (device && gmt_pool_has_room(&adapter, ordinal, bytes))
		gmt_pool_borrowed(&adapter, ordinal, (uintptr_t)&device, bytes, temporaries);
}

static void add_results(const uint64_t *arguments, struct executable facts)
{
	const uint64_t *const *lists = (const uint64_t *const *)arguments[OUTPUT_LISTS];
	visit_lists(arguments[OUTPUT_LISTS], arguments[DEVICE_COUNT], facts.outputs, add_array);
	for (size_t i = 0;
	     lists && facts.outputs && facts.temporary_bytes && i < arguments[DEVICE_COUNT]; i++)
		add_temporaries(lists[i][0], facts.temporary_bytes);
}

static void *execute(uint64_t *arguments)
{
	void *error = gmt_pjrt_forward(GMT_PJRT_EXECUTE, arguments);
	int saved_errno = errno;
	struct executable facts = describe_executable(arguments[GMT_PJRT_OBJECT]);
	if (facts.temporary_bytes > unplaced_bytes / 2 &&
	    !gmt_pool_has_room(&adapter, gmt_thread.last_ordinal, facts.temporary_bytes))
		unplaced_bytes = facts.temporary_bytes;
	/* Its kernels may be launched later and by another thread. */
	gmt_pool_launched();
	visit_lists(arguments[INPUT_LISTS], arguments[DEVICE_COUNT], arguments[INPUT_COUNT],
		    remove_if_donated);
	if (error)
		note_error(error);
	else
		add_results(arguments, facts);
	errno = saved_errno;
	return error;
}

static void *destroy_loaded(uint64_t *arguments)
{
	gmt_lock();
	struct executable *known = gmt_table_find(&executables, arguments[GMT_PJRT_OBJECT]);
	if (known)
		gmt_table_remove(&executables, known, sizeof(*known));
	gmt_memo_clear(&usual_executables);
	gmt_unlock();
	return gmt_pjrt_forward(GMT_PJRT_LOADED_DESTROY, arguments);
}

static void *destroy_buffer(uint64_t *arguments)
{
	gmt_pool_freed(&adapter, arguments[GMT_PJRT_OBJECT]);
	return gmt_pjrt_forward(GMT_PJRT_BUFFER_DESTROY, arguments);
}

static void *delete_buffer(uint64_t *arguments)
{
	gmt_pool_freed(&adapter, arguments[GMT_PJRT_OBJECT]);
	return gmt_pjrt_forward(GMT_PJRT_BUFFER_DELETE, arguments);
}

/* The search for holders asks each array where it is, and gets the handle that we know it by. */
static void *unsafe_pointer(uint64_t *arguments)
{
	if (!gmt_thread.is_ours)
		return gmt_pjrt_forward(GMT_PJRT_UNSAFE_POINTER, arguments);
	arguments[GMT_PJRT_RESULT] = arguments[GMT_PJRT_OBJECT];
	return NULL;
}

/* A forked child leaves its parent's clients alone, and the mutex, which may have been held. */
static bool lock_clients(void)
{
	return gmt_tracer_is_active_here() && clients_pid == gmt_this_process.pid &&
	       pthread_mutex_lock(&clients_mutex) == 0;
}

static void replace_client(uint64_t old, uint64_t client)
{
	if (!lock_clients())
		return;
	size_t i = 0;
	while (i < GMT_LENGTH(clients) && clients[i] != old)
		i++;
	if (i < GMT_LENGTH(clients))
		clients[i] = client;
	pthread_mutex_unlock(&clients_mutex);
}

static void *create_client(uint64_t *arguments)
{
	gmt_pool_await_contexts(&adapter);
	void *error = gmt_pjrt_forward(GMT_PJRT_CLIENT_CREATE, arguments);
	gmt_pool_await_contexts(NULL);
	if (!error && gmt_tracer_is_active_here()) {
		clients_pid = clients_pid ? clients_pid : gmt_this_process.pid;
		replace_client(0, arguments[NEW_CLIENT]);
	}
	return error;
}

static void *destroy_client(uint64_t *arguments)
{
	replace_client(arguments[GMT_PJRT_OBJECT], 0);
	gmt_lock();
	gmt_memo_clear(&gpu_memories);
	gmt_unlock();
	return gmt_pjrt_forward(GMT_PJRT_CLIENT_DESTROY, arguments);
}

static void read_usage(void *unused)
{
	(void)unused;
	uint64_t in_use[GMT_MAX_GPUS] = { 0 };
	uint64_t words[GMT_PJRT_WORDS];
	if (gmt_stage.is_exiting || !lock_clients())
		return;
	for (size_t i = 0; i < GMT_LENGTH(clients); i++) {
		if (!clients[i] || !gmt_pjrt_call(GMT_PJRT_CLIENT_DEVICES, clients[i], words))
			continue;
		const uint64_t *devices = (const uint64_t *)words[GMT_PJRT_RESULT];
		for (size_t j = 0, count = words[GMT_PJRT_RESULT + 1]; j < count; j++) {
			uint32_t ordinal = ordinal_of(devices[j]) % GMT_MAX_GPUS;
			gmt_pjrt_call(GMT_PJRT_MEMORY_STATS, devices[j], words);
			in_use[ordinal] += words[GMT_PJRT_RESULT];
			if ((uint8_t)words[LIMIT_IS_SET])
				gmt_pool_set_limit(&adapter, ordinal, words[LIMIT_BYTES]);
		}
	}
	pthread_mutex_unlock(&clients_mutex);
	gmt_pool_read_usage(&adapter, in_use, "XLA's own temporaries, constants and padding");
}

static struct gmt_worker reader;

/* XLA takes its allocator's lock for this, which the service thread must never wait for. */
static void refresh(void)
{
	if (clients_pid == gmt_this_process.pid)
		gmt_worker_run(&reader, read_usage, NULL, READ_WAIT_S);
}

/* XLA's pool is then managed memory, which nvidia-smi does not charge to the process. */
static bool uses_managed_memory(void)
{
	const char *value = getenv("TF_FORCE_UNIFIED_MEMORY");
	return value && (strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0);
}

static const void *patch(const uint64_t *table)
{
#define ROW(slot, ...) { GMT_PJRT_##slot, make_##slot },
	static const struct {
		enum gmt_pjrt_slot slot;
		gmt_pjrt_fn *function;
	} patches[] = { { GMT_PJRT_CLIENT_CREATE, create_client },
			{ GMT_PJRT_CLIENT_DESTROY, destroy_client },
			{ GMT_PJRT_LOADED_DESTROY, destroy_loaded },
			{ GMT_PJRT_EXECUTE, execute },
			{ GMT_PJRT_EVENT_ON_READY, wait_for_event },
			{ GMT_PJRT_BUFFER_DESTROY, destroy_buffer },
			{ GMT_PJRT_BUFFER_DELETE, delete_buffer },
			{ GMT_PJRT_UNSAFE_POINTER, unsafe_pointer },
			MAKERS(ROW) };
	if (uses_managed_memory())
		return table;
	gmt_pjrt_fn **copy = gmt_pjrt_adopt(table);
	if (!copy) {
		gmt_note(
			"this version of XLA's plugin is not supported, so its blocks are not traced");
		return table;
	}
	for (size_t i = 0; i < GMT_LENGTH(patches); i++)
		if (copy[patches[i].slot])
			copy[patches[i].slot] = patches[i].function;
	return copy;
}

static void load_table(void)
{
	given_table = patch(real_entry());
}

static const void *get_table(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_table);
	return given_table;
}

static void *wrap_entry(void *found)
{
	if (!real_entry)
		real_entry = found;
	return real_entry == found ? (void *)get_table : found;
}

/* XLA's allocators call the driver themselves. Other code is a custom call's. */
static bool bypasses_pool(const struct gmt_adapter_call *call)
{
	return call->is_indirect;
}

GMT_ADAPTER(adapter) = {
	.name = "jax",
	.module_file = "xla_cuda_plugin",
	.kind = GMT_POOL_ARENA,
	.bypasses_pool = bypasses_pool,
	.entry_symbol = "GetPjrtApi",
	.wrap_entry = wrap_entry,
	.refresh = refresh,
};
