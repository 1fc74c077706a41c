#include "tracer/lang/r_heap.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "tracer/lang/r_frames.h"
#include "tracer/lang/r_native.h"
#include "tracer/lang/r_paths.h"
#include "tracer/lang/r_words.h"
#include "tracer/loader/dlsym.h"
#include "tracer/loader/elf.h"
#include "tracer/loader/exports.h"

#define AT(field) offsetof(struct api, field)

enum { DOTS = 17, EXPRESSIONS = 20, WEAK_REFERENCE = 23, STACKS = 0x7E, RCPP_LIST = 0x7F };
enum { MAX_ITEMS = 1 << 26, MAX_PAIRS = 1 << 20, MAX_CONTEXTS = 1 << 14 };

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

/* Addresses of R's variables, or 0, which reads as an empty stack. */
static struct {
	uintptr_t protected;
	uintptr_t protected_count;
	uintptr_t operands_top;
} stacks;

static uintptr_t options;
static _Atomic uintptr_t rcpp_variables;
static _Atomic size_t rcpp_variables_bytes;

bool gmt_r_heap_init(void)
{
	if (gmt_dl_import(RTLD_DEFAULT, imports, GMT_LENGTH(imports), &api) != 0 ||
	    !*api.last_value)
		return false;
	/* R makes this symbol as it starts, so the call only looks it up. */
	options = api.symbol(".Options");
	stacks.protected = (uintptr_t)gmt_dl_find(RTLD_DEFAULT, "R_PPStack");
	stacks.protected_count = (uintptr_t)gmt_dl_find(RTLD_DEFAULT, "R_PPStackTop");
	stacks.operands_top = (uintptr_t)gmt_dl_find(RTLD_DEFAULT, "R_BCNodeStackTop");
	return true;
}

void gmt_r_heap_find_rcpp(void)
{
	static atomic_bool has_looked;
	struct gmt_elf rcpp;
	if (atomic_exchange(&has_looked, true) ||
	    !gmt_elf_at(gmt_exports_find(NULL, "_ZN4Rcpp18Rcpp_precious_initEv"), &rcpp))
		return;
	for (size_t i = 0; i < rcpp.segment_count; i++) {
		if (rcpp.segments[i].p_type == PT_LOAD && rcpp.segments[i].p_flags & PF_W) {
			rcpp_variables = rcpp.bias + rcpp.segments[i].p_vaddr;
			rcpp_variables_bytes = rcpp.segments[i].p_memsz;
		}
	}
}

static void follow(struct gmt_walk *walk, uintptr_t object, uint32_t from, uint64_t edge,
		   enum gmt_r_round round)
{
	if (!gmt_walk_is_new(walk, object))
		return;
	uint8_t type = gmt_r_walk_type(walk, object);
	bool is_atomic = type >= GMT_R_LOGICALS && type <= GMT_R_STRINGS;
	if (type == GMT_R_NIL || type == GMT_R_TEXT ||
	    (is_atomic &&
	     gmt_r_walk_type(walk, gmt_walk_word(walk, object, GMT_R_AT_ATTRIBUTES)) == GMT_R_NIL))
		return;
	/* A symbol holds the variable of that name in base. */
	if (type == GMT_R_SYMBOL)
		round = GMT_R_ROUND_PACKAGES;
	gmt_walk_add(walk, (struct gmt_step_to){ object, edge, from, (uint8_t)round, type });
}

/* Bytecode may keep a number in place of the pointer to a variable's or a promise's value. */
static uintptr_t head_of(struct gmt_walk *walk, uintptr_t node)
{
	return gmt_walk_word(walk, node, GMT_R_AT_INFO) >> GMT_R_IMMEDIATE_TYPE_SHIFT
		       ? 0
		       : gmt_walk_word(walk, node, GMT_R_AT_HEAD);
}

static void follow_pairs(struct gmt_walk *walk, uintptr_t pair, uint32_t from, enum gmt_r_edge kind)
{
	for (size_t i = 0; i < MAX_PAIRS && !walk->is_over; i++) {
		uint8_t type = gmt_r_walk_type(walk, pair);
		if (type != GMT_R_PAIR && type != GMT_R_CALL && type != DOTS)
			return;
		/* An optimizer's way to a parameter is shorter than its model's, but says less. */
		uintptr_t tag = gmt_walk_word(walk, pair, GMT_R_AT_TAG);
		char name[GMT_R_NAME_BYTES] = "";
		if (gmt_r_walk_type(walk, head_of(walk, pair)) == GMT_R_LIST)
			gmt_r_walk_name(walk, tag, name);
		follow(walk, head_of(walk, pair), from,
		       GMT_R_EDGE(kind, kind == GMT_R_EDGE_ITEM ? i : tag),
		       gmt_same_text(name, "param_groups") ? GMT_R_ROUND_PACKAGES
							   : GMT_R_ROUND_GLOBAL);
		pair = gmt_walk_word(walk, pair, GMT_R_AT_TAIL);
	}
	walk->has_gaps |= !walk->is_over;
}

static size_t length_of(struct gmt_walk *walk, uintptr_t list)
{
	size_t length = gmt_walk_word(walk, list, GMT_R_AT_LENGTH);
	walk->has_gaps |= length > MAX_ITEMS;
	return gmt_min(length, MAX_ITEMS);
}

static void look_at_environment(struct gmt_walk *walk, uint32_t step, uintptr_t environment)
{
	uintptr_t table = gmt_walk_word(walk, environment, GMT_R_AT_TAG);
	size_t buckets = gmt_r_walk_type(walk, table) == GMT_R_LIST ? length_of(walk, table) : 0;
	follow_pairs(walk, gmt_walk_word(walk, environment, GMT_R_AT_HEAD), step,
		     GMT_R_EDGE_VARIABLE);
	for (size_t i = 0; i < buckets && !walk->is_over; i++)
		follow_pairs(walk, gmt_walk_word(walk, table, GMT_R_AT_ITEMS + i), step,
			     GMT_R_EDGE_VARIABLE);
	follow(walk, gmt_walk_word(walk, environment, GMT_R_AT_TAIL), step, GMT_R_EDGE_SILENT,
	       GMT_R_ROUND_PACKAGES);
}

static void look_at_pointer(struct gmt_walk *walk, uint32_t step, uintptr_t pointer)
{
	/* Every package has these for its functions and its library. */
	char tag[GMT_R_NAME_BYTES];
	gmt_r_walk_name(walk, gmt_walk_word(walk, pointer, GMT_R_AT_TAG), tag);
	if (!gmt_ends_with(tag, "native symbol") && !gmt_starts_with(tag, "DLL"))
		gmt_r_native_enter(walk, step, gmt_walk_word(walk, pointer, GMT_R_AT_HEAD),
				   gmt_r_walk_inherits(walk, pointer, "torch_tensor"));
}

/* Rcpp keeps objects alive as the tags of a list whose pairs each point back at the one before. */
static uintptr_t next_preserved(struct gmt_walk *walk, uintptr_t pair)
{
	uintptr_t next = gmt_r_walk_type(walk, pair) == GMT_R_PAIR
				 ? gmt_walk_word(walk, pair, GMT_R_AT_TAIL)
				 : 0;
	return gmt_walk_word(walk, next, GMT_R_AT_HEAD) == pair ? next : 0;
}

static void look_at_preserved(struct gmt_walk *walk, uint32_t step, uintptr_t pair)
{
	for (size_t i = 0; i < MAX_PAIRS && !walk->is_over && (pair = next_preserved(walk, pair));
	     i++)
		follow(walk, gmt_walk_word(walk, pair, GMT_R_AT_TAG), step, GMT_R_EDGE_SILENT,
		       GMT_R_ROUND_PRESERVED);
}

/* What R's own C code is working on. */
static void look_at_protected(struct gmt_walk *walk, uint32_t step)
{
	int32_t count;
	uintptr_t items = gmt_walk_word(walk, stacks.protected, 0);
	gmt_walk_read(walk, &count, stacks.protected_count, sizeof(count));
	for (int32_t i = 0; i < count && !walk->is_over; i++)
		follow(walk, gmt_walk_word(walk, items, (size_t)i), step, GMT_R_EDGE_SILENT,
		       GMT_R_ROUND_STACKS);
}

/* R does not export the bottom of bytecode's stack, but the outermost context began there. */
static uintptr_t find_first_operand(struct gmt_walk *walk)
{
	uintptr_t context = gmt_r_frames_innermost();
	for (size_t i = 0; i < MAX_CONTEXTS && gmt_walk_word(walk, context, 0); i++)
		context = gmt_walk_word(walk, context, 0);
	return gmt_walk_word(walk, context + gmt_r_context_layout.operands, 0);
}

/* A cell is a tag and a value. Small tags mark numbers, or a count of cells that are not values. */
static void look_at_operands(struct gmt_walk *walk, uint32_t step)
{
	enum { CELL_BYTES = 16, RAW_CELLS = 254, LAST_SMALL_TAG = 255, MAX_CELLS = 1 << 20 };
	uintptr_t first = find_first_operand(walk);
	size_t count = (gmt_walk_word(walk, stacks.operands_top, 0) - first) / CELL_BYTES;
	for (size_t i = 0; i < count && count <= MAX_CELLS && !walk->is_over; i++) {
		uint32_t tag = (uint32_t)gmt_walk_word(walk, first + i * CELL_BYTES, 0);
		uintptr_t value = gmt_walk_word(walk, first + i * CELL_BYTES, 1);
		if (tag == RAW_CELLS)
			i += (uint32_t)value;
		else if (!tag || tag > LAST_SMALL_TAG)
			follow(walk, value, step, GMT_R_EDGE_SILENT, GMT_R_ROUND_STACKS);
	}
}

static void follow_parts(struct gmt_walk *walk, uint32_t step, size_t first, size_t last)
{
	for (size_t word = first; word <= last; word++)
		follow(walk, gmt_walk_word(walk, walk->steps.items[step].object, word), step,
		       GMT_R_EDGE_SILENT, GMT_R_ROUND_PACKAGES);
}

static void look_into(struct gmt_walk *walk, uint32_t step)
{
	uintptr_t object = walk->steps.items[step].object;
	uint8_t type = walk->steps.items[step].type;
	if (type >= GMT_R_NATIVE_UNKNOWN) {
		gmt_r_native_look_into(walk, step);
		return;
	}
	if (type == STACKS) {
		look_at_protected(walk, step);
		look_at_operands(walk, step);
		return;
	}
	if (type == RCPP_LIST) {
		look_at_preserved(walk, step, object);
		return;
	}
	follow_pairs(walk, gmt_walk_word(walk, object, GMT_R_AT_ATTRIBUTES), step,
		     GMT_R_EDGE_ATTRIBUTE);
	if (gmt_walk_word(walk, object, GMT_R_AT_INFO) & GMT_R_IS_ALTERNATIVE) {
		follow_parts(walk, step, GMT_R_AT_HEAD, GMT_R_AT_TAIL);
	} else if (type == GMT_R_LIST || type == EXPRESSIONS || type == WEAK_REFERENCE) {
		/* Of a weak reference, only the value. */
		size_t end = type == WEAK_REFERENCE ? 2 : length_of(walk, object);
		for (size_t i = type == WEAK_REFERENCE; i < end && !walk->is_over; i++)
			follow(walk, gmt_walk_word(walk, object, GMT_R_AT_ITEMS + i), step,
			       GMT_R_EDGE(GMT_R_EDGE_ITEM, i), GMT_R_ROUND_GLOBAL);
	} else if (type == GMT_R_ENVIRONMENT) {
		look_at_environment(walk, step, object);
	} else if (type == GMT_R_PAIR || type == GMT_R_CALL || type == DOTS) {
		follow_pairs(walk, object, step, GMT_R_EDGE_ITEM);
	} else if (type == GMT_R_CLOSURE) {
		follow(walk, gmt_walk_word(walk, object, GMT_R_AT_TAG), step, GMT_R_EDGE_CLOSURE,
		       GMT_R_ROUND_GLOBAL);
		follow_parts(walk, step, GMT_R_AT_HEAD, GMT_R_AT_TAIL);
	} else if (type == GMT_R_PROMISE) {
		follow(walk, head_of(walk, object), step, GMT_R_EDGE_SILENT, GMT_R_ROUND_GLOBAL);
		follow(walk, gmt_walk_word(walk, object, GMT_R_AT_TAG), step, GMT_R_EDGE_CLOSURE,
		       GMT_R_ROUND_PACKAGES);
		follow_parts(walk, step, GMT_R_AT_TAIL, GMT_R_AT_TAIL);
	} else if (type == GMT_R_SYMBOL || type == GMT_R_BYTECODE) {
		follow_parts(walk, step, GMT_R_AT_TAIL, GMT_R_AT_TAIL);
	} else if (type == GMT_R_EXTERNAL_POINTER) {
		look_at_pointer(walk, step, object);
		follow_parts(walk, step, GMT_R_AT_TAIL, GMT_R_AT_TAG);
	}
}

/* Nothing that Rcpp exports leads to its list, but one of its variables does. */
static void add_preserved(struct gmt_walk *walk)
{
	uintptr_t start = rcpp_variables & -sizeof(void *);
	for (size_t word = 0; word < rcpp_variables_bytes / sizeof(void *); word++) {
		uintptr_t pair = gmt_walk_word(walk, start, word);
		if (next_preserved(walk, pair))
			gmt_walk_add(walk,
				     (struct gmt_step_to){ pair, 0, GMT_NONE, GMT_R_ROUND_PRESERVED,
							   RCPP_LIST });
	}
}

static void add_roots(struct gmt_walk *walk)
{
	const struct gmt_r_context_layout *layout = &gmt_r_context_layout;
	uintptr_t context = gmt_r_frames_innermost();
	follow(walk, *api.global_environment, GMT_NONE, 0, GMT_R_ROUND_GLOBAL);
	for (size_t i = 0; context && i < MAX_CONTEXTS; i++) {
		follow(walk, gmt_walk_word(walk, context + layout->environment, 0), GMT_NONE, 0,
		       GMT_R_ROUND_CALLS);
		follow(walk, gmt_walk_word(walk, context + layout->arguments, 0), GMT_NONE, 0,
		       GMT_R_ROUND_PACKAGES);
		context = gmt_walk_word(walk, context, 0);
	}
	follow(walk, *api.namespaces, GMT_NONE, 0, GMT_R_ROUND_PACKAGES);
	follow(walk, options, GMT_NONE, 0, GMT_R_ROUND_PACKAGES);
	follow(walk, *api.last_value, GMT_NONE, 0, GMT_R_ROUND_PACKAGES);
	/* One step stands for both stacks until its round, so that what has a name keeps it. */
	gmt_walk_add(walk, (struct gmt_step_to){ (uintptr_t)&stacks, 0, GMT_NONE,
						 GMT_R_ROUND_STACKS, STACKS });
	add_preserved(walk);
}

const struct gmt_walker gmt_r_walker = { add_roots, look_into, gmt_r_path_describe, GMT_R_ROUNDS };
