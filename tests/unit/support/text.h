/* Text going into and coming out of the code under test. */
#pragma once

#include <criterion/criterion.h>

#include "base/arena.h"
#include "base/out.h"

/* Lasts until the test ends, unless the test finishes it. */
extern struct gmt_arena arena;

/* Output to a file in memory. capture_end() returns all that was written, in `arena`. */
struct gmt_out *capture_start(void);
char *capture_end(void);

/* Up to `max_bytes` of anything but NUL, with many characters that need care. In `arena`. */
char *random_text(size_t max_bytes);

/* A copy with a few bytes changed, removed or repeated, and a NUL after it. In `arena`. */
char *mutate(const char *text, size_t *length);

/* A copy with the first `old` replaced, in `arena`. Fails the test if there is none. */
const char *replace(const char *text, const char *old, const char *new);

#define expect_contains(text, part) \
	cr_expect(gmt_contains(text, part), "'%s' does not contain '%s'", text, part)
