#include "driver/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/pool.h"

enum { ALIGNMENT = 512, MAX_SHARING_BYTES = 1 << 20 };

/* Video memory with addresses. Small buffers share one; a larger one has its own. */
struct sim_page {
	struct sim_space space;
	struct sim_space *addresses;
	struct sim_object *object;
	CUcontext context;
	bool is_shared;
};

/* Clear of where Linux maps anything, since host buffers share the index. */
static struct sim_space wide = { .start = UINT64_C(1) << 45, .bytes = UINT64_C(1) << 45 };
static struct sim_space narrow = { .start = UINT64_C(1) << 31, .bytes = UINT64_C(1) << 31 };
static struct sim_space buffers;
static struct sim_space registered;

uint64_t sim_addresses_take(uint64_t bytes)
{
	return sim_space_take(&wide, sim_round_up(bytes, SIM_PAGE_BYTES), NULL);
}

void sim_addresses_return(uint64_t address)
{
	sim_space_remove(&wide, address);
}

struct sim_buffer *sim_buffer_add(struct sim_buffer buffer)
{
	struct sim_buffer *added = sim_new(sizeof(*added));
	*added = buffer;
	sim_space_put(&buffers, buffer.address, buffer.bytes, added);
	return added;
}

struct sim_buffer *sim_buffer_find(uint64_t address)
{
	const struct sim_range *range = sim_space_find(&buffers, address);
	return range ? range->owner : NULL;
}

bool sim_buffers_overlap(uint64_t address, uint64_t bytes)
{
	size_t i = sim_space_seek(&buffers, address);
	return i < buffers.count && buffers.ranges[i].start < address + bytes;
}

uint64_t sim_buffers_bytes_in(CUmemoryPool pool)
{
	uint64_t bytes = 0;
	for (size_t i = 0; i < buffers.count; i++) {
		const struct sim_buffer *buffer = buffers.ranges[i].owner;
		bytes += buffer->pool == pool ? buffer->bytes : 0;
	}
	return bytes;
}

static void add_to_context(struct sim_buffer buffer)
{
	buffer.context = sim_context();
	buffer.device = buffer.context->device;
	sim_buffer_add(buffer);
}

static struct sim_page *create_page(struct sim_space *addresses, uint64_t bytes)
{
	struct sim_object *object = sim_object_create(sim_context()->gpu, bytes);
	if (!object)
		return NULL;
	struct sim_page *page = sim_new(sizeof(*page));
	*page = (struct sim_page){
		.space = { .start = sim_space_take(addresses, object->bytes, page),
			   .bytes = object->bytes },
		.addresses = addresses,
		.object = object,
		.context = sim_context(),
		.is_shared = bytes <= MAX_SHARING_BYTES,
	};
	if (page->space.start)
		return page;
	sim_object_destroy(object);
	free(page);
	return NULL;
}

static CUresult allocate(struct sim_space *addresses, CUdeviceptr *address, size_t bytes)
{
	if (!address || !bytes)
		return CUDA_ERROR_INVALID_VALUE;
	uint64_t rounded = sim_round_up(bytes, ALIGNMENT);
	uint64_t start = 0;
	struct sim_page *page = NULL;
	for (size_t i = addresses->count; bytes <= MAX_SHARING_BYTES && !start && i-- > 0;) {
		page = addresses->ranges[i].owner;
		if (page && page->is_shared && page->context == sim_context())
			start = sim_space_take(&page->space, rounded, NULL);
	}
	if (!start) {
		page = create_page(addresses, bytes);
		if (!page)
			return CUDA_ERROR_OUT_OF_MEMORY;
		start = sim_space_take(&page->space, rounded, NULL);
	}
	add_to_context((struct sim_buffer){ .address = start, .bytes = bytes, .page = page });
	*address = start;
	return CUDA_SUCCESS;
}

CUresult sim_alloc(CUdeviceptr *address, size_t bytes)
{
	return allocate(&wide, address, bytes);
}

CUresult sim_alloc_32(unsigned *address, unsigned bytes)
{
	CUdeviceptr start = 0;
	CUresult result = allocate(&narrow, &start, bytes);
	*address = (unsigned)start;
	return result;
}

CUresult sim_alloc_pitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height)
{
	*pitch = sim_round_up(width, ALIGNMENT);
	return sim_alloc(address, *pitch * height);
}

CUresult sim_alloc_pitch_32(unsigned *address, unsigned *pitch, unsigned width, unsigned height)
{
	*pitch = (unsigned)sim_round_up(width, ALIGNMENT);
	return sim_alloc_32(address, *pitch * height);
}

static CUresult allocate_on_host(enum sim_kind kind, void **address, size_t bytes)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
	if (kind == SIM_PINNED)
		sim_kernel_pin(sim_context()->gpu, bytes);
	add_to_context(
		(struct sim_buffer){ .kind = kind, .address = (uintptr_t)start, .bytes = bytes });
	*address = start;
	return CUDA_SUCCESS;
}

CUresult sim_alloc_managed(CUdeviceptr *address, size_t bytes)
{
	void *start = NULL;
	CUresult result = allocate_on_host(SIM_MANAGED, &start, bytes);
	*address = (uintptr_t)start;
	return result;
}

CUresult sim_alloc_pinned(void **address, size_t bytes)
{
	return allocate_on_host(SIM_PINNED, address, bytes);
}

static void leave_page(struct sim_page *page, uint64_t address)
{
	sim_space_remove(&page->space, address);
	if (page->space.count)
		return;
	sim_object_destroy(page->object);
	sim_space_remove(page->addresses, page->space.start);
	free(page->space.ranges);
	free(page);
}

static void destroy(struct sim_buffer *buffer)
{
	sim_space_remove(&buffers, buffer->address);
	if (buffer->kind == SIM_DEVICE)
		leave_page(buffer->page, buffer->address);
	else if (buffer->kind == SIM_IMPORTED)
		sim_addresses_return(buffer->address);
	else if (buffer->kind != SIM_POOLED)
		munmap((void *)buffer->address, buffer->bytes);
	else if (!buffer->belongs_to_graph)
		sim_pool_return(buffer->pool, buffer->address);
	free(buffer);
}

static struct sim_buffer *starting_at(uint64_t address)
{
	struct sim_buffer *buffer = sim_buffer_find(address);
	return buffer && buffer->address == address ? buffer : NULL;
}

CUresult sim_free(CUdeviceptr address)
{
	struct sim_buffer *buffer = starting_at(address);
	if (!address)
		return CUDA_SUCCESS;
	if (!buffer || buffer->kind == SIM_PINNED)
		return CUDA_ERROR_INVALID_VALUE;
	destroy(buffer);
	return CUDA_SUCCESS;
}

CUresult sim_free_pinned(void *address)
{
	struct sim_buffer *buffer = starting_at((uintptr_t)address);
	if (!address)
		return CUDA_SUCCESS;
	if (!buffer || buffer->kind != SIM_PINNED)
		return CUDA_ERROR_INVALID_VALUE;
	destroy(buffer);
	return CUDA_SUCCESS;
}

void sim_memory_sweep(CUcontext context)
{
	for (size_t i = buffers.count; i-- > 0;) {
		struct sim_buffer *buffer = buffers.ranges[i].owner;
		if (buffer->context == context)
			destroy(buffer);
	}
	for (size_t i = registered.count; i-- > 0;)
		if (registered.ranges[i].owner == context)
			sim_space_remove(&registered, registered.ranges[i].start);
}

CUresult sim_register(void *address, size_t bytes)
{
	if (!address || !bytes)
		return CUDA_ERROR_INVALID_VALUE;
	if (sim_space_find(&registered, (uintptr_t)address))
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	sim_kernel_pin(sim_context()->gpu, bytes);
	sim_space_put(&registered, (uintptr_t)address, bytes, sim_context());
	return CUDA_SUCCESS;
}

CUresult sim_unregister(void *address)
{
	const struct sim_range *range = sim_space_find(&registered, (uintptr_t)address);
	if (!range || range->start != (uintptr_t)address)
		return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
	sim_space_remove(&registered, range->start);
	return CUDA_SUCCESS;
}

/* Addresses are unified, so the GPU has the host's. */
CUresult sim_mapped_address(CUdeviceptr *address, void *on_host)
{
	const struct sim_buffer *buffer = sim_buffer_find((uintptr_t)on_host);
	if (buffer ? buffer->kind != SIM_PINNED : !sim_space_find(&registered, (uintptr_t)on_host))
		return CUDA_ERROR_INVALID_VALUE;
	*address = (uintptr_t)on_host;
	return CUDA_SUCCESS;
}

CUresult sim_touch(CUdeviceptr address, size_t bytes)
{
	const struct sim_buffer *buffer = sim_buffer_find(address);
	return buffer && bytes <= buffer->address + buffer->bytes - address
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_address_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
	const struct sim_buffer *buffer = sim_buffer_find(address);
	if (!buffer)
		return CUDA_ERROR_NOT_FOUND;
	if (base)
		*base = buffer->address;
	if (bytes)
		*bytes = buffer->bytes;
	return CUDA_SUCCESS;
}

/* An unknown address is no error here: it gets empty answers. */
CUresult sim_pointer_attributes(unsigned count, const CUpointer_attribute *which, void **values,
				CUdeviceptr address)
{
	const struct sim_buffer *found = sim_buffer_find(address);
	struct sim_buffer buffer =
		found ? *found : (struct sim_buffer){ .device = CU_DEVICE_INVALID };
	bool on_host = buffer.kind == SIM_PINNED || (buffer.pool && buffer.pool->on_host);
	unsigned type = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
	for (unsigned i = 0; i < count; i++) {
		if (which[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
			*(unsigned *)values[i] = found ? type : 0;
		else if (which[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
			*(unsigned *)values[i] = buffer.kind == SIM_MANAGED;
		else if (which[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
			*(int *)values[i] = buffer.device;
		else if (which[i] == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
			*(CUmemoryPool *)values[i] = buffer.belongs_to_graph ? NULL : buffer.pool;
		else
			return CUDA_ERROR_INVALID_VALUE;
	}
	return CUDA_SUCCESS;
}

CUresult sim_export(void *shared, CUdeviceptr address)
{
	const struct sim_buffer *buffer = starting_at(address);
	if (!buffer)
		return CUDA_ERROR_INVALID_VALUE;
	struct sim_export facts = { { (uint64_t)getpid(), address }, buffer->bytes };
	memcpy(shared, &facts, sizeof(facts));
	return CUDA_SUCCESS;
}

CUresult sim_import(CUdeviceptr *address, const void *shared)
{
	struct sim_export facts;
	memcpy(&facts, shared, sizeof(facts));
	for (size_t i = 0; i < buffers.count; i++) {
		struct sim_buffer *open = buffers.ranges[i].owner;
		if (open->kind == SIM_IMPORTED &&
		    memcmp(open->exporter, facts.exporter, sizeof(facts.exporter)) == 0) {
			open->references++;
			*address = open->address;
			return CUDA_SUCCESS;
		}
	}
	*address = sim_addresses_take(facts.bytes);
	if (!*address)
		return CUDA_ERROR_INVALID_VALUE;
	add_to_context((struct sim_buffer){
		.kind = SIM_IMPORTED,
		.address = *address,
		.bytes = facts.bytes,
		.exporter = { facts.exporter[0], facts.exporter[1] },
		.references = 1,
	});
	return CUDA_SUCCESS;
}

/* There is no other API here to get such memory from, so any handle will do. */
CUresult sim_import_external(CUdeviceptr *address, CUexternalMemory memory,
			     const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part)
{
	struct sim_export facts = { { (uintptr_t)memory, part->offset }, part->size };
	return sim_import(address, &facts);
}

CUresult sim_close_import(CUdeviceptr address)
{
	struct sim_buffer *buffer = starting_at(address);
	if (!buffer || buffer->kind != SIM_IMPORTED)
		return CUDA_ERROR_INVALID_VALUE;
	if (--buffer->references == 0)
		destroy(buffer);
	return CUDA_SUCCESS;
}
