/* Calls into a PJRT plugin, whose table and argument structures only ever grow at their ends.
 * Every field that we use is one 8-byte word, counted from the start. The numbers are those of
 * xla/pjrt/c/pjrt_c_api.h in OpenXLA. */
#pragma once

#include "base/util.h"

enum gmt_pjrt_slot {
	GMT_PJRT_VERSION = 4,
	GMT_PJRT_ERROR_DESTROY = 5,
	GMT_PJRT_ERROR_MESSAGE = 6,
	GMT_PJRT_ERROR_CODE = 7,
	GMT_PJRT_EVENT_DESTROY = 10,
	GMT_PJRT_EVENT_IS_READY = 11,
	GMT_PJRT_EVENT_ERROR = 12,
	GMT_PJRT_EVENT_ON_READY = 14,
	GMT_PJRT_CLIENT_CREATE = 15,
	GMT_PJRT_CLIENT_DESTROY = 16,
	GMT_PJRT_CLIENT_DEVICES = 21,
	GMT_PJRT_FROM_HOST = 27,
	GMT_PJRT_HARDWARE_ID = 36,
	GMT_PJRT_MEMORY_STATS = 39,
	GMT_PJRT_MEMORY_KIND = 41,
	GMT_PJRT_EXECUTABLE_DESTROY = 45,
	GMT_PJRT_OUTPUT_COUNT = 49,
	GMT_PJRT_LOADED_DESTROY = 55,
	GMT_PJRT_GET_EXECUTABLE = 56,
	GMT_PJRT_EXECUTE = 60,
	GMT_PJRT_BUFFER_DESTROY = 63,
	GMT_PJRT_BUFFER_BYTES = 69,
	GMT_PJRT_BUFFER_DEVICE = 70,
	GMT_PJRT_BUFFER_MEMORY = 71,
	GMT_PJRT_BUFFER_DELETE = 72,
	GMT_PJRT_IS_DELETED = 73,
	GMT_PJRT_COPY_TO_DEVICE = 74,
	GMT_PJRT_READY_EVENT = 77,
	GMT_PJRT_UNSAFE_POINTER = 78,
	GMT_PJRT_COPY_TO_MEMORY = 97,
	GMT_PJRT_COMPILED_MEMORY = 101,
	GMT_PJRT_RETRIEVE = 109,
	GMT_PJRT_UNINITIALIZED = 117,
	GMT_PJRT_DONATE = 130,
	GMT_PJRT_BITCAST = 136,
	GMT_PJRT_MAX_SLOTS = 1024,
};

/* Arguments start with their size and an extension. Most go on with an object and a result. */
enum { GMT_PJRT_SIZE = 0, GMT_PJRT_OBJECT = 2, GMT_PJRT_RESULT = 3, GMT_PJRT_WORDS = 64 };

/* Returns an error or NULL. */
typedef void *gmt_pjrt_fn(uint64_t *arguments);

/* Makes this the plugin that the rest call, and returns a copy of its table to be patched. NULL
 * for a version that we do not know. */
gmt_pjrt_fn **gmt_pjrt_adopt(const uint64_t *table);

void *gmt_pjrt_forward(enum gmt_pjrt_slot slot, uint64_t *arguments);

/* Calls a function on one object. The answer, from GMT_PJRT_RESULT on, is zero if it fails. */
bool gmt_pjrt_call(enum gmt_pjrt_slot slot, uint64_t object, uint64_t words[GMT_PJRT_WORDS]);

/* Whether the plugin is new enough to have this function. */
bool gmt_pjrt_has(enum gmt_pjrt_slot slot);

/* The first word of the answer. */
uint64_t gmt_pjrt_ask(enum gmt_pjrt_slot slot, uint64_t object);

/* If this error says that GPU memory ran out, how much was asked for. Otherwise 0. */
uint64_t gmt_pjrt_failed_bytes(void *error);

/* The same for the error that an array holds in place of a value. It does not wait, but it may
 * cost the plugin a stream, so it is not for every array. */
uint64_t gmt_pjrt_buffer_failed_bytes(uint64_t buffer);
