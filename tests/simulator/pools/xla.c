/* Stands in for XLA's CUDA plugin: the PJRT calls that JAX makes for arrays, over one pool that
 * is taken up front. Positions are counted in words, from xla/pjrt/c/pjrt_c_api.h. */
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 143, POOL_BYTES = 256 << 20, RESOURCE_EXHAUSTED = 8, DEVICE = 0xD0 };

struct array {
	uint64_t bytes;
	uint64_t refused_bytes;
	bool on_host;
	bool deleted;
};

/* simjax makes these. */
struct executable {
	uint64_t output_count;
	uint64_t output_bytes;
	uint64_t temporary_bytes;
	uint64_t donates;
};

static uint64_t in_use;
/* Each client has two memory spaces. The next client has the same handles, the other way round. */
static uint64_t host_memory = 1, device_memory = 2;
uint64_t simKindQuestions;

static void *refusal(uint64_t bytes)
{
	char *message = NULL;
	if (bytes && asprintf(&message, "Out of memory while trying to allocate %.2fMiB.",
			      (double)bytes / (1 << 20)) < 0)
		abort();
	return message;
}

static uint64_t charge(const struct array *array)
{
	bool is_held = !array->on_host && !array->deleted && !array->refused_bytes;
	return is_held ? (array->bytes + 255) / 256 * 256 : 0;
}

static uint64_t make(struct array wanted)
{
	struct array *array = malloc(sizeof(*array));
	*array = wanted;
	in_use += charge(array);
	return (uintptr_t)array;
}

static void drop(uint64_t handle)
{
	in_use -= charge((struct array *)handle);
	((struct array *)handle)->deleted = true;
}

static void *open_gpu(void *unused)
{
	CUcontext context;
	CUdeviceptr pool;
	if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
	    cuMemAlloc(&pool, POOL_BYTES))
		abort();
	return unused;
}

static void *create_client(uint64_t *words)
{
	pthread_t thread;
	pthread_create(&thread, NULL, open_gpu, NULL);
	pthread_join(thread, NULL);
	words[8] = 1;
	return NULL;
}

static void *destroy_client(uint64_t *words)
{
	(void)words;
	uint64_t old_host_memory = host_memory;
	host_memory = device_memory;
	device_memory = old_host_memory;
	return NULL;
}

static void *from_host(uint64_t *words)
{
	struct array array = { .bytes = *(uint64_t *)words[5], .on_host = words[12] };
	if (in_use + charge(&array) > POOL_BYTES)
		return refusal(array.bytes);
	words[14] = make(array);
	return NULL;
}

/* As in JAX 0.11, the call succeeds when memory is refused, and its results hold the error. */
static void *execute(uint64_t *words)
{
	const struct executable *executable = (struct executable *)words[2];
	struct array output = { .bytes = executable->output_bytes };
	if (executable->donates)
		drop(**(uint64_t **)words[4]);
	uint64_t bytes = executable->temporary_bytes + executable->output_count * output.bytes;
	output.refused_bytes = in_use + bytes > POOL_BYTES ? bytes : 0;
	for (size_t i = 0; i < executable->output_count; i++)
		(*(uint64_t **)words[7])[i] = make(output);
	return NULL;
}

static void *delete_array(uint64_t *words)
{
	drop(words[2]);
	return NULL;
}

static void *destroy_array(uint64_t *words)
{
	drop(words[2]);
	free((void *)words[2]);
	return NULL;
}

static void *destroy_error(uint64_t *words)
{
	free((void *)words[2]);
	return NULL;
}

/* An array is its own event and address. */
static void *event_error(uint64_t *words)
{
	return refusal(((struct array *)words[2])->refused_bytes);
}

static void *on_ready(uint64_t *words)
{
	((void (*)(void *, void *))words[3])(event_error(words), (void *)words[4]);
	return NULL;
}

static void *answer_text(uint64_t *words, const char *text)
{
	words[3] = (uintptr_t)text;
	words[4] = strlen(text);
	return NULL;
}

static void *error_message(uint64_t *words)
{
	return answer_text(words, (char *)words[2]);
}

static void *memory_kind(uint64_t *words)
{
	simKindQuestions++;
	return answer_text(words, words[2] == host_memory ? "pinned_host" : "device");
}

static void *list_devices(uint64_t *words)
{
	static const uint64_t devices[] = { DEVICE };
	words[3] = (uintptr_t)devices;
	words[4] = 1;
	return NULL;
}

static void *nothing(uint64_t *words)
{
	(void)words;
	return NULL;
}

static void *memory_stats(uint64_t *words)
{
	words[3] = in_use;
	words[10] = POOL_BYTES;
	words[11] = true;
	return NULL;
}

static void *compiled_memory(uint64_t *words)
{
	words[7] = ((struct executable *)words[2])->temporary_bytes;
	return NULL;
}

#define ANSWER(name, value) \
	static void *name(uint64_t *words) \
	{ \
		words[3] = (value); \
		return NULL; \
	}
ANSWER(error_code, RESOURCE_EXHAUSTED)
ANSWER(is_ready, true)
ANSWER(hardware_id, 0)
ANSWER(itself, words[2])
ANSWER(output_count, ((struct executable *)words[2])->output_count)
ANSWER(array_bytes, ((struct array *)words[2])->bytes)
ANSWER(array_device, DEVICE)
ANSWER(array_memory, ((struct array *)words[2])->on_host ? host_memory : device_memory)
ANSWER(is_deleted, ((struct array *)words[2])->deleted)
ANSWER(array_address, 0x7000)

static void *table[SLOTS] = {
	[0] = (void *)sizeof(table),
	[5] = destroy_error,
	[6] = error_message,
	[7] = error_code,
	[10] = nothing,
	[11] = is_ready,
	[12] = event_error,
	[14] = on_ready,
	[15] = create_client,
	[16] = destroy_client,
	[21] = list_devices,
	[27] = from_host,
	[36] = hardware_id,
	[39] = memory_stats,
	[41] = memory_kind,
	[45] = nothing,
	[49] = output_count,
	[55] = nothing,
	[56] = itself,
	[60] = execute,
	[63] = destroy_array,
	[69] = array_bytes,
	[70] = array_device,
	[71] = array_memory,
	[72] = delete_array,
	[73] = is_deleted,
	[77] = itself,
	[78] = array_address,
	[101] = compiled_memory,
};

void *GetPjrtApi(void)
{
	return table;
}

void simSetMajorVersion(uintptr_t major)
{
	table[4] = (void *)major;
}

/* Takes memory that no array stands for, as an executable's constants do. */
void simRunCustom(void (*call)(size_t), size_t bytes)
{
	call(bytes);
}

void simHold(uint64_t bytes)
{
	in_use += bytes;
}
