/* Reads R's objects by their layout, which has not changed since R 3.5. R's own accessors would
 * raise an R error, by longjmp, on anything unexpected. These give NULL or 0 for it instead. */
#pragma once

#include "base/util.h"

enum gmt_r_type {
	GMT_R_NIL = 0,
	GMT_R_SYMBOL = 1,
	GMT_R_PAIR = 2,
	GMT_R_CLOSURE = 3,
	GMT_R_ENVIRONMENT = 4,
	GMT_R_PROMISE = 5,
	GMT_R_CALL = 6,
	GMT_R_TEXT = 9,
	GMT_R_LOGICALS = 10,
	GMT_R_INTEGERS = 13,
	GMT_R_REALS = 14,
	GMT_R_STRINGS = 16,
	GMT_R_LIST = 19,
	GMT_R_BYTECODE = 21,
	GMT_R_EXTERNAL_POINTER = 22,
};

/* In an object's first word. */
enum { GMT_R_TYPE_MASK = 0x1F, GMT_R_IS_ALTERNATIVE = 0x80, GMT_R_IMMEDIATE_TYPE_SHIFT = 48 };

/* Zeroed for R's own thread. */
struct gmt_r_reader {
	bool is_guarded; /* R may be running, so each address is tested first */
	/* A stack touches many pages, and each test is a system call. */
	uintptr_t readable_pages[256];
};

bool gmt_r_copy(struct gmt_r_reader *reader, void *to, const void *from, size_t bytes);

enum gmt_r_type gmt_r_type(struct gmt_r_reader *reader, const void *object);

/* Most kinds of object are three pointers. */
enum gmt_r_part {
	GMT_R_HEAD = 0, /* a symbol's name, an environment's variables, bytecode's instructions */
	GMT_R_TAIL = 1, /* an environment's parent, bytecode's constants */
	GMT_R_TAG = 2,	/* an environment's hash table, a closure's environment */
};
const void *gmt_r_part(struct gmt_r_reader *reader, const void *object, enum gmt_r_type type,
		       enum gmt_r_part part);

/* A vector's elements, if it is of this type and has them in memory. */
const void *gmt_r_items(struct gmt_r_reader *reader, const void *object, enum gmt_r_type type,
			size_t *count);
const void *gmt_r_element(struct gmt_r_reader *reader, const void *vector, enum gmt_r_type type,
			  size_t index);
int32_t gmt_r_integer(struct gmt_r_reader *reader, const void *vector, size_t index);

/* Of a symbol, a string or the first of some. Not terminated, and empty for anything else. */
struct gmt_r_text {
	const char *bytes;
	size_t length;
};
struct gmt_r_text gmt_r_text(struct gmt_r_reader *reader, const void *object);
bool gmt_r_is_named(struct gmt_r_reader *reader, const void *object, const char *name);

const void *gmt_r_attribute(struct gmt_r_reader *reader, const void *object, const char *name);

/* Of the environment itself, not its parents. A promise is not forced. */
const void *gmt_r_variable(struct gmt_r_reader *reader, const void *environment, const char *name);
bool gmt_r_is_true(struct gmt_r_reader *reader, const void *environment, const char *name);
