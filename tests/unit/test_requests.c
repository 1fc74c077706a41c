/* Requests are built here from the positions in NVIDIA's headers, counted in 32-bit words. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "support/random.h"
#include "tracer/hooks/requests.h"

enum { FREE = 0x29, CONTROL = 0x2A, ALLOCATE = 0x2B, HEAP = 0x4A };
enum { CLIENT = 0x41D00001, PARENT = 0x5C000002, HANDLE = 0x5C000077 };

#define BYTES (5 * GMT_GIB + 2 * GMT_MIB)

struct call {
	unsigned operation;
	size_t length;
	uint32_t words[46];
	size_t parameters_length;
	uint32_t parameters[32];
};

/* Exact copies on the heap, so that AddressSanitizer sees any read that was not asked about. */
static struct region {
	char *start;
	size_t length;
} regions[2];

static bool readable(const void *start, size_t bytes)
{
	for (size_t i = 0; i < GMT_LENGTH(regions); i++)
		if (start == regions[i].start && bytes <= regions[i].length)
			return true;
	return false;
}

static unsigned long number_of(unsigned operation, size_t length)
{
	return _IOC(_IOC_READ | _IOC_WRITE, 'F', operation, length);
}

static struct region copy_of(const void *start, size_t length)
{
	return (struct region){ memcpy(malloc(gmt_max(length, 1)), start, length), length };
}

static struct gmt_request parse(struct call call)
{
	regions[1] = copy_of(call.parameters, call.parameters_length);
	if (call.parameters_length && !call.words[4])
		memcpy(&call.words[4], &regions[1].start, sizeof(regions[1].start));
	regions[0] = copy_of(call.words, call.length);
	struct gmt_request request = gmt_request_parse(number_of(call.operation, call.length),
						       regions[0].start, readable);
	free(regions[0].start);
	free(regions[1].start);
	return request;
}

static struct call allocation(uint32_t class, size_t length)
{
	return (struct call){ ALLOCATE,
			      length,
			      { CLIENT, PARENT, HANDLE, class },
			      128,
			      { [16] = (uint32_t)BYTES, [17] = BYTES >> 32 } };
}

static struct call freeing(void)
{
	return (struct call){ .operation = FREE,
			      .length = 16,
			      .words = { CLIENT, PARENT, HANDLE } };
}

static struct call heap(uint32_t function)
{
	return (struct call){
		.operation = HEAP,
		.length = 184,
		.words = { CLIENT, PARENT,
			   function, [11] = HANDLE, [22] = (uint32_t)BYTES, [23] = BYTES >> 32 }
	};
}

static struct call uuid_query(void)
{
	return (struct call){ CONTROL,
			      32,
			      { CLIENT, HANDLE, 0x2080014A },
			      28,
			      { 0, 2, 16, 0x03020100, 0x07060504, 0x0B0A0908, 0x0F0E0D0C } };
}

static enum gmt_request_kind kind_with(struct call call, size_t word, uint32_t value)
{
	call.words[word] = value;
	return parse(call).kind;
}

Test(requests, video_memory_in_each_layout)
{
	const struct call calls[] = { allocation(0x40, 32), allocation(0x40, 48), heap(2) };
	for (size_t i = 0; i < GMT_LENGTH(calls); i++) {
		struct gmt_request request = parse(calls[i]);
		cr_expect_eq(request.kind, GMT_REQUEST_VIDEO_MEMORY, "layout %zu", i);
		cr_expect_eq(request.bytes, BYTES, "layout %zu", i);
		cr_expect(request.client == CLIENT && request.parent == PARENT &&
			  request.handle == HANDLE);
	}
}

Test(requests, free_in_each_layout)
{
	const struct call calls[] = { freeing(), heap(3) };
	for (size_t i = 0; i < GMT_LENGTH(calls); i++) {
		struct gmt_request request = parse(calls[i]);
		cr_expect_eq(request.kind, GMT_REQUEST_FREE, "layout %zu", i);
		cr_expect(request.client == CLIENT && request.handle == HANDLE);
	}
}

Test(requests, clients_and_devices)
{
	const uint32_t roots[] = { 0x00, 0x01, 0x41 };
	for (size_t i = 0; i < GMT_LENGTH(roots); i++) {
		struct gmt_request request = parse(allocation(roots[i], 48));
		cr_expect_eq(request.kind, GMT_REQUEST_CLIENT);
		cr_expect_eq(request.client, HANDLE);
	}
	cr_expect_eq(parse(allocation(0x80, 48)).kind, GMT_REQUEST_DEVICE);
	cr_expect_eq(parse(allocation(0x2080, 48)).kind, GMT_REQUEST_DEVICE);
}

Test(requests, uuid_only_in_binary)
{
	struct call call = uuid_query();
	struct gmt_request request = parse(call);
	cr_expect_eq(request.kind, GMT_REQUEST_UUID);
	cr_expect_eq(request.handle, HANDLE);
	cr_expect_arr_eq(request.uuid, &call.parameters[3], sizeof(request.uuid));

	call.parameters[1] = 0;
	cr_expect_eq(parse(call).kind, GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(uuid_query(), 2, 0x20800110), GMT_REQUEST_IGNORED);
}

Test(requests, failed_status_means_nothing_happened)
{
	cr_expect_eq(kind_with(allocation(0x40, 32), 7, 0x51), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(allocation(0x40, 48), 10, 0x51), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(allocation(0x40, 48), 7, 0x51), GMT_REQUEST_VIDEO_MEMORY);
	cr_expect_eq(kind_with(freeing(), 3, 0x51), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(heap(2), 5, 0x51), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(uuid_query(), 7, 0x51), GMT_REQUEST_IGNORED);
}

Test(requests, drivers_before_535_have_their_status_elsewhere)
{
	cr_expect_eq(parse(allocation(0x40, 40)).bytes, BYTES);
	cr_expect_eq(kind_with(allocation(0x40, 40), 8, 0x51), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(allocation(0x40, 40), 9, 0x51), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(allocation(0x40, 32), 6, 0x51), GMT_REQUEST_IGNORED);

	cr_expect_eq(parse(allocation(0x40, 48)).bytes, BYTES);
	cr_expect_eq(kind_with(allocation(0x40, 32), 6, 128), GMT_REQUEST_VIDEO_MEMORY);
}

Test(requests, host_memory_and_address_space_are_not_video_memory)
{
	cr_expect_eq(parse(allocation(0x3E, 48)).kind, GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(heap(2), 13, 0x80000), GMT_REQUEST_IGNORED);
	cr_expect_eq(kind_with(heap(2), 14, 1 << 25), GMT_REQUEST_IGNORED);
	cr_expect_eq(parse(heap(5)).kind, GMT_REQUEST_IGNORED);
}

Test(requests, unknown_layout_is_admitted)
{
	struct call calls[] = { allocation(0x40, 56),
				allocation(0x40, 48),
				allocation(0x40, 48),
				allocation(0x40, 48),
				freeing(),
				heap(2) };
	calls[1].parameters_length = 71;
	calls[2].parameters[16] = calls[2].parameters[17] = 0;
	calls[3].parameters[17] = 1 << 20;
	calls[4].length = 24;
	calls[5].length = 88;
	for (size_t i = 0; i < GMT_LENGTH(calls); i++)
		cr_expect_eq(parse(calls[i]).kind, GMT_REQUEST_UNKNOWN_LAYOUT, "call %zu", i);
}

Test(requests, other_drivers_calls_are_not_touched)
{
	cr_expect(gmt_request_is_of_interest(number_of(ALLOCATE, 48)));
	cr_expect_not(gmt_request_is_of_interest(TIOCGWINSZ));
	cr_expect_not(gmt_request_is_of_interest(_IOC(_IOC_READ | _IOC_WRITE, 'd', ALLOCATE, 48)));
	cr_expect_not(gmt_request_is_of_interest(_IOC(_IOC_WRITE, 'F', ALLOCATE, 48)));
	cr_expect_not(gmt_request_is_of_interest(number_of(FREE, 8)));
	cr_expect_eq(gmt_request_parse(number_of(FREE, 16), (void *)8, readable).kind,
		     GMT_REQUEST_IGNORED);
}

Test(requests, mutations_never_give_a_wild_read_or_size)
{
	const struct call calls[] = {
		allocation(0x40, 32), allocation(0x40, 48), heap(2), heap(3), freeing(),
		uuid_query()
	};
	uint64_t accepted = 0;
	random_seed(1);
	for (uint64_t round = 0; round < random_rounds(50000); round++) {
		struct call call = calls[round % GMT_LENGTH(calls)];
		call.words[random_between(0, call.length / 4 - 1)] ^= random_scale(1, UINT32_MAX);
		call.parameters[random_between(0, 17)] ^= random_scale(1, UINT32_MAX);
		if (random_one_in(4))
			call.length = random_between(0, sizeof(call.words));
		if (random_one_in(4))
			call.parameters_length = random_between(0, sizeof(call.parameters));
		if (random_one_in(8))
			call.operation = calls[random_between(0, GMT_LENGTH(calls) - 1)].operation;
		struct gmt_request request = parse(call);
		if (request.kind != GMT_REQUEST_VIDEO_MEMORY)
			continue;
		accepted++;
		cr_assert(request.bytes > 0 && request.bytes < 16384 * GMT_GIB, "round %lu", round);
	}
	cr_expect_gt(accepted, 1000);
}
