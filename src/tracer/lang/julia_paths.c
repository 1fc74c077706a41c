#include "tracer/lang/julia_paths.h"

#include <inttypes.h>
#include <stdio.h>

#include "tracer/lang/julia_types.h"

enum { MODULE_NAME = 0, REFERENCE_MODULE = 0, REFERENCE_NAME = 1 };

/* By GPUArrays' convention, the first parameter is the element type and `dims` the shape. */
static bool read_array(struct gmt_walk *walk, const struct gmt_julia_type *type, uintptr_t object,
		       struct gmt_array *array)
{
	struct gmt_julia_field dims;
	const struct gmt_julia_type *item =
		gmt_julia_type_at(walk, gmt_julia_parameter(walk, type, 0));
	if (!item || !gmt_ends_with(type->name, "Array") ||
	    !gmt_julia_find_field(walk, type, "dims", &dims) || !dims.inline_type ||
	    dims.bytes > sizeof(array->shape))
		return false;
	const struct gmt_julia_type *part =
		gmt_julia_type_at(walk, gmt_julia_parameter(walk, item, 0));
	snprintf(array->dtype, sizeof(array->dtype), part ? "%.14s{%.14s}" : "%.30s%s", item->name,
		 part ? part->name : "");
	array->rank = dims.bytes / sizeof(uint64_t);
	return gmt_walk_read(walk, array->shape, object + dims.offset, dims.bytes);
}

/* Goes down through the structs that lie inline. */
static void put_fields(struct gmt_walk *walk, const struct gmt_julia_type *type, uint64_t offset,
		       struct gmt_array *array)
{
	for (size_t depth = 0; type && depth < GMT_JULIA_MAX_NESTING; depth++) {
		struct gmt_julia_field field;
		uint32_t index = gmt_julia_field_at(walk, type, offset, &field);
		if (index == GMT_NONE)
			return;
		if (gmt_same_text(type->name, "RefValue"))
			gmt_array_put(array, "[]");
		else if (field.name[0])
			gmt_array_put(array, ".%s", field.name);
		else
			gmt_array_put(array, "[%" PRIu32 "]", index + 1);
		offset -= field.offset;
		type = gmt_julia_type_at(walk, field.inline_type);
	}
}

static void put_variable(struct gmt_walk *walk, const struct gmt_julia_type *type,
			 uintptr_t binding, struct gmt_array *array)
{
	struct gmt_julia_field field;
	char module[GMT_JULIA_NAME_BYTES];
	char name[GMT_JULIA_NAME_BYTES];
	if (!gmt_julia_find_field(walk, type, "globalref", &field))
		return;
	uintptr_t reference = gmt_walk_word(walk, binding + field.offset, 0);
	uintptr_t owner = gmt_walk_word(walk, reference, REFERENCE_MODULE);
	gmt_julia_symbol(walk, gmt_walk_word(walk, owner, MODULE_NAME), module);
	gmt_julia_symbol(walk, gmt_walk_word(walk, reference, REFERENCE_NAME), name);
	array->path[0] = '\0';
	gmt_array_put(array, "%s.%s", module, name);
}

static void restart(struct gmt_array *array, const char *text)
{
	array->path[0] = '\0';
	gmt_array_put(array, "%s", text);
}

static void put_edge(struct gmt_walk *walk, const struct gmt_step_to *at,
		     const struct gmt_julia_type *type, uint64_t edge, struct gmt_array *array)
{
	struct gmt_julia_items items = gmt_julia_items(walk, type, at->object);
	if (edge == GMT_JULIA_LOCAL) {
		restart(array, "(a local variable)");
	} else if (at->type == GMT_JULIA_BINDING) {
		put_variable(walk, type, at->object, array);
	} else if (at->type == GMT_JULIA_METHOD) {
		restart(array, "(a method's constants)");
	} else if (items.count) {
		gmt_array_put(array, "[%" PRIu64 "]", edge / items.item_bytes + 1);
		put_fields(walk, items.inline_type, edge % items.item_bytes, array);
	} else if (at->type != GMT_JULIA_PARTITION) {
		if (at->from == GMT_NONE)
			restart(array, "(a task)");
		put_fields(walk, type, edge, array);
	}
}

/* False for a key that would need escapes, or is of another type. */
static bool put_key(struct gmt_walk *walk, const struct gmt_julia_type *type, uintptr_t key,
		    struct gmt_array *array)
{
	static const char word[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
	char text[GMT_JULIA_NAME_BYTES];
	if (!type || !type->is_cores)
		return false;
	if (gmt_same_text(type->name, "Int64")) {
		gmt_array_put(array, "[%" PRId64 "]", (int64_t)gmt_walk_word(walk, key, 0));
	} else if (gmt_same_text(type->name, "Symbol")) {
		gmt_julia_symbol(walk, key, text);
		if (strspn(text, word) != strlen(text) || strlen(text) == sizeof(text) - 1)
			return false;
		gmt_array_put(array, "[:%s]", text);
	} else if (gmt_same_text(type->name, "String")) {
		gmt_walk_text(walk, text, sizeof(text), key + sizeof(size_t));
		if (strcspn(text, "\"\\$\n\r\t") != gmt_walk_word(walk, key, 0))
			return false;
		gmt_array_put(array, "[\"%s\"]", text);
	} else {
		return false;
	}
	return true;
}

static struct gmt_julia_items items_in(struct gmt_walk *walk, uintptr_t object)
{
	const struct gmt_julia_type *type = gmt_julia_type_of(walk, object);
	return type ? gmt_julia_items(walk, type, object) : (struct gmt_julia_items){ 0 };
}

/* A value's slot means nothing to a user. A Dict has its key in the same slot of another table, and
 * an IdDict in the slot before. Returns false if it has put nothing. */
static bool put_entry(struct gmt_walk *walk, const struct gmt_julia_type *type, uintptr_t dict,
		      const struct gmt_step_to *table, uint64_t edge, struct gmt_array *array)
{
	struct gmt_julia_field field;
	bool is_paired = gmt_same_text(type->name, "IdDict");
	if ((!is_paired && !gmt_same_text(type->name, "Dict")) ||
	    !gmt_julia_find_field(walk, type, is_paired ? "ht" : "vals", &field) ||
	    field.offset != table->edge ||
	    (!is_paired && !gmt_julia_find_field(walk, type, "keys", &field)))
		return false;
	struct gmt_julia_items values = items_in(walk, table->object);
	struct gmt_julia_items keys = items_in(walk, gmt_walk_word(walk, dict + field.offset, 0));
	size_t slot = values.count ? edge / values.item_bytes - is_paired : SIZE_MAX;
	if (slot >= keys.count || (is_paired && slot % 2))
		return false;
	uintptr_t key = keys.start + slot * keys.item_bytes;
	if (!keys.inline_type)
		key = gmt_walk_word(walk, key, 0);
	if (!put_key(walk, keys.inline_type ? keys.inline_type : gmt_julia_type_of(walk, key), key,
		     array))
		return false;
	put_fields(walk, values.inline_type, edge % values.item_bytes, array);
	return true;
}

void gmt_julia_describe(struct gmt_walk *walk, const struct gmt_wanted *wanted,
			struct gmt_array *array)
{
	uint32_t chain[GMT_WALK_MAX_CHAIN];
	size_t count = gmt_walk_chain(walk, wanted->step, chain);
	for (size_t i = 0; i < count; i++) {
		if (chain[i] == GMT_NONE || (i + 1 < count && chain[i + 1] == GMT_NONE)) {
			gmt_array_put(array, chain[i] == GMT_NONE ? "..." : "%s", "");
			continue;
		}
		const struct gmt_step_to *at = &walk->steps.items[chain[i]];
		const struct gmt_julia_type *type = gmt_julia_type_of(walk, at->object);
		if (!type || at->type == GMT_JULIA_SHARE ||
		    read_array(walk, type, at->object, array))
			return;
		const struct gmt_step_to *next =
			i + 1 < count ? &walk->steps.items[chain[i + 1]] : NULL;
		bool has_next_edge = next && (i + 2 == count || chain[i + 2] != GMT_NONE);
		if (has_next_edge &&
		    put_entry(walk, type, at->object, next,
			      i + 2 < count ? walk->steps.items[chain[i + 2]].edge : wanted->edge,
			      array))
			i++;
		else
			put_edge(walk, at, type, next ? next->edge : wanted->edge, array);
	}
}
