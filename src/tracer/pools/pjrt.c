#include "tracer/pools/pjrt.h"

#include <stdio.h>

#include "base/units.h"

enum { RESOURCE_EXHAUSTED = 8, MAX_MESSAGE_BYTES = 512 };
/* A question with one answer has four words. Each array takes several, so few more are cleared. */
enum { SHORT_WORDS = 10 };

static gmt_pjrt_fn *const *real;

gmt_pjrt_fn **gmt_pjrt_adopt(const uint64_t *table)
{
	static gmt_pjrt_fn *copy[GMT_PJRT_MAX_SLOTS];
	uint64_t bytes = table ? table[GMT_PJRT_SIZE] : 0;
	/* The major version is the lower half of its word. */
	if (bytes <= GMT_PJRT_COPY_TO_MEMORY * sizeof(*table) || bytes > sizeof(copy) ||
	    (uint32_t)table[GMT_PJRT_VERSION] != 0)
		return NULL;
	real = (gmt_pjrt_fn *const *)table;
	return memcpy(copy, table, bytes);
}

void *gmt_pjrt_forward(enum gmt_pjrt_slot slot, uint64_t *arguments)
{
	return real[slot](arguments);
}

/* A plugin takes arguments that are longer than it knows, and refuses shorter ones. */
static inline void *call_with(enum gmt_pjrt_slot slot, uint64_t object, uint64_t *words,
			      size_t bytes)
{
	memset(words, 0, bytes);
	words[GMT_PJRT_SIZE] = bytes;
	words[GMT_PJRT_OBJECT] = object;
	return real[slot](words);
}

static void *call(enum gmt_pjrt_slot slot, uint64_t object, uint64_t words[GMT_PJRT_WORDS])
{
	return call_with(slot, object, words, GMT_PJRT_WORDS * sizeof(*words));
}

bool gmt_pjrt_call(enum gmt_pjrt_slot slot, uint64_t object, uint64_t words[GMT_PJRT_WORDS])
{
	void *error = call(slot, object, words);
	if (error)
		call(GMT_PJRT_ERROR_DESTROY, (uintptr_t)error, words);
	return !error;
}

bool gmt_pjrt_has(enum gmt_pjrt_slot slot)
{
	return (uintptr_t)real[GMT_PJRT_SIZE] > slot * sizeof(*real) && real[slot];
}

uint64_t gmt_pjrt_ask(enum gmt_pjrt_slot slot, uint64_t object)
{
	uint64_t words[SHORT_WORDS];
	void *error = call_with(slot, object, words, sizeof(words));
	if (!error)
		return words[GMT_PJRT_RESULT];
	call_with(GMT_PJRT_ERROR_DESTROY, (uintptr_t)error, words, sizeof(words));
	return 0;
}

/* The size is only in the message, as in "Out of memory while trying to allocate 4.00GiB." */
uint64_t gmt_pjrt_failed_bytes(void *error)
{
	static const char lead[] = "trying to allocate ";
	uint64_t words[GMT_PJRT_WORDS];
	if ((uint32_t)gmt_pjrt_ask(GMT_PJRT_ERROR_CODE, (uintptr_t)error) != RESOURCE_EXHAUSTED)
		return 0;
	call(GMT_PJRT_ERROR_MESSAGE, (uintptr_t)error, words);
	if (!words[GMT_PJRT_RESULT])
		return 0;

	char message[MAX_MESSAGE_BYTES];
	snprintf(message, sizeof(message), "%.*s",
		 (int)gmt_min(words[GMT_PJRT_RESULT + 1], sizeof(message)),
		 (const char *)words[GMT_PJRT_RESULT]);
	char *size = strstr(message, lead);
	if (!size)
		return 0;
	size += strlen(lead);
	size_t digits = strspn(size, "0123456789.");
	size[digits + strspn(size + digits, "KMGTiB")] = '\0';

	uint64_t bytes = 0;
	struct gmt_error ignored;
	return gmt_size_parse(size, &bytes, &ignored) ? bytes : 0;
}

uint64_t gmt_pjrt_buffer_failed_bytes(uint64_t buffer)
{
	uint64_t words[GMT_PJRT_WORDS];
	uint64_t event = gmt_pjrt_ask(GMT_PJRT_READY_EVENT, buffer);
	if (!event)
		return 0;
	void *error = (uint8_t)gmt_pjrt_ask(GMT_PJRT_EVENT_IS_READY, event)
			      ? call(GMT_PJRT_EVENT_ERROR, event, words)
			      : NULL;
	uint64_t bytes = error ? gmt_pjrt_failed_bytes(error) : 0;
	if (error)
		call(GMT_PJRT_ERROR_DESTROY, (uintptr_t)error, words);
	gmt_pjrt_ask(GMT_PJRT_EVENT_DESTROY, event);
	return bytes;
}
