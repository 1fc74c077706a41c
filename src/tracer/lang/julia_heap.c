#include "tracer/lang/julia_heap.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/map.h"
#include "tracer/lang/julia_types.h"
#include "tracer/loader/dlsym.h"

enum { TASK_SLOTS = 251, MAX_FRAMES = 1 << 16, MAX_ROOTS = 1 << 16, MAX_ITEMS = 1 << 26 };
enum { MAX_PLAIN_BYTES = 1 << 16, MAX_NESTING = 16, IS_IN_IMAGE = 4, ROOTS_ARE_INDIRECT = 1 };
enum { MODULE_NAME = 0, MODULE_BINDINGS = 2, REFERENCE_MODULE = 0, REFERENCE_NAME = 1 };

/* An edge is an offset in bytes into an object's fields or items, or this. */
#define EDGE_LOCAL UINT64_MAX

/* The names that a user would give come first. */
enum round { ROUND_MAIN, ROUND_FINALIZED, ROUND_TASKS, ROUND_PACKAGES, ROUND_QUEUE, ROUNDS };

enum kind {
	KIND_UNSET,
	KIND_STRUCT,
	KIND_BARREN, /* holds nothing of a program's, or does not keep it alive */
	KIND_ITEMS,
	KIND_MODULE,
	KIND_BINDING,
	KIND_PARTITION, /* from 1.12, a constant's value */
	KIND_TASK,
	KIND_TYPE,
	KIND_METHOD,
	KIND_SHARE, /* GPUArrays' DataRef, which goes on pointing at memory that it has freed */
	KIND_QUEUE, /* of what CUDA.jl's finalizers have retired */
};

/* Most of Julia's own heap is types and compiled code. The only way from there to a program's
 * objects is by a function's methods to their constants, so only those fields are followed. */
static const struct row {
	const char *name;
	bool is_cores;
	enum kind kind;
	const char *fields[2];
} rows[] = {
	{ "Array", true, .kind = KIND_ITEMS },
	{ "GenericMemory", true, .kind = KIND_ITEMS },
	{ "SimpleVector", true, .kind = KIND_ITEMS },
	{ "Module", true, .kind = KIND_MODULE },
	{ "Binding", true, KIND_BINDING, { "value", "partitions" } },
	{ "BindingPartition", true, .kind = KIND_PARTITION },
	{ "Task", true, .kind = KIND_TASK },
	{ "DataType", true, KIND_TYPE, { "name" } },
	{ "TypeName", true, KIND_STRUCT, { "mt", "module" } },
	{ "MethodTable", true, KIND_STRUCT, { "defs" } },
	{ "TypeMapEntry", true, KIND_STRUCT, { "next", "func" } },
	{ "Method", true, KIND_METHOD, { "roots", "source" } },
	{ "UnionAll", true, .kind = KIND_BARREN },
	{ "Union", true, .kind = KIND_BARREN },
	{ "TypeVar", true, .kind = KIND_BARREN },
	{ "LineNumberNode", true, .kind = KIND_BARREN },
	{ "DocStr", false, .kind = KIND_BARREN },
	{ "MultiDoc", false, .kind = KIND_BARREN },
	{ "Symbol", true, .kind = KIND_BARREN },
	{ "String", true, .kind = KIND_BARREN },
	{ "Float64", true, .kind = KIND_BARREN },
	{ "Complex", false, .kind = KIND_BARREN },
	{ "WeakRef", true, .kind = KIND_BARREN },
	{ "MethodInstance", true, .kind = KIND_BARREN },
	{ "CodeInstance", true, .kind = KIND_BARREN },
	{ "DebugInfo", true, .kind = KIND_BARREN },
	{ "DataRef", false, .kind = KIND_SHARE },
	{ "RetiredList", false, .kind = KIND_QUEUE },
};

static const uintptr_t *main_module;
static const uintptr_t *base_module;
static _Atomic uintptr_t tasks[TASK_SLOTS];
static _Atomic size_t roots_offset;
static atomic_bool is_exiting;
static atomic_bool lost_stacks;

bool gmt_julia_heap_init(void *library, int minor)
{
	main_module = gmt_dl_find(library, "jl_main_module");
	base_module = gmt_dl_find(library, "jl_base_module");
	return main_module && base_module && gmt_julia_types_init(library, minor);
}

void gmt_julia_heap_note_task(const void *task, const void *roots)
{
	_Atomic uintptr_t *slot = &tasks[(uintptr_t)task % TASK_SLOTS];
	if (*slot == (uintptr_t)task)
		return;
	roots_offset = (uintptr_t)roots - (uintptr_t)task;
	*slot = (uintptr_t)task;
}

void gmt_julia_heap_note_exit(bool is_at_end)
{
	if (!atomic_exchange(&is_exiting, true))
		lost_stacks = !is_at_end;
}

static void apply_row(struct gmt_walk *walk, struct gmt_julia_type *type, const struct row *row)
{
	struct gmt_julia_field field;
	type->kind = (int)row->kind;
	for (size_t i = 0; i < GMT_LENGTH(row->fields) && row->fields[i]; i++)
		if (gmt_julia_find_field(walk, type, row->fields[i], &field))
			type->chosen_offsets[type->chosen_count++] = field.offset;
}

static enum kind kind_of(struct gmt_walk *walk, struct gmt_julia_type *type)
{
	for (size_t i = 0; type && !type->kind && i < GMT_LENGTH(rows); i++)
		if (rows[i].is_cores == type->is_cores && gmt_same_text(rows[i].name, type->name))
			apply_row(walk, type, &rows[i]);
	if (type && !type->kind)
		type->kind = type->bytes < sizeof(void *) ? KIND_BARREN : KIND_STRUCT;
	return type ? (enum kind)type->kind : KIND_BARREN;
}

static bool is_freed(struct gmt_walk *walk, const struct gmt_julia_type *type, uintptr_t share)
{
	struct gmt_julia_field field;
	uint8_t flag = 0;
	if (gmt_julia_find_field(walk, type, "freed", &field))
		gmt_walk_read(walk, &flag, share + field.offset, sizeof(flag));
	return flag;
}

static void follow(struct gmt_walk *walk, uintptr_t object, uint32_t from, uint64_t edge)
{
	if (!gmt_walk_is_new(walk, object))
		return;
	struct gmt_julia_type *type = gmt_julia_type_of(walk, object);
	enum kind kind = kind_of(walk, type);
	enum kind holder = from == GMT_NONE ? KIND_UNSET : walk->steps.items[from].type;
	enum round round = kind == KIND_TASK ? ROUND_TASKS : ROUND_MAIN;
	if (kind == KIND_BARREN ||
	    (kind == KIND_TYPE && holder != KIND_BINDING && holder != KIND_PARTITION) ||
	    (kind == KIND_METHOD && gmt_walk_word(walk, object - sizeof(void *), 0) & IS_IN_IMAGE))
		return;
	/* A module that the program itself defined is as near as Main. */
	if (kind == KIND_TYPE || kind == KIND_METHOD ||
	    (kind == KIND_MODULE && gmt_walk_word(walk, object - sizeof(void *), 0) & IS_IN_IMAGE &&
	     object != *main_module))
		round = ROUND_PACKAGES;
	if (kind == KIND_QUEUE)
		round = ROUND_QUEUE;
	/* The exit finalizers free arrays that are still in use. */
	if (kind == KIND_SHARE && is_freed(walk, type, object)) {
		if (!is_exiting)
			return;
		round = ROUND_FINALIZED;
	}
	gmt_walk_add(walk,
		     (struct gmt_step_to){ object, edge, from, (uint8_t)round, (uint8_t)kind });
}

static void look_at_struct(struct gmt_walk *walk, uint32_t step, const struct gmt_julia_type *type,
			   uintptr_t start, uint64_t edge)
{
	enum gmt_claim claim =
		walk->steps.items[step].round == ROUND_QUEUE ? GMT_CLAIM_QUEUED : GMT_CLAIM_CERTAIN;
	for (uint32_t i = 0; i < type->pointer_count; i++) {
		uint32_t offset = gmt_julia_pointer_offset(walk, type, i);
		follow(walk, gmt_walk_word(walk, start + offset, 0), step, edge + offset);
	}
	size_t words = gmt_min(type->bytes, MAX_PLAIN_BYTES) / sizeof(void *);
	for (size_t i = 0; type->pointer_count < words && i < words; i++)
		gmt_walk_claim(walk, gmt_walk_word(walk, start, i), step, edge + i * sizeof(void *),
			       claim);
}

/* A long array with no pointers is taken for numbers, not addresses. */
static void look_at_items(struct gmt_walk *walk, uint32_t step, struct gmt_julia_items items)
{
	struct gmt_julia_type *type = items.inline_type;
	if (type && !type->pointer_count &&
	    (kind_of(walk, type) == KIND_BARREN ||
	     items.count > MAX_PLAIN_BYTES / items.item_bytes))
		return;
	walk->has_gaps |= items.count > MAX_ITEMS;
	for (size_t i = 0; i < gmt_min(items.count, MAX_ITEMS) && !walk->is_over; i++) {
		size_t offset = i * items.item_bytes;
		if (type)
			look_at_struct(walk, step, type, items.start + offset, offset);
		else
			follow(walk, gmt_walk_word(walk, items.start, i), step, offset);
	}
}

/* At exit the finalizers' own list is on a stack, and has all the garbage. */
static void look_at_stack(struct gmt_walk *walk, uint32_t step, uintptr_t task)
{
	uintptr_t frame = is_exiting ? 0 : gmt_walk_word(walk, task + roots_offset, 0);
	for (size_t depth = 0; frame && depth < MAX_FRAMES && !walk->is_over; depth++) {
		uint64_t count_and_flags = gmt_walk_word(walk, frame, 0);
		for (size_t i = 0; i < gmt_min(count_and_flags >> 2, MAX_ROOTS); i++) {
			uintptr_t root = gmt_walk_word(walk, frame, 2 + i);
			if (count_and_flags & ROOTS_ARE_INDIRECT)
				root = gmt_walk_word(walk, root, 0);
			follow(walk, root, step, EDGE_LOCAL);
		}
		frame = gmt_walk_word(walk, frame, 1);
	}
}

static void look_into(struct gmt_walk *walk, uint32_t step)
{
	struct gmt_step_to at = walk->steps.items[step];
	const struct gmt_julia_type *type = gmt_julia_type_of(walk, at.object);
	if (!type)
		return;
	if (at.type == KIND_ITEMS)
		look_at_items(walk, step, gmt_julia_items(walk, type, at.object));
	else if (at.type == KIND_MODULE)
		follow(walk, gmt_walk_word(walk, at.object, MODULE_BINDINGS), step, 0);
	else if (!type->chosen_count)
		look_at_struct(walk, step, type, at.object, 0);
	if (at.type == KIND_TASK)
		look_at_stack(walk, step, at.object);
	for (uint32_t i = 0; i < type->chosen_count; i++)
		follow(walk, gmt_walk_word(walk, at.object + type->chosen_offsets[i], 0), step,
		       type->chosen_offsets[i]);
}

static void add_roots(struct gmt_walk *walk)
{
	walk->reader = gmt_arena_alloc(walk->arena, 1, sizeof(struct gmt_map));
	walk->lacks_roots = lost_stacks || !roots_offset;
	if (!walk->reader)
		return;
	follow(walk, *main_module, GMT_NONE, 0);
	follow(walk, *base_module, GMT_NONE, 0);
	for (size_t i = 0; i < TASK_SLOTS && !is_exiting; i++)
		if (tasks[i] && kind_of(walk, gmt_julia_type_of(walk, tasks[i])) == KIND_TASK)
			follow(walk, tasks[i], GMT_NONE, 0);
}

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
	for (size_t depth = 0; type && depth < MAX_NESTING; depth++) {
		struct gmt_julia_field field = { 0 };
		uint32_t index = 0;
		while (index < type->field_count && offset - field.offset >= field.bytes)
			field = gmt_julia_field(walk, type, index++);
		if (offset - field.offset >= field.bytes)
			return;
		if (gmt_same_text(type->name, "RefValue"))
			gmt_array_put(array, "[]");
		else if (field.name[0])
			gmt_array_put(array, ".%s", field.name);
		else
			gmt_array_put(array, "[%" PRIu32 "]", index);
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
	if (edge == EDGE_LOCAL) {
		restart(array, "(a local variable)");
	} else if (at->type == KIND_BINDING) {
		put_variable(walk, type, at->object, array);
	} else if (at->type == KIND_METHOD) {
		restart(array, "(a method's constants)");
	} else if (items.count) {
		gmt_array_put(array, "[%" PRIu64 "]", edge / items.item_bytes + 1);
		put_fields(walk, items.inline_type, edge % items.item_bytes, array);
	} else if (at->type != KIND_PARTITION) {
		if (at->from == GMT_NONE)
			restart(array, "(a task)");
		put_fields(walk, type, edge, array);
	}
}

static void describe(struct gmt_walk *walk, const struct gmt_wanted *wanted,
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
		if (!type || read_array(walk, type, at->object, array))
			return;
		put_edge(walk, at, type,
			 i + 1 < count ? walk->steps.items[chain[i + 1]].edge : wanted->edge,
			 array);
	}
}

const struct gmt_walker gmt_julia_walker = { add_roots, look_into, describe, ROUNDS };
