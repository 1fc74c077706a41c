/* Small helpers that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GMT_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define GMT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* A counted array. GMT_EACH walks one, with `item` pointing at each element. */
#define GMT_LIST(type) \
	struct { \
		type *items; \
		size_t count; \
	}
#define GMT_EACH(item, list) \
	for (__auto_type item = (list).items; (list).count && item < (list).items + (list).count; \
	     item++)

/* Like qsort, which calls the traced program's malloc and need not be stable. */
void gmt_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
#define GMT_SORT(list, compare) \
	gmt_sort((list).items, (list).count, sizeof(__typeof__(*(list).items)), compare)

#define GMT_KIB (UINT64_C(1) << 10)
#define GMT_MIB (UINT64_C(1) << 20)
#define GMT_GIB (UINT64_C(1) << 30)

/* An index that refers to nothing. */
#define GMT_NONE UINT32_MAX

static inline uint64_t gmt_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t gmt_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* a - b, or 0 if b is larger. */
static inline uint64_t gmt_excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* For sorting: smallest first. */
static inline int gmt_order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static inline uint64_t gmt_hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
	return hash ^ (hash >> 29);
}

static inline uint64_t gmt_hash_text(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = gmt_hash_word(hash, (unsigned char)*text);
	return gmt_hash_word(hash, 0x100);
}

static inline bool gmt_starts_with(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool gmt_ends_with(const char *text, const char *suffix)
{
	size_t length = text ? strlen(text) : 0;
	return text && length >= strlen(suffix) &&
	       strcmp(text + length - strlen(suffix), suffix) == 0;
}

static inline bool gmt_contains(const char *text, const char *part)
{
	return text && strstr(text, part);
}

/* Equal, where NULL equals only NULL. */
static inline bool gmt_same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Whether one of the tests above holds for the text and any of the parts. */
#define GMT_ANY_OF(test, text, ...) \
	gmt_any_of(test, text, (const char *const[]){ __VA_ARGS__, NULL })
static inline bool gmt_any_of(bool (*test)(const char *, const char *), const char *text,
			      const char *const *parts)
{
	while (parts && *parts && !test(text, *parts))
		parts++;
	return parts && *parts;
}

static inline const char *gmt_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static inline const char *gmt_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
