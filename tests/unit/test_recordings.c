/* Replays requests that were recorded on real GPUs. See tests/data/README.md. */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer/core/fork.h"
#include "tracer/hooks/requests.h"
#include "tracer/ledger/objects.h"

enum { PARAMETERS_AT = 16 };

static struct recorded {
	_Alignas(8) unsigned char bytes[256];
	size_t length;
} argument, parameters;

static void decode(const char *hex, struct recorded *into)
{
	into->length = strlen(hex) / 2;
	cr_assert_leq(into->length, sizeof(into->bytes));
	for (size_t i = 0; i < into->length; i++)
		into->bytes[i] =
			(unsigned char)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
}

static bool readable(const void *start, size_t bytes)
{
	return (start == argument.bytes && bytes <= argument.length) ||
	       (start == parameters.bytes && bytes <= parameters.length);
}

static struct gmt_request parse(char *fields)
{
	unsigned long number = strtoul(strsep(&fields, " "), NULL, 16);
	decode(strsep(&fields, " "), &argument);
	decode(strsep(&fields, "\n"), &parameters);
	const void *pointer = parameters.bytes;
	if (parameters.length)
		memcpy(argument.bytes + PARAMETERS_AT, &pointer, sizeof(pointer));
	return gmt_request_parse(number, argument.bytes, readable);
}

static void apply(struct gmt_request request, struct gmt_gpu *gpu)
{
	uint64_t id = gmt_object_id(request.client, request.handle);
	cr_assert_neq(request.kind, GMT_REQUEST_UNKNOWN_LAYOUT);
	if (request.kind == GMT_REQUEST_FREE)
		gmt_objects_free(id);
	else if (request.kind != GMT_REQUEST_IGNORED && request.kind != GMT_REQUEST_UUID)
		gmt_objects_add(id, gmt_object_id(request.client, request.parent), request.bytes);
	if (request.kind == GMT_REQUEST_VIDEO_MEMORY)
		gmt_objects_assign(id, gmt_objects_gpu(id, gpu), NULL);
}

static void replay(const char *path, struct gmt_gpu *gpu)
{
	char line[2048];
	size_t readings = 0;
	FILE *file = fopen(path, "r");
	cr_assert_not_null(file, "%s", path);
	while (fgets(line, sizeof(line), file)) {
		char *fields = strchr(line, ' ') + 1;
		if (gmt_starts_with(line, "request ")) {
			apply(parse(fields), gpu);
			continue;
		}
		cr_expect_eq(gpu->kernel_bytes, strtoull(fields, NULL, 10), "%s: %s", path, line);
		readings++;
	}
	fclose(file);
	cr_expect_gt(readings, 0, "%s", path);
}

Test(recordings, the_total_is_nvmls_at_every_step)
{
	glob_t found;
	cr_assert_eq(glob(DATA_FOLDER "/requests/*.txt", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		gmt_fork_reset();
		replay(found.gl_pathv[i], gmt_gpu_by_ordinal((uint32_t)i));
	}
	globfree(&found);
}
