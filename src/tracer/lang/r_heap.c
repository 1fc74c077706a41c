#include "tracer/lang/r_heap.h"

#include <dlfcn.h>
#include <inttypes.h>

#include "tracer/lang/r_frames.h"
#include "tracer/lang/r_objects.h"
#include "tracer/lang/r_tensors.h"
#include "tracer/loader/dlsym.h"

#define AT(field) offsetof(struct api, field)

/* Words of an object. */
enum { INFO, ATTRIBUTES, FIRST_PART = 4, LENGTH = 4, ITEMS = 6 };
enum {
	HEAD = FIRST_PART + GMT_R_HEAD,
	TAIL = FIRST_PART + GMT_R_TAIL,
	TAG = FIRST_PART + GMT_R_TAG
};
enum { TYPE_MASK = 0x1F, IS_ALTERNATIVE = 0x80, IMMEDIATE_TYPE_SHIFT = 48 };
enum { DOTS = 17, EXPRESSIONS = 20, EXTERNAL_POINTER = 22, WEAK_REFERENCE = 23, NATIVE = 0xFF };
enum { MAX_ITEMS = 1 << 26, MAX_PAIRS = 1 << 20, MAX_CONTEXTS = 1 << 14, NAME_BYTES = 48 };

/* The names that a user would give come first. */
enum round { ROUND_GLOBAL, ROUND_CALLS, ROUND_PACKAGES, ROUND_NATIVE, ROUNDS };

/* An edge is one of these in its low bits, under a symbol or an index. */
enum edge { EDGE_SILENT, EDGE_VARIABLE, EDGE_ITEM, EDGE_ATTRIBUTE, EDGE_CLOSURE, EDGE_BITS = 3 };
#define EDGE(kind, value) ((uint64_t)(value) << EDGE_BITS | (kind))

static struct api {
	const uintptr_t *global_environment;
	const uintptr_t *namespaces;
	const uintptr_t *last_value;
	uintptr_t (*symbol)(const char *name);
} api;

static const struct gmt_import imports[] = {
	{ "R_GlobalEnv", AT(global_environment) },
	{ "R_NamespaceRegistry", AT(namespaces) },
	{ "R_LastvalueSymbol", AT(last_value) },
	{ "Rf_install", AT(symbol) },
};

static uintptr_t options;

bool gmt_r_heap_init(void)
{
	if (gmt_dl_import(RTLD_DEFAULT, imports, GMT_LENGTH(imports), &api) != 0 ||
	    !*api.last_value)
		return false;
	/* R makes this symbol as it starts, so the call only looks it up. */
	options = api.symbol(".Options");
	return true;
}

static uint8_t type_of(struct gmt_walk *walk, uintptr_t object)
{
	return gmt_walk_word(walk, object, INFO) & TYPE_MASK;
}

/* Of a symbol, or of one of R's strings. */
static void read_name(struct gmt_walk *walk, uintptr_t object, char name[NAME_BYTES])
{
	if (type_of(walk, object) == GMT_R_SYMBOL)
		object = gmt_walk_word(walk, object, HEAD);
	name[0] = '\0';
	if (type_of(walk, object) == GMT_R_TEXT)
		gmt_walk_text(walk, name, NAME_BYTES, object + ITEMS * sizeof(void *));
}

/* The text of one element of an attribute. */
static void read_attribute(struct gmt_walk *walk, uintptr_t object, const char *attribute,
			   size_t index, char text[NAME_BYTES])
{
	enum { MAX_ATTRIBUTES = 32 };
	uintptr_t pair = gmt_walk_word(walk, object, ATTRIBUTES);
	for (size_t i = 0; i < MAX_ATTRIBUTES && type_of(walk, pair) == GMT_R_PAIR; i++) {
		uintptr_t value = gmt_walk_word(walk, pair, HEAD);
		read_name(walk, gmt_walk_word(walk, pair, TAG), text);
		if (gmt_same_text(text, attribute) && type_of(walk, value) == GMT_R_STRINGS &&
		    !(gmt_walk_word(walk, value, INFO) & IS_ALTERNATIVE) &&
		    index < gmt_walk_word(walk, value, LENGTH)) {
			read_name(walk, gmt_walk_word(walk, value, ITEMS + index), text);
			return;
		}
		pair = gmt_walk_word(walk, pair, TAIL);
	}
	text[0] = '\0';
}

static void follow(struct gmt_walk *walk, uintptr_t object, uint32_t from, uint64_t edge,
		   enum round round)
{
	if (!gmt_walk_is_new(walk, object))
		return;
	uint8_t type = type_of(walk, object);
	bool is_atomic = type >= GMT_R_LOGICALS && type <= GMT_R_STRINGS;
	if (type == GMT_R_NIL || type == GMT_R_TEXT ||
	    (is_atomic && type_of(walk, gmt_walk_word(walk, object, ATTRIBUTES)) == GMT_R_NIL))
		return;
	/* A symbol holds the variable of that name in base. */
	if (type == GMT_R_SYMBOL)
		round = ROUND_PACKAGES;
	gmt_walk_add(walk, (struct gmt_step_to){ object, edge, from, (uint8_t)round, type });
}

/* Bytecode may keep a number in place of the pointer to a variable's or a promise's value. */
static uintptr_t head_of(struct gmt_walk *walk, uintptr_t node)
{
	return gmt_walk_word(walk, node, INFO) >> IMMEDIATE_TYPE_SHIFT
		       ? 0
		       : gmt_walk_word(walk, node, HEAD);
}

static void follow_pairs(struct gmt_walk *walk, uintptr_t pair, uint32_t from, enum edge kind)
{
	for (size_t i = 0; i < MAX_PAIRS && !walk->is_over; i++) {
		uint8_t type = type_of(walk, pair);
		if (type != GMT_R_PAIR && type != GMT_R_CALL && type != DOTS)
			return;
		follow(walk, head_of(walk, pair), from,
		       kind == EDGE_ITEM ? EDGE(kind, i)
					 : EDGE(kind, gmt_walk_word(walk, pair, TAG)),
		       ROUND_GLOBAL);
		pair = gmt_walk_word(walk, pair, TAIL);
	}
	walk->has_gaps |= !walk->is_over;
}

static size_t length_of(struct gmt_walk *walk, uintptr_t list)
{
	size_t length = gmt_walk_word(walk, list, LENGTH);
	walk->has_gaps |= length > MAX_ITEMS;
	return gmt_min(length, MAX_ITEMS);
}

static void look_at_environment(struct gmt_walk *walk, uint32_t step, uintptr_t environment)
{
	uintptr_t table = gmt_walk_word(walk, environment, TAG);
	size_t buckets = type_of(walk, table) == GMT_R_LIST ? length_of(walk, table) : 0;
	follow_pairs(walk, gmt_walk_word(walk, environment, HEAD), step, EDGE_VARIABLE);
	for (size_t i = 0; i < buckets && !walk->is_over; i++)
		follow_pairs(walk, gmt_walk_word(walk, table, ITEMS + i), step, EDGE_VARIABLE);
	follow(walk, gmt_walk_word(walk, environment, TAIL), step, EDGE_SILENT, ROUND_PACKAGES);
}

static void follow_native(struct gmt_walk *walk, uintptr_t address, uint32_t from)
{
	if (gmt_walk_is_new(walk, address) && gmt_r_chunk_bytes(walk, address))
		gmt_walk_add(walk, (struct gmt_step_to){ address, EDGE_SILENT, from, ROUND_NATIVE,
							 NATIVE });
}

/* Gradients, and what a graph saved, have no object in R. Any word may point towards them. */
static void look_at_native(struct gmt_walk *walk, uint32_t step, uintptr_t address)
{
	uint64_t data = gmt_r_storage_data(walk, address);
	size_t words = data ? 0 : gmt_r_chunk_bytes(walk, address) / sizeof(void *);
	gmt_walk_claim(walk, data, step, 0, GMT_CLAIM_POSSIBLE);
	for (size_t i = 0; i < words && !walk->is_over; i++)
		follow_native(walk, gmt_walk_word(walk, address, i), step);
}

static void look_at_pointer(struct gmt_walk *walk, uint32_t step, uintptr_t pointer)
{
	char class[NAME_BYTES];
	uintptr_t address = gmt_walk_word(walk, pointer, HEAD);
	read_attribute(walk, pointer, "class", 0, class);
	uintptr_t tensor = gmt_r_tensor_find(walk, address);
	if (tensor)
		gmt_walk_claim(walk, gmt_r_tensor_data(walk, tensor), step, tensor,
			       GMT_CLAIM_CERTAIN);
	/* With another layout, or another malloc, what is not found says nothing. */
	if (address && gmt_same_text(class, "torch_tensor") &&
	    !(tensor && gmt_r_chunk_bytes(walk, address) && gmt_r_chunk_bytes(walk, tensor)))
		walk->lacks_roots = true;
	follow_native(walk, address, step);
}

static void follow_parts(struct gmt_walk *walk, uint32_t step, size_t first, size_t last)
{
	for (size_t word = first; word <= last; word++)
		follow(walk, gmt_walk_word(walk, walk->steps.items[step].object, word), step,
		       EDGE_SILENT, ROUND_PACKAGES);
}

static void look_into(struct gmt_walk *walk, uint32_t step)
{
	uintptr_t object = walk->steps.items[step].object;
	uint8_t type = walk->steps.items[step].type;
	if (type == NATIVE) {
		look_at_native(walk, step, object);
		return;
	}
	follow_pairs(walk, gmt_walk_word(walk, object, ATTRIBUTES), step, EDGE_ATTRIBUTE);
	if (gmt_walk_word(walk, object, INFO) & IS_ALTERNATIVE) {
		follow_parts(walk, step, HEAD, TAIL);
	} else if (type == GMT_R_LIST || type == EXPRESSIONS || type == WEAK_REFERENCE) {
		/* Of a weak reference, only the value. */
		size_t end = type == WEAK_REFERENCE ? 2 : length_of(walk, object);
		for (size_t i = type == WEAK_REFERENCE; i < end && !walk->is_over; i++)
			follow(walk, gmt_walk_word(walk, object, ITEMS + i), step,
			       EDGE(EDGE_ITEM, i), ROUND_GLOBAL);
	} else if (type == GMT_R_ENVIRONMENT) {
		look_at_environment(walk, step, object);
	} else if (type == GMT_R_PAIR || type == GMT_R_CALL || type == DOTS) {
		follow_pairs(walk, object, step, EDGE_ITEM);
	} else if (type == GMT_R_CLOSURE) {
		follow(walk, gmt_walk_word(walk, object, TAG), step, EDGE_CLOSURE, ROUND_GLOBAL);
		follow_parts(walk, step, HEAD, TAIL);
	} else if (type == GMT_R_PROMISE) {
		follow(walk, head_of(walk, object), step, EDGE_SILENT, ROUND_GLOBAL);
		follow_parts(walk, step, TAIL, TAG);
	} else if (type == GMT_R_SYMBOL || type == GMT_R_BYTECODE) {
		follow_parts(walk, step, TAIL, TAIL);
	} else if (type == EXTERNAL_POINTER) {
		look_at_pointer(walk, step, object);
		follow_parts(walk, step, TAIL, TAG);
	}
}

static void add_roots(struct gmt_walk *walk)
{
	const struct gmt_r_context_layout *layout = &gmt_r_context_layout;
	uintptr_t context = gmt_r_frames_innermost();
	follow(walk, *api.global_environment, GMT_NONE, 0, ROUND_GLOBAL);
	for (size_t i = 0; context && i < MAX_CONTEXTS; i++) {
		follow(walk, gmt_walk_word(walk, context + layout->environment, 0), GMT_NONE, 0,
		       ROUND_CALLS);
		follow(walk, gmt_walk_word(walk, context + layout->arguments, 0), GMT_NONE, 0,
		       ROUND_PACKAGES);
		context = gmt_walk_word(walk, context, 0);
	}
	follow(walk, *api.namespaces, GMT_NONE, 0, ROUND_PACKAGES);
	follow(walk, options, GMT_NONE, 0, ROUND_PACKAGES);
	follow(walk, *api.last_value, GMT_NONE, 0, ROUND_PACKAGES);
}

static void wrap(struct gmt_array *array, const char *function, const char *argument)
{
	struct gmt_array inner = *array;
	array->path[0] = '\0';
	gmt_array_put(array, argument ? "%s(%s, \"%s\")" : "%s(%s)%s", function, inner.path,
		      argument ? argument : "");
}

static void put_edge(struct gmt_walk *walk, const struct gmt_step_to *at, uint64_t edge,
		     struct gmt_array *array)
{
	char name[NAME_BYTES];
	uint64_t value = edge >> EDGE_BITS;
	enum edge kind = edge & ((1U << EDGE_BITS) - 1);
	if (kind == EDGE_ITEM)
		read_attribute(walk, at->object, "names", value, name);
	else
		read_name(walk, at->type == GMT_R_SYMBOL ? at->object : value, name);

	if (at->type == GMT_R_SYMBOL || (kind == EDGE_VARIABLE && at->from == GMT_NONE)) {
		array->path[0] = '\0';
		gmt_array_put(array, "%s%s", at->round == ROUND_CALLS ? "(a call)$" : "", name);
	} else if (kind == EDGE_ATTRIBUTE) {
		wrap(array, "attr", name);
	} else if (kind == EDGE_CLOSURE) {
		wrap(array, "environment", NULL);
	} else if (kind == EDGE_SILENT) {
		if (at->type == GMT_R_ENVIRONMENT)
			wrap(array, "parent.env", NULL);
	} else if (name[0]) {
		gmt_array_put(array, "$%s", name);
	} else {
		gmt_array_put(array, "[[%" PRIu64 "]]", value + 1);
	}
}

static void describe(struct gmt_walk *walk, const struct gmt_wanted *wanted,
		     struct gmt_array *array)
{
	uint32_t chain[GMT_WALK_MAX_CHAIN];
	uint32_t step = wanted->step;
	while (walk->steps.items[step].type == NATIVE)
		step = walk->steps.items[step].from;
	size_t count = gmt_walk_chain(walk, step, chain);
	gmt_array_put(array, "(a call)");
	if (walk->steps.items[chain[0]].object == *api.global_environment)
		memcpy(array->path, ".GlobalEnv", sizeof(".GlobalEnv"));
	for (size_t i = 0; i + 1 < count; i++) {
		if (chain[i] == GMT_NONE)
			gmt_array_put(array, "...");
		else if (chain[i + 1] != GMT_NONE)
			put_edge(walk, &walk->steps.items[chain[i]],
				 walk->steps.items[chain[i + 1]].edge, array);
	}
	if (wanted->claim == GMT_CLAIM_CERTAIN)
		gmt_r_tensor_describe(walk, wanted->edge, array);
	else
		gmt_array_put(array, ", inside libtorch");
}

const struct gmt_walker gmt_r_walker = { add_roots, look_into, describe, ROUNDS };
