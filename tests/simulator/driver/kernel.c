/* The layouts are those of nvos.h in NVIDIA's open-gpu-kernel-modules. A request carries its own
 * answer, so the simulator works the same whether or not anything is listening. */
#include "driver/kernel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "driver/space.h"

enum { FREE = 0x29, CONTROL = 0x2A, ALLOCATE = 0x2B, HEAP = 0x4A };
enum { HOST_MEMORY = 0x3E, VIDEO_MEMORY = 0x40, ROOT = 0x41, DEVICE = 0x80, SUBDEVICE = 0x2080 };
enum { GET_UUID = 0x2080014A, UUID_IS_BINARY = 2, NO_MEMORY = 0x51 };
enum { HEAP_ALLOCATE = 2, HEAP_FREE = 3, HEAP_IN_HOST = 1 << 25 };
enum { FIRST_DEVICE = 0x5C000002, FIRST_MEMORY = 0x5C000100, MAX_HANDLES = 1 << 24 };

static const uint32_t client = 0xC1D0001B;

struct allocate_request {
	uint32_t client, parent, handle, class;
	const void *parameters;
	uint32_t size, short_status;
	uint32_t long_size, flags, long_status, padding;
	uint64_t unknown;
};

struct memory_parameters {
	uint32_t owner, other[15];
	uint64_t bytes;
	uint64_t rest[7];
};

struct heap_request {
	uint32_t client, parent, function, space, instance, status;
	uint64_t total, free;
	uint32_t owner, handle, type, flags, attributes, other[7];
	uint64_t bytes;
	uint64_t rest[11];
};

struct control_request {
	uint32_t client, handle, command, flags;
	void *parameters;
	uint32_t size, status;
};

struct uuid_parameters {
	uint32_t index, flags, length;
	unsigned char data[256];
};

static _Atomic uint64_t process_bytes[SIM_MAX_GPUS];
static struct sim_space handles = { .start = FIRST_MEMORY, .bytes = MAX_HANDLES };
static uint64_t available_bytes;
static size_t allocate_request_bytes;
static bool uses_heap_requests;

static uint32_t device_handle(unsigned gpu)
{
	return FIRST_DEVICE + 2 * gpu;
}

static void send_request(unsigned operation, void *argument, size_t bytes)
{
	ioctl(SIM_KERNEL_FD, _IOC(_IOC_READ | _IOC_WRITE, 'F', operation, bytes), argument);
}

static void send_allocate(struct allocate_request request, uint32_t status)
{
	request.client = request.class == ROOT ? 0 : client;
	if (allocate_request_bytes == offsetof(struct allocate_request, long_size))
		request.short_status = status;
	else
		request.long_status = status;
	send_request(ALLOCATE, &request, allocate_request_bytes);
}

static void allocate_memory(const struct sim_object *object, uint32_t class, uint32_t status)
{
	uint32_t parent = device_handle(object->gpu);
	if (uses_heap_requests) {
		struct heap_request request = {
			.client = client,
			.parent = parent,
			.function = HEAP_ALLOCATE,
			.status = status,
			.handle = object->handle,
			.attributes = class == HOST_MEMORY ? HEAP_IN_HOST : 0,
			.bytes = object->bytes,
		};
		send_request(HEAP, &request, sizeof(request));
		return;
	}
	struct memory_parameters parameters = { .owner = client, .bytes = object->bytes };
	struct allocate_request request = {
		.parent = parent,
		.handle = object->handle,
		.class = class,
		.parameters = &parameters,
	};
	send_allocate(request, status);
}

static void free_memory(const struct sim_object *object)
{
	uint32_t parent = device_handle(object->gpu);
	uint32_t plain[] = { client, parent, object->handle, 0 };
	struct heap_request heap = {
		.client = client,
		.parent = parent,
		.function = HEAP_FREE,
		.handle = object->handle,
	};
	if (uses_heap_requests)
		send_request(HEAP, &heap, sizeof(heap));
	else
		send_request(FREE, plain, sizeof(plain));
}

static void open_gpu(unsigned gpu)
{
	uint32_t device = device_handle(gpu);
	struct allocate_request whole = { .parent = client, .handle = device, .class = DEVICE };
	struct allocate_request part = { .parent = device,
					 .handle = device + 1,
					 .class = SUBDEVICE };
	send_allocate(whole, 0);
	send_allocate(part, 0);

	struct uuid_parameters uuid = { .flags = UUID_IS_BINARY, .length = SIM_UUID_BYTES };
	sim_machine_uuid(gpu, uuid.data);
	struct control_request request = {
		client, part.handle, GET_UUID, 0, &uuid, sizeof(uuid), 0
	};
	send_request(CONTROL, &request, sizeof(request));
}

void sim_kernel_open(void)
{
	uint64_t capacity = sim_machine_capacity_bytes();
	uint64_t foreign = sim_machine_foreign_bytes();
	available_bytes = capacity > foreign ? capacity - foreign : 0;

	uses_heap_requests = sim_setting_is("SIMGPU_REQUESTS", "heap");
	allocate_request_bytes = offsetof(struct allocate_request, unknown);
	if (uses_heap_requests || sim_setting_is("SIMGPU_REQUESTS", "short"))
		allocate_request_bytes = offsetof(struct allocate_request, long_size);
	if (sim_setting_is("SIMGPU_REQUESTS", "unknown"))
		allocate_request_bytes = sizeof(struct allocate_request);

	send_allocate((struct allocate_request){ .handle = client, .class = ROOT }, 0);
	for (unsigned gpu = 0; gpu < sim_machine_gpu_count(); gpu++)
		open_gpu(gpu);
}

uint64_t simProcessBytes(unsigned gpu)
{
	return gpu < SIM_MAX_GPUS ? atomic_load(&process_bytes[gpu]) : 0;
}

uint64_t sim_kernel_free_bytes(unsigned gpu)
{
	return available_bytes - simProcessBytes(gpu);
}

struct sim_object *sim_object_create(unsigned gpu, uint64_t bytes)
{
	struct sim_object *object = sim_new(sizeof(*object));
	object->gpu = gpu;
	object->handle = (uint32_t)sim_space_take(&handles, 1, object);
	object->bytes = sim_round_up(bytes, SIM_PAGE_BYTES);
	bool fits = object->bytes >= bytes && object->bytes <= sim_kernel_free_bytes(gpu);
	allocate_memory(object, VIDEO_MEMORY, fits ? 0 : NO_MEMORY);
	if (!fits) {
		sim_space_remove(&handles, object->handle);
		free(object);
		return NULL;
	}
	process_bytes[gpu] += object->bytes;
	return object;
}

void sim_object_destroy(struct sim_object *object)
{
	if (!object)
		return;
	free_memory(object);
	process_bytes[object->gpu] -= object->bytes;
	sim_space_remove(&handles, object->handle);
	free(object);
}

void sim_kernel_pin(unsigned gpu, uint64_t bytes)
{
	static uint32_t last_handle = FIRST_MEMORY + MAX_HANDLES;
	struct sim_object object = { .gpu = gpu, .handle = ++last_handle, .bytes = bytes };
	allocate_memory(&object, HOST_MEMORY, 0);
}
