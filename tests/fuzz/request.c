/* The parser of requests to the kernel driver. The input is a request's number in four bytes, its
 * argument, and then the parameters that the argument points to. Each of the last two gets a block
 * of just its size, so that AddressSanitizer sees any read beyond. */
#include <sys/ioctl.h>

#include "target.h"
#include "tracer/hooks/requests.h"

enum { POINTER_AT = 16 };

static struct block {
	uint8_t *start;
	size_t bytes;
} blocks[2];

static bool readable(const void *start, size_t bytes)
{
	PROMISE(bytes <= 4096);
	for (size_t i = 0; i < GMT_LENGTH(blocks); i++) {
		uintptr_t offset = (uintptr_t)start - (uintptr_t)blocks[i].start;
		if (offset <= blocks[i].bytes && bytes <= blocks[i].bytes - offset)
			return true;
	}
	return false;
}

static struct block copy_of(const uint8_t *data, size_t bytes)
{
	return (struct block){ memcpy(malloc(gmt_max(bytes, 1)), data, bytes), bytes };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t number;
	if (size < sizeof(number))
		return 0;
	memcpy(&number, data, sizeof(number));
	data += sizeof(number);
	size -= sizeof(number);
	size_t length = gmt_min(_IOC_SIZE(number), size);
	blocks[0] = copy_of(data, length);
	blocks[1] = copy_of(data + length, size - length);
	/* With no parameters, the pointer stays as wild as it came. */
	if (length >= POINTER_AT + sizeof(void *) && size > length)
		memcpy(blocks[0].start + POINTER_AT, &blocks[1].start, sizeof(void *));

	struct gmt_request request = gmt_request_parse(number, blocks[0].start, readable);
	PROMISE(request.kind == GMT_REQUEST_IGNORED || gmt_request_is_of_interest(number));
	if (request.kind == GMT_REQUEST_VIDEO_MEMORY)
		PROMISE(request.bytes && request.bytes < UINT64_C(1) << 44);
	free(blocks[0].start);
	free(blocks[1].start);
	return 0;
}
