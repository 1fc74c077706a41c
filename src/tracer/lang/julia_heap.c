#include "tracer/lang/julia_heap.h"

#include <stdatomic.h>

#include "base/map.h"
#include "tracer/core/hot.h"
#include "tracer/lang/julia_paths.h"
#include "tracer/lang/julia_types.h"
#include "tracer/loader/dlsym.h"

enum { TASK_SLOTS = 251, MAX_FRAMES = 1 << 16, MAX_ROOTS = 1 << 16, MAX_ITEMS = 1 << 26 };
enum { MAX_PLAIN_BYTES = 1 << 16, IS_IN_IMAGE = 4, ROOTS_ARE_INDIRECT = 1 };
enum { MODULE_BINDINGS = 2 };

/* The names that a user would give come first. */
enum round {
	ROUND_MAIN,
	ROUND_FINALIZED,
	ROUND_TASKS,
	ROUND_PACKAGES,
	ROUND_QUEUE,
	ROUND_RELEASED,
	ROUNDS
};

/* Most of Julia's own heap is types and compiled code. The only way from there to a program's
 * objects is by a function's methods to their constants, so only those fields are followed. */
static const struct row {
	const char *name;
	bool is_cores;
	enum gmt_julia_kind kind;
	const char *fields[2];
} rows[] = {
	{ "Array", true, .kind = GMT_JULIA_ITEMS },
	{ "GenericMemory", true, .kind = GMT_JULIA_ITEMS },
	{ "SimpleVector", true, .kind = GMT_JULIA_ITEMS },
	{ "Module", true, .kind = GMT_JULIA_MODULE },
	{ "Binding", true, GMT_JULIA_BINDING, { "value", "partitions" } },
	{ "BindingPartition", true, .kind = GMT_JULIA_PARTITION },
	{ "Task", true, .kind = GMT_JULIA_TASK },
	{ "DataType", true, GMT_JULIA_TYPE, { "name" } },
	{ "TypeName", true, GMT_JULIA_STRUCT, { "mt", "module" } },
	{ "MethodTable", true, GMT_JULIA_STRUCT, { "defs" } },
	{ "TypeMapEntry", true, GMT_JULIA_STRUCT, { "next", "func" } },
	{ "Method", true, GMT_JULIA_METHOD, { "roots", "source" } },
	{ "UnionAll", true, .kind = GMT_JULIA_BARREN },
	{ "Union", true, .kind = GMT_JULIA_BARREN },
	{ "TypeVar", true, .kind = GMT_JULIA_BARREN },
	{ "LineNumberNode", true, .kind = GMT_JULIA_BARREN },
	{ "DocStr", false, .kind = GMT_JULIA_BARREN },
	{ "MultiDoc", false, .kind = GMT_JULIA_BARREN },
	{ "Symbol", true, .kind = GMT_JULIA_BARREN },
	{ "String", true, .kind = GMT_JULIA_BARREN },
	{ "Float64", true, .kind = GMT_JULIA_BARREN },
	{ "Complex", false, .kind = GMT_JULIA_BARREN },
	{ "WeakRef", true, .kind = GMT_JULIA_BARREN },
	{ "MethodInstance", true, .kind = GMT_JULIA_BARREN },
	{ "CodeInstance", true, .kind = GMT_JULIA_BARREN },
	{ "DebugInfo", true, .kind = GMT_JULIA_BARREN },
	{ "DataRef", false, .kind = GMT_JULIA_SHARE },
	{ "Managed", false, .kind = GMT_JULIA_OWNER },
	{ "RetiredList", false, .kind = GMT_JULIA_QUEUE },
};

static const uintptr_t *main_module;
static const uintptr_t *base_module;
static _Atomic uintptr_t tasks[TASK_SLOTS];
static _Atomic size_t roots_offset;
static atomic_bool is_exiting;
static atomic_bool lost_stacks;
static _Atomic uintptr_t exit_frame;
static uintptr_t being_freed; /* the owner whose free began the exit snapshot */

bool gmt_julia_heap_init(void *library, int minor)
{
	main_module = gmt_dl_find(library, "jl_main_module");
	base_module = gmt_dl_find(library, "jl_base_module");
	return main_module && base_module && gmt_julia_types_init(library, minor);
}

GMT_HOT void gmt_julia_heap_note_task(const void *task, const void *roots)
{
	_Atomic uintptr_t *slot = &tasks[(uintptr_t)task % TASK_SLOTS];
	if (*slot == (uintptr_t)task)
		return;
	roots_offset = (uintptr_t)roots - (uintptr_t)task;
	*slot = (uintptr_t)task;
}

void gmt_julia_heap_note_exit(bool is_at_end, const void *frame)
{
	if (atomic_exchange(&is_exiting, true))
		return;
	lost_stacks = !is_at_end;
	exit_frame = (uintptr_t)frame;
}

static void apply_row(struct gmt_walk *walk, struct gmt_julia_type *type, const struct row *row)
{
	struct gmt_julia_field field;
	type->kind = (int)row->kind;
	for (size_t i = 0; i < GMT_LENGTH(row->fields) && row->fields[i]; i++)
		if (gmt_julia_find_field(walk, type, row->fields[i], &field))
			type->chosen_offsets[type->chosen_count++] = field.offset;
}

static enum gmt_julia_kind kind_of(struct gmt_walk *walk, struct gmt_julia_type *type)
{
	for (size_t i = 0; type && !type->kind && i < GMT_LENGTH(rows); i++)
		if (rows[i].is_cores == type->is_cores && gmt_same_text(rows[i].name, type->name))
			apply_row(walk, type, &rows[i]);
	if (type && !type->kind)
		type->kind = type->bytes < sizeof(void *) ? GMT_JULIA_BARREN : GMT_JULIA_STRUCT;
	return type ? (enum gmt_julia_kind)type->kind : GMT_JULIA_BARREN;
}

static bool is_freed(struct gmt_walk *walk, const struct gmt_julia_type *type, uintptr_t share)
{
	struct gmt_julia_field field;
	uint8_t flag = 0;
	if (gmt_julia_find_field(walk, type, "freed", &field))
		gmt_walk_read(walk, &flag, share + field.offset, sizeof(flag));
	return flag;
}

static uintptr_t pointer_in(struct gmt_walk *walk, uintptr_t object, const char *name)
{
	struct gmt_julia_field field;
	const struct gmt_julia_type *type = gmt_julia_type_of(walk, object);
	return type && gmt_julia_find_field(walk, type, name, &field) && !field.inline_type
		       ? gmt_walk_word(walk, object + field.offset, 0)
		       : 0;
}

/* The owner of a share's memory, if the last share of it has been freed. Otherwise 0. */
static uintptr_t released_owner(struct gmt_walk *walk, uintptr_t share)
{
	uintptr_t counted = pointer_in(walk, share, "rc");
	uintptr_t count = pointer_in(walk, counted, "count");
	return count && !gmt_walk_word(walk, count, 0) ? pointer_in(walk, counted, "obj") : 0;
}

static void follow(struct gmt_walk *walk, uintptr_t object, uint32_t from, uint64_t edge)
{
	if (!gmt_walk_is_new(walk, object))
		return;
	struct gmt_julia_type *type = gmt_julia_type_of(walk, object);
	enum gmt_julia_kind kind = kind_of(walk, type);
	enum gmt_julia_kind holder =
		from == GMT_NONE ? GMT_JULIA_UNSET : walk->steps.items[from].type;
	enum round round = kind == GMT_JULIA_TASK ? ROUND_TASKS : ROUND_MAIN;
	if (kind == GMT_JULIA_BARREN ||
	    (kind == GMT_JULIA_TYPE && holder != GMT_JULIA_BINDING &&
	     holder != GMT_JULIA_PARTITION) ||
	    (kind == GMT_JULIA_METHOD &&
	     gmt_walk_word(walk, object - sizeof(void *), 0) & IS_IN_IMAGE))
		return;
	/* A module that the program itself defined is as near as Main. */
	if (kind == GMT_JULIA_TYPE || kind == GMT_JULIA_METHOD ||
	    (kind == GMT_JULIA_MODULE &&
	     gmt_walk_word(walk, object - sizeof(void *), 0) & IS_IN_IMAGE &&
	     object != *main_module))
		round = ROUND_PACKAGES;
	if (kind == GMT_JULIA_QUEUE)
		round = ROUND_QUEUE;
	/* The exit finalizers free arrays that are still in use. One that the program freed
	 * looks the same, but its address may be another's by now. */
	if (kind == GMT_JULIA_SHARE && is_freed(walk, type, object)) {
		if (!is_exiting)
			return;
		uintptr_t owner = released_owner(walk, object);
		round = owner && owner != being_freed ? ROUND_RELEASED : ROUND_FINALIZED;
	}
	gmt_walk_add(walk,
		     (struct gmt_step_to){ object, edge, from, (uint8_t)round, (uint8_t)kind });
}

static bool is_gpu_pointer(struct gmt_walk *walk, const struct gmt_julia_type *type,
			   uint64_t offset)
{
	struct gmt_julia_field field;
	for (size_t depth = 0; type && depth < GMT_JULIA_MAX_NESTING; depth++) {
		if (gmt_julia_field_at(walk, type, offset, &field) == GMT_NONE)
			return gmt_same_text(type->name, "CuPtr");
		offset -= field.offset;
		type = gmt_julia_type_at(walk, field.inline_type);
	}
	return false;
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
	for (size_t i = 0; type->pointer_count < words && i < words; i++) {
		uint64_t address = gmt_walk_word(walk, start, i);
		const struct gmt_wanted *wanted = gmt_walk_block_at(walk, address);
		/* Slots that were never set have whatever lay there before, addresses too. */
		if (wanted && wanted->claim < claim &&
		    (!wanted->is_array || is_gpu_pointer(walk, type, i * sizeof(void *))))
			gmt_walk_claim(walk, address, step, edge + i * sizeof(void *), claim);
	}
}

/* A long array with no pointers is taken for numbers, not addresses. */
static void look_at_items(struct gmt_walk *walk, uint32_t step, struct gmt_julia_items items)
{
	struct gmt_julia_type *type = items.inline_type;
	if (type && !type->pointer_count &&
	    (kind_of(walk, type) == GMT_JULIA_BARREN ||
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

typedef void root_visitor(struct gmt_walk *walk, uintptr_t root, uint32_t step);

static void visit_roots(struct gmt_walk *walk, uintptr_t frame, root_visitor *visit, uint32_t step)
{
	for (size_t depth = 0; frame && depth < MAX_FRAMES && !walk->is_over; depth++) {
		uint64_t count_and_flags = gmt_walk_word(walk, frame, 0);
		for (size_t i = 0; i < gmt_min(count_and_flags >> 2, MAX_ROOTS); i++) {
			uintptr_t root = gmt_walk_word(walk, frame, 2 + i);
			if (count_and_flags & ROOTS_ARE_INDIRECT)
				root = gmt_walk_word(walk, root, 0);
			visit(walk, root, step);
		}
		frame = gmt_walk_word(walk, frame, 1);
	}
}

static void follow_local(struct gmt_walk *walk, uintptr_t root, uint32_t step)
{
	follow(walk, root, step, GMT_JULIA_LOCAL);
}

static void note_if_owner(struct gmt_walk *walk, uintptr_t root, uint32_t step)
{
	(void)step;
	if (!being_freed && gmt_walk_is_new(walk, root) &&
	    kind_of(walk, gmt_julia_type_of(walk, root)) == GMT_JULIA_OWNER)
		being_freed = root;
}

/* It still has its block only if that very owner waits in the queue. */
static void look_at_released(struct gmt_walk *walk, uint32_t step)
{
	uintptr_t owner = released_owner(walk, walk->steps.items[step].object);
	const struct gmt_julia_type *type = gmt_julia_type_of(walk, owner);
	for (size_t i = 0; type && i < gmt_min(type->bytes, MAX_PLAIN_BYTES) / sizeof(void *);
	     i++) {
		const struct gmt_wanted *wanted =
			gmt_walk_block_at(walk, gmt_walk_word(walk, owner, i));
		if (wanted && wanted->step != GMT_NONE &&
		    walk->steps.items[wanted->step].object == owner)
			gmt_walk_claim(walk, wanted->address, step, 0, GMT_CLAIM_CERTAIN);
	}
}

static void look_into(struct gmt_walk *walk, uint32_t step)
{
	struct gmt_step_to at = walk->steps.items[step];
	const struct gmt_julia_type *type = gmt_julia_type_of(walk, at.object);
	if (!type)
		return;
	if (at.round == ROUND_RELEASED)
		look_at_released(walk, step);
	else if (at.type == GMT_JULIA_ITEMS)
		look_at_items(walk, step, gmt_julia_items(walk, type, at.object));
	else if (at.type == GMT_JULIA_MODULE)
		follow(walk, gmt_walk_word(walk, at.object, MODULE_BINDINGS), step, 0);
	else if (!type->chosen_count)
		look_at_struct(walk, step, type, at.object, 0);
	/* At exit the finalizers' own list is on a stack, and has all the garbage. */
	if (at.type == GMT_JULIA_TASK && !is_exiting)
		visit_roots(walk, gmt_walk_word(walk, at.object + roots_offset, 0), follow_local,
			    step);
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
	visit_roots(walk, exit_frame, note_if_owner, GMT_NONE);
	follow(walk, *main_module, GMT_NONE, 0);
	follow(walk, *base_module, GMT_NONE, 0);
	for (size_t i = 0; i < TASK_SLOTS && !is_exiting; i++)
		if (tasks[i] && kind_of(walk, gmt_julia_type_of(walk, tasks[i])) == GMT_JULIA_TASK)
			follow(walk, tasks[i], GMT_NONE, 0);
}

const struct gmt_walker gmt_julia_walker = { add_roots, look_into, gmt_julia_describe, ROUNDS };
