#include "tracer/lang/r_objects.h"

#include "tracer/core/probe.h"

enum { PROBE_BYTES = 4096, MAX_TEXT_BYTES = 1024, MAX_PAIRS = 64 };

struct header {
	uint64_t info;
	const void *attributes;
	const void *neighbours[2];
};

struct node {
	struct header header;
	const void *parts[3];
};

struct vector {
	struct header header;
	size_t length;
	size_t capacity;
	char items[];
};

static bool is_readable(struct gmt_r_reader *reader, const void *start, size_t bytes)
{
	if (!start || !reader->is_guarded)
		return start != NULL;
	uintptr_t last = ((uintptr_t)start + bytes - (bytes != 0)) / PROBE_BYTES;
	for (uintptr_t page = (uintptr_t)start / PROBE_BYTES; page <= last; page++) {
		uintptr_t *known =
			&reader->readable_pages[page % GMT_LENGTH(reader->readable_pages)];
		if (!page ||
		    (*known != page && !gmt_probe_readable((const void *)(page * PROBE_BYTES), 1)))
			return false;
		*known = page;
	}
	return last >= (uintptr_t)start / PROBE_BYTES;
}

bool gmt_r_copy(struct gmt_r_reader *reader, void *to, const void *from, size_t bytes)
{
	return is_readable(reader, from, bytes) && memcpy(to, from, bytes);
}

static const struct header *header_of(struct gmt_r_reader *reader, const void *object)
{
	bool is_aligned = (uintptr_t)object % sizeof(void *) == 0;
	return is_aligned && is_readable(reader, object, sizeof(struct vector)) ? object : NULL;
}

enum gmt_r_type gmt_r_type(struct gmt_r_reader *reader, const void *object)
{
	const struct header *header = header_of(reader, object);
	return header ? (enum gmt_r_type)(header->info & GMT_R_TYPE_MASK) : GMT_R_NIL;
}

static const struct node *node_of(struct gmt_r_reader *reader, const void *object,
				  enum gmt_r_type type)
{
	return gmt_r_type(reader, object) == type &&
			       is_readable(reader, object, sizeof(struct node))
		       ? object
		       : NULL;
}

/* Bytecode may keep a number in place of the pointer to a variable's or a promise's value. */
static enum gmt_r_type immediate_type(const struct node *node)
{
	enum gmt_r_type type = (enum gmt_r_type)(node->header.info & GMT_R_TYPE_MASK);
	return type == GMT_R_PAIR || type == GMT_R_PROMISE
		       ? (enum gmt_r_type)(node->header.info >> GMT_R_IMMEDIATE_TYPE_SHIFT)
		       : GMT_R_NIL;
}

const void *gmt_r_part(struct gmt_r_reader *reader, const void *object, enum gmt_r_type type,
		       enum gmt_r_part part)
{
	const struct node *node = node_of(reader, object, type);
	return node && !(part == GMT_R_HEAD && immediate_type(node)) ? node->parts[part] : NULL;
}

const void *gmt_r_items(struct gmt_r_reader *reader, const void *object, enum gmt_r_type type,
			size_t *count)
{
	const struct vector *vector = object;
	bool is_plain =
		gmt_r_type(reader, object) == type && !(vector->header.info & GMT_R_IS_ALTERNATIVE);
	*count = is_plain ? vector->length : 0;
	return *count ? vector->items : NULL;
}

const void *gmt_r_element(struct gmt_r_reader *reader, const void *vector, enum gmt_r_type type,
			  size_t index)
{
	size_t count;
	const void *element = NULL;
	const void *const *items = gmt_r_items(reader, vector, type, &count);
	if (index < count)
		gmt_r_copy(reader, &element, &items[index], sizeof(element));
	return element;
}

int32_t gmt_r_integer(struct gmt_r_reader *reader, const void *vector, size_t index)
{
	size_t count;
	int32_t value = 0;
	bool is_logical = gmt_r_type(reader, vector) == GMT_R_LOGICALS;
	const int32_t *items =
		gmt_r_items(reader, vector, is_logical ? GMT_R_LOGICALS : GMT_R_INTEGERS, &count);
	if (index < count)
		gmt_r_copy(reader, &value, &items[index], sizeof(value));
	return value;
}

struct gmt_r_text gmt_r_text(struct gmt_r_reader *reader, const void *object)
{
	const void *name = gmt_r_part(reader, object, GMT_R_SYMBOL, GMT_R_HEAD);
	if (!name)
		name = gmt_r_type(reader, object) == GMT_R_TEXT
			       ? object
			       : gmt_r_element(reader, object, GMT_R_STRINGS, 0);
	struct gmt_r_text text;
	text.bytes = gmt_r_items(reader, name, GMT_R_TEXT, &text.length);
	text.length = gmt_min(text.length, MAX_TEXT_BYTES);
	return is_readable(reader, text.bytes, text.length) ? text : (struct gmt_r_text){ "", 0 };
}

bool gmt_r_is_named(struct gmt_r_reader *reader, const void *object, const char *name)
{
	struct gmt_r_text text = gmt_r_text(reader, object);
	return text.length == strlen(name) && memcmp(text.bytes, name, text.length) == 0;
}

static const struct node *find_pair(struct gmt_r_reader *reader, const void *list, const char *name)
{
	const struct node *pair = node_of(reader, list, GMT_R_PAIR);
	for (size_t i = 0; pair && i < MAX_PAIRS; i++) {
		if (gmt_r_is_named(reader, pair->parts[GMT_R_TAG], name))
			return pair;
		pair = node_of(reader, pair->parts[GMT_R_TAIL], GMT_R_PAIR);
	}
	return NULL;
}

const void *gmt_r_attribute(struct gmt_r_reader *reader, const void *object, const char *name)
{
	const struct header *header = header_of(reader, object);
	return gmt_r_part(reader, find_pair(reader, header ? header->attributes : NULL, name),
			  GMT_R_PAIR, GMT_R_HEAD);
}

/* P. J. Weinberger's function, which R's environments use. */
static uint32_t hash_name(const char *name)
{
	uint32_t hash = 0;
	for (; *name; name++) {
		hash = (hash << 4) + (unsigned char)*name;
		uint32_t top = hash & 0xF0000000;
		hash ^= top ^ (top >> 24);
	}
	return hash;
}

/* The pair or promise whose head is the variable's value. */
static const struct node *find_holder(struct gmt_r_reader *reader, const void *environment,
				      const char *name)
{
	size_t count;
	const void *table = gmt_r_part(reader, environment, GMT_R_ENVIRONMENT, GMT_R_TAG);
	const struct node *pair = find_pair(
		reader, gmt_r_part(reader, environment, GMT_R_ENVIRONMENT, GMT_R_HEAD), name);
	uint32_t hash = hash_name(name);
	if (gmt_r_items(reader, table, GMT_R_LIST, &count))
		pair = find_pair(reader, gmt_r_element(reader, table, GMT_R_LIST, hash % count),
				 name);
	const struct node *promise =
		node_of(reader, gmt_r_part(reader, pair, GMT_R_PAIR, GMT_R_HEAD), GMT_R_PROMISE);
	return promise ? promise : pair;
}

const void *gmt_r_variable(struct gmt_r_reader *reader, const void *environment, const char *name)
{
	const struct node *holder = find_holder(reader, environment, name);
	return holder && !immediate_type(holder) ? holder->parts[GMT_R_HEAD] : NULL;
}

bool gmt_r_is_true(struct gmt_r_reader *reader, const void *environment, const char *name)
{
	const struct node *holder = find_holder(reader, environment, name);
	if (holder && immediate_type(holder) == GMT_R_LOGICALS)
		return (uint32_t)(uintptr_t)holder->parts[GMT_R_HEAD] == 1;
	return gmt_r_integer(reader, gmt_r_variable(reader, environment, name), 0) == 1;
}
