#include "tracer/hooks/requests.h"

#include <sys/ioctl.h>

enum { REQUEST_TYPE = 'F', FREE = 0x29, CONTROL = 0x2A, ALLOCATE = 0x2B, HEAP = 0x4A };

enum {
	CLASS_ROOT = 0x00,
	CLASS_ROOT_NON_PRIVILEGED = 0x01,
	CLASS_ROOT_CLIENT = 0x41,
	CLASS_VIDEO_MEMORY = 0x40,
	CLASS_DEVICE = 0x80,
	CLASS_SUBDEVICE = 0x2080,
};

/* Byte offsets. */
enum { CLIENT = 0, PARENT = 4, HANDLE = 8, CLASS = 12, PARAMETERS = 16, MEMORY_SIZE = 64 };
enum { FREE_STATUS = 12, FREE_BYTES = 16 };
enum { SHORT_STATUS = 28, SHORT_BYTES = 32, LONG_STATUS = 40, LONG_BYTES = 48 };
/* Before driver 535 neither has the size of its parameters. The long one has its status at 32 in
 * 515, and in 525 after flags that libcuda leaves at 0. */
enum { OLD_SHORT_STATUS = 24, OLD_LONG_STATUS = 32, OLD_LONG_BYTES = 40 };
enum { CONTROL_COMMAND = 8, UUID_FLAGS = 4, UUID_LENGTH = 8, UUID_DATA = 12 };
enum {
	HEAP_FUNCTION = 8,
	HEAP_STATUS = 20,
	HEAP_HANDLE = 44,
	HEAP_FLAGS = 52,
	HEAP_ATTRIBUTES = 56,
	HEAP_SIZE = 88
};

enum { GET_UUID = 0x2080014A, UUID_IS_BINARY = 2 };
enum {
	HEAP_ALLOCATE = 2,
	HEAP_FREE = 3,
	HEAP_ADDRESS_SPACE_ONLY = 0x80000,
	HEAP_LOCATION_SHIFT = 25
};

#define MAX_PLAUSIBLE_BYTES (UINT64_C(1) << 44)

typedef bool readable_fn(const void *start, size_t bytes);

static uint32_t word(const void *base, size_t offset)
{
	uint32_t value;
	memcpy(&value, (const char *)base + offset, sizeof(value));
	return value;
}

static uint64_t wide(const void *base, size_t offset)
{
	return word(base, offset) | (uint64_t)word(base, offset + 4) << 32;
}

static enum gmt_request_kind video_memory(struct gmt_request *request, uint64_t bytes)
{
	request->bytes = bytes;
	return bytes && bytes < MAX_PLAUSIBLE_BYTES ? GMT_REQUEST_VIDEO_MEMORY
						    : GMT_REQUEST_UNKNOWN_LAYOUT;
}

/* The short request has the same length in every driver, so only a long one tells them apart. */
static bool has_failed(const void *argument, size_t length)
{
	static _Atomic bool is_old;
	if (length != SHORT_BYTES)
		is_old = length == OLD_LONG_BYTES;
	if (length == OLD_LONG_BYTES)
		return wide(argument, OLD_LONG_STATUS) != 0;
	if (length == LONG_BYTES)
		return word(argument, LONG_STATUS) != 0;
	return word(argument, is_old ? OLD_SHORT_STATUS : SHORT_STATUS) != 0;
}

static enum gmt_request_kind parse_allocate(struct gmt_request *request, const void *argument,
					    size_t length, readable_fn *readable)
{
	if (length != SHORT_BYTES && length != LONG_BYTES && length != OLD_LONG_BYTES)
		return GMT_REQUEST_UNKNOWN_LAYOUT;
	if (has_failed(argument, length))
		return GMT_REQUEST_IGNORED;

	const void *parameters = (const void *)wide(argument, PARAMETERS);
	switch (word(argument, CLASS)) {
	case CLASS_ROOT:
	case CLASS_ROOT_NON_PRIVILEGED:
	case CLASS_ROOT_CLIENT:
		request->client = request->handle;
		return GMT_REQUEST_CLIENT;
	case CLASS_DEVICE:
	case CLASS_SUBDEVICE:
		return GMT_REQUEST_DEVICE;
	case CLASS_VIDEO_MEMORY:
		if (!readable(parameters, MEMORY_SIZE + sizeof(uint64_t)))
			return GMT_REQUEST_UNKNOWN_LAYOUT;
		return video_memory(request, wide(parameters, MEMORY_SIZE));
	default:
		return GMT_REQUEST_IGNORED;
	}
}

static enum gmt_request_kind parse_control(struct gmt_request *request, const void *argument,
					   size_t length, readable_fn *readable)
{
	if (length != SHORT_BYTES || word(argument, CONTROL_COMMAND) != GET_UUID ||
	    word(argument, SHORT_STATUS) != 0)
		return GMT_REQUEST_IGNORED;
	const char *parameters = (const char *)wide(argument, PARAMETERS);
	if (!readable(parameters, UUID_DATA + sizeof(request->uuid)) ||
	    !(word(parameters, UUID_FLAGS) & UUID_IS_BINARY) ||
	    word(parameters, UUID_LENGTH) != sizeof(request->uuid))
		return GMT_REQUEST_IGNORED;
	request->handle = request->parent;
	memcpy(request->uuid, parameters + UUID_DATA, sizeof(request->uuid));
	return GMT_REQUEST_UUID;
}

/* How older drivers allocate. */
static enum gmt_request_kind parse_heap(struct gmt_request *request, const void *argument,
					size_t length)
{
	if (length < HEAP_SIZE + sizeof(uint64_t))
		return GMT_REQUEST_UNKNOWN_LAYOUT;
	if (word(argument, HEAP_STATUS) != 0)
		return GMT_REQUEST_IGNORED;
	request->handle = word(argument, HEAP_HANDLE);
	if (word(argument, HEAP_FUNCTION) == HEAP_FREE)
		return GMT_REQUEST_FREE;
	if (word(argument, HEAP_FUNCTION) != HEAP_ALLOCATE ||
	    word(argument, HEAP_FLAGS) & HEAP_ADDRESS_SPACE_ONLY ||
	    (word(argument, HEAP_ATTRIBUTES) >> HEAP_LOCATION_SHIFT & 3) != 0)
		return GMT_REQUEST_IGNORED;
	return video_memory(request, wide(argument, HEAP_SIZE));
}

bool gmt_request_is_of_interest(unsigned long number)
{
	unsigned operation = _IOC_NR(number);
	return _IOC_TYPE(number) == REQUEST_TYPE && _IOC_DIR(number) == (_IOC_READ | _IOC_WRITE) &&
	       _IOC_SIZE(number) >= FREE_BYTES &&
	       (operation == FREE || operation == CONTROL || operation == ALLOCATE ||
		operation == HEAP);
}

struct gmt_request gmt_request_parse(unsigned long number, const void *argument,
				     readable_fn *readable)
{
	struct gmt_request request = { .kind = GMT_REQUEST_IGNORED };
	size_t length = _IOC_SIZE(number);
	if (!gmt_request_is_of_interest(number) || !readable(argument, gmt_min(length, 4096)))
		return request;

	request.client = word(argument, CLIENT);
	request.parent = word(argument, PARENT);
	request.handle = word(argument, HANDLE);
	if (_IOC_NR(number) == ALLOCATE)
		request.kind = parse_allocate(&request, argument, length, readable);
	else if (_IOC_NR(number) == CONTROL)
		request.kind = parse_control(&request, argument, length, readable);
	else if (_IOC_NR(number) == HEAP)
		request.kind = parse_heap(&request, argument, length);
	else if (length != FREE_BYTES)
		request.kind = GMT_REQUEST_UNKNOWN_LAYOUT;
	else if (word(argument, FREE_STATUS) == 0)
		request.kind = GMT_REQUEST_FREE;
	return request;
}
