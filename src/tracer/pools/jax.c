/* JAX, and any other client of XLA's CUDA plugin. Its allocator is hidden, so we follow arrays
 * through the plugin's table of functions instead. Asking an array for its address may wait for
 * the GPU, so each is known by its handle. The rest of what the allocator counts is XLA's own. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "tracer/core/notes.h"
#include "tracer/core/table.h"
#include "tracer/core/thread.h"
#include "tracer/ledger/sites.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/pools/pjrt.h"
#include "tracer/pools/record.h"

enum { ROUNDING_BYTES = 256, NEW_CLIENT = 8, CALLBACK = 3, CALLBACK_DATA = 4 };
enum { INPUT_LISTS = 4, DEVICE_COUNT = 5, INPUT_COUNT = 6, OUTPUT_LISTS = 7 };

/* Calls that make one array: the word that receives it, and whether they use up their object. */
#define MAKERS(X) \
	X(FROM_HOST, 14, false) \
	X(COPY_TO_DEVICE, 4, false) \
	X(COPY_TO_MEMORY, 4, false) \
	X(RETRIEVE, 4, false) \
	X(UNINITIALIZED, 9, false) \
	X(DONATE, 5, true) \
	X(BITCAST, 7, true)

static const uint64_t *(*real_entry)(void);
static const void *given_table;
static struct gmt_table output_counts;
static _Atomic uint64_t latest_refusal_bytes;

/* Held while a client's devices are asked for their figures, so that it is not destroyed then. */
static pthread_mutex_t clients_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t clients[16];
static _Atomic uint32_t clients_pid;

static bool is_on_gpu(uint64_t buffer)
{
	static const char kind[] = "device";
	uint64_t words[GMT_PJRT_WORDS];
	uint64_t memory = gmt_pjrt_ask(GMT_PJRT_BUFFER_MEMORY, buffer);
	return memory && gmt_pjrt_call(GMT_PJRT_MEMORY_KIND, memory, words) &&
	       words[GMT_PJRT_RESULT + 1] == strlen(kind) &&
	       memcmp((const void *)words[GMT_PJRT_RESULT], kind, strlen(kind)) == 0;
}

static uint32_t ordinal_of(uint64_t device)
{
	return (uint32_t)gmt_pjrt_ask(GMT_PJRT_HARDWARE_ID, device);
}

static void report_refusal(uint32_t ordinal, uint64_t bytes)
{
	latest_refusal_bytes = bytes;
	gmt_adapter_failed(ordinal, bytes);
}

static void add_array(uint64_t buffer)
{
	uint64_t bytes =
		buffer && is_on_gpu(buffer) ? gmt_pjrt_ask(GMT_PJRT_BUFFER_BYTES, buffer) : 0;
	uint64_t device = bytes ? gmt_pjrt_ask(GMT_PJRT_BUFFER_DEVICE, buffer) : 0;
	if (!device)
		return;
	uint32_t ordinal = ordinal_of(device);
	/* A computation that is refused its memory may still return arrays, which hold the error.
	 */
	uint64_t refused_bytes = gmt_adapter_has_room(&gmt_jax_adapter, ordinal, bytes)
					 ? 0
					 : gmt_pjrt_buffer_refused_bytes(buffer);
	if (refused_bytes)
		report_refusal(ordinal, refused_bytes);
	else
		gmt_adapter_allocated(&gmt_jax_adapter, ordinal, buffer,
				      (bytes + ROUNDING_BYTES - 1) / ROUNDING_BYTES *
					      ROUNDING_BYTES);
}

static void remove_if_donated(uint64_t buffer)
{
	if (buffer && (uint8_t)gmt_pjrt_ask(GMT_PJRT_IS_DELETED, buffer))
		gmt_adapter_freed(&gmt_jax_adapter, buffer);
}

/* The error does not say on which GPU, so it is taken for that of the thread's latest array. */
static void examine(void *error)
{
	uint64_t bytes = gmt_pjrt_refused_bytes(error);
	if (bytes)
		report_refusal(gmt_thread.last_ordinal, bytes);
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
	if (error && gmt_pjrt_refused_bytes(error) != latest_refusal_bytes)
		examine(error);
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
		examine(error);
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

static uint64_t count_outputs(uint64_t loaded)
{
	gmt_lock();
	uint64_t *known = gmt_table_find(&output_counts, loaded);
	uint64_t count = known ? *known : 0;
	gmt_unlock();
	uint64_t executable = known ? 0 : gmt_pjrt_ask(GMT_PJRT_GET_EXECUTABLE, loaded);
	if (!executable)
		return count;

	count = gmt_pjrt_ask(GMT_PJRT_OUTPUT_COUNT, executable);
	gmt_pjrt_ask(GMT_PJRT_EXECUTABLE_DESTROY, executable);
	gmt_lock();
	if ((known = gmt_table_ensure(&output_counts, loaded, sizeof(*known))))
		*known = count;
	gmt_unlock();
	return count;
}

static void visit_lists(uint64_t lists, uint64_t devices, uint64_t length, void (*visit)(uint64_t))
{
	for (size_t device = 0; lists && device < devices; device++)
		for (size_t i = 0; i < length; i++)
			visit(((const uint64_t *const *)lists)[device][i]);
}

static void *execute(uint64_t *arguments)
{
	void *error = gmt_pjrt_forward(GMT_PJRT_EXECUTE, arguments);
	int saved_errno = errno;
	/* Its kernels may be launched later and by another thread. */
	gmt_clock_count_launch();
	visit_lists(arguments[INPUT_LISTS], arguments[DEVICE_COUNT], arguments[INPUT_COUNT],
		    remove_if_donated);
	if (error)
		examine(error);
	else
		visit_lists(arguments[OUTPUT_LISTS], arguments[DEVICE_COUNT],
			    count_outputs(arguments[GMT_PJRT_OBJECT]), add_array);
	errno = saved_errno;
	return error;
}

static void *destroy_loaded(uint64_t *arguments)
{
	gmt_lock();
	uint64_t *known = gmt_table_find(&output_counts, arguments[GMT_PJRT_OBJECT]);
	if (known)
		gmt_table_remove(&output_counts, known, sizeof(*known));
	gmt_unlock();
	return gmt_pjrt_forward(GMT_PJRT_LOADED_DESTROY, arguments);
}

static void *destroy_buffer(uint64_t *arguments)
{
	gmt_adapter_freed(&gmt_jax_adapter, arguments[GMT_PJRT_OBJECT]);
	return gmt_pjrt_forward(GMT_PJRT_BUFFER_DESTROY, arguments);
}

static void *delete_buffer(uint64_t *arguments)
{
	gmt_adapter_freed(&gmt_jax_adapter, arguments[GMT_PJRT_OBJECT]);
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
	return gmt_tracer_is_active_here() && clients_pid == gmt_tracer_process()->pid &&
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
	gmt_adapter_await_contexts(&gmt_jax_adapter);
	void *error = gmt_pjrt_forward(GMT_PJRT_CLIENT_CREATE, arguments);
	gmt_adapter_await_contexts(NULL);
	if (!error && gmt_tracer_is_active_here()) {
		clients_pid = clients_pid ? clients_pid : gmt_tracer_process()->pid;
		replace_client(0, arguments[NEW_CLIENT]);
	}
	return error;
}

static void *destroy_client(uint64_t *arguments)
{
	replace_client(arguments[GMT_PJRT_OBJECT], 0);
	return gmt_pjrt_forward(GMT_PJRT_CLIENT_DESTROY, arguments);
}

static void refresh(void)
{
	uint64_t in_use[GMT_MAX_GPUS] = { 0 };
	uint64_t words[GMT_PJRT_WORDS];
	if (gmt_tracer_is_exiting() || !lock_clients())
		return;
	for (size_t i = 0; i < GMT_LENGTH(clients); i++) {
		if (!clients[i] || !gmt_pjrt_call(GMT_PJRT_CLIENT_DEVICES, clients[i], words))
			continue;
		const uint64_t *devices = (const uint64_t *)words[GMT_PJRT_RESULT];
		for (size_t j = 0; j < words[GMT_PJRT_RESULT + 1]; j++)
			in_use[ordinal_of(devices[j]) % GMT_MAX_GPUS] +=
				gmt_pjrt_ask(GMT_PJRT_MEMORY_STATS, devices[j]);
	}
	pthread_mutex_unlock(&clients_mutex);
	gmt_adapter_read_usage(&gmt_jax_adapter, in_use,
			       "XLA's own temporaries, constants and padding");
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
		gmt_note("this version of XLA's plugin is not one whose pool can be seen into");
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

const struct gmt_adapter gmt_jax_adapter = {
	.name = "jax",
	.module_file = "xla_cuda_plugin",
	.kind = GMT_POOL_ARENA,
	.entry_symbol = "GetPjrtApi",
	.wrap_entry = wrap_entry,
	.refresh = refresh,
};
