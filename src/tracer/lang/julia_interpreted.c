/* Another thread may be collecting meanwhile. That is safe, since the frames keep alive all that is
 * read here, objects do not move, and nothing that is called allocates or throws. */
#include "tracer/lang/julia_interpreted.h"

#include "tracer/core/hot.h"
#include "tracer/loader/dlsym.h"

#define AT(field) offsetof(struct api, field)

enum { INTERPRETER_ROOTS = 2, TYPE_TAG_BITS = 15, SYMBOL_NAME = 24, MAX_EXPANSIONS = 16 };
enum { FIRST_WITH_MEMORY = 11, FIRST_WITH_DEBUG_INFO = 12 };

struct roots {
	size_t count_and_flags;
	const struct roots *previous;
};

/* What Julia's own backtraces keep of such a frame. */
struct captured {
	uintptr_t marker;
	uintptr_t description;
	const void *code;
	const void *module;
};
enum { STATEMENT_SHIFT = 10 };

/* Up to 1.11: Core.LineInfoNode. */
struct line_node {
	const void *module;
	const void *method;
	const void *file;
	int32_t line;
	int32_t inlined_at;
};

/* From 1.12: Core.DebugInfo, and one of its entries. */
struct debug_info {
	const void *owner;
	const struct debug_info *lines;
	const struct {
		size_t count;
		const struct debug_info *items[];
	} * expansions;
	const void *entries;
};
struct entry {
	int32_t line;
	int32_t expansion;
	int32_t statement;
};

static struct api {
	size_t (*capture)(struct captured *frame, const void *state_end, size_t room);
	const void *(*find_symbol)(const char *name);
	int (*field_index)(const void *type, const void *name, int throws);
	const void *(*field)(const void *object, size_t index);
	const void *const *nothing;
	const void *const *code_type;
	const void *const *instance_type;
	const void *const *compiled_type;
	const void *const *method_type;

	struct entry (*entry)(const void *entries, size_t statement);
	const char *(*file_of)(const struct debug_info *info);
} api;

static const struct gmt_import imports[] = {
	{ "ijl_capture_interp_frame", AT(capture) },
	{ "ijl_symbol_lookup", AT(find_symbol) },
	{ "ijl_field_index", AT(field_index) },
	{ "ijl_get_nth_field_noalloc", AT(field) },
	{ "jl_nothing", AT(nothing) },
	{ "jl_code_info_type", AT(code_type) },
	{ "jl_method_instance_type", AT(instance_type) },
	{ "jl_code_instance_type", AT(compiled_type) },
	{ "jl_method_type", AT(method_type) },
};
static const struct gmt_import debug_info_imports[] = {
	{ "jl_uncompress1_codeloc", AT(entry) },
	{ "jl_debuginfo_file", AT(file_of) },
};

/* Fields move between versions, but their types can be asked where they are. */
enum field_id {
	CODELOCS,
	LINETABLE,
	DEBUGINFO,
	UNINFERRED,
	METHOD,
	INFERRED,
	INSTANCE,
	NAME,
	SOURCE_INFO
};
static struct field {
	const void *const **type;
	const char *name;
	int index;
} fields[] = {
	[CODELOCS] = { &api.code_type, "codelocs", -1 },
	[LINETABLE] = { &api.code_type, "linetable", -1 },
	[DEBUGINFO] = { &api.code_type, "debuginfo", -1 },
	[UNINFERRED] = { &api.instance_type, "uninferred", -1 },
	[METHOD] = { &api.instance_type, "def", -1 },
	[INFERRED] = { &api.compiled_type, "inferred", -1 },
	[INSTANCE] = { &api.compiled_type, "def", -1 },
	[NAME] = { &api.method_type, "name", -1 },
	[SOURCE_INFO] = { &api.method_type, "debuginfo", -1 },
};

static int minor_version;

/* NULL unless the object is of the field's type and the field is set. */
static const void *field_of(const void *object, enum field_id id)
{
	const struct field *field = &fields[id];
	if (!object || field->index < 0 ||
	    (((const uintptr_t *)object)[-1] & ~(uintptr_t)TYPE_TAG_BITS) !=
		    (uintptr_t) * *field->type)
		return NULL;
	const void *value = api.field(object, (size_t)field->index);
	return value == *api.nothing ? NULL : value;
}

static const char *name_of(const void *symbol)
{
	return (const char *)symbol + SYMBOL_NAME;
}

static const void *items_of(const void *vector, size_t *count)
{
	*count = vector ? ((const size_t *)vector)[minor_version < FIRST_WITH_MEMORY ? 1 : 2] : 0;
	return vector ? *(const void *const *)vector : NULL;
}

/* A statement's lines, from the one as written to the innermost macro's. */
struct expansions {
	size_t count;
	struct gmt_julia_line items[MAX_EXPANSIONS];
};

static void add_line(struct expansions *found, const char *file, int32_t line)
{
	if (found->count < MAX_EXPANSIONS && line > 0)
		found->items[found->count++] =
			(struct gmt_julia_line){ .file = file, .line = (uint32_t)line };
}

static void follow_node(struct expansions *found, const void *table, int32_t number, size_t depth)
{
	size_t count;
	const struct line_node *const *nodes = items_of(table, &count);
	if (number <= 0 || (size_t)number > count || depth == MAX_EXPANSIONS)
		return;
	const struct line_node *node = nodes[number - 1];
	follow_node(found, table, node->inlined_at, depth + 1);
	add_line(found, name_of(node->file), node->line);
}

static void follow_info(struct expansions *found, const struct debug_info *info, int32_t statement,
			size_t depth)
{
	if (statement < 0 || depth == MAX_EXPANSIONS)
		return;
	struct entry entry = api.entry(info->entries, (size_t)statement);
	if (info->lines == *api.nothing || !statement)
		add_line(found, api.file_of(info), entry.line);
	else
		follow_info(found, info->lines, entry.line, depth + 1);
	if (entry.expansion > 0 && (size_t)entry.expansion <= info->expansions->count)
		follow_info(found, info->expansions->items[entry.expansion - 1], entry.statement,
			    depth + 1);
}

/* Returns the function's name. */
static const char *locate(const struct captured *frame, struct expansions *found)
{
	const void *instance = field_of(frame->code, INSTANCE);
	const void *method = field_of(instance ? instance : frame->code, METHOD);
	const void *name = field_of(method, NAME);
	const void *code = field_of(frame->code, instance ? INFERRED : UNINFERRED);
	if (!code)
		code = frame->code;

	size_t count;
	size_t statement = frame->description >> STATEMENT_SHIFT;
	const int32_t *numbers = items_of(field_of(code, CODELOCS), &count);
	const struct debug_info *info = field_of(code, DEBUGINFO);
	if (!info)
		info = field_of(method, SOURCE_INFO);
	found->count = 0;
	if (minor_version < FIRST_WITH_DEBUG_INFO && statement < count)
		follow_node(found, field_of(code, LINETABLE), numbers[statement], 0);
	else if (minor_version >= FIRST_WITH_DEBUG_INFO && info)
		follow_info(found, info, (int32_t)statement + 1, 0);
	return name ? name_of(name) : "top-level scope";
}

static const uintptr_t *state_end_of(const struct roots *roots)
{
	return (const uintptr_t *)roots - 1;
}

/* The word before the roots is set once the interpreter's state, before that, is whole. */
static bool is_interpreters(const struct roots *roots)
{
	return roots->count_and_flags & INTERPRETER_ROOTS && *state_end_of(roots);
}

static bool capture(const struct roots *roots, struct captured *frame)
{
	return api.capture(frame, state_end_of(roots), sizeof(*frame) / sizeof(uintptr_t));
}

bool gmt_julia_interpreted_find(const void *innermost, struct gmt_julia_places *places)
{
	places->count = 0;
	for (const struct roots *roots = innermost; roots; roots = roots->previous) {
		if (!is_interpreters(roots))
			continue;
		if (places->count == GMT_JULIA_MAX_PLACES)
			return false;
		places->items[places->count++] = roots;
	}
	return true;
}

GMT_HOT uint64_t gmt_julia_interpreted_glance(const struct gmt_julia_places *places, uint64_t seed)
{
	uint64_t hash = gmt_hash_word(0, seed);
	struct captured frame;
	for (size_t i = 0; i < places->count; i++)
		if (capture(places->items[i], &frame))
			hash = gmt_hash_word(gmt_hash_word(hash, (uintptr_t)frame.code),
					     frame.description);
	return hash;
}

size_t gmt_julia_interpreted_read(const void *innermost, struct gmt_julia_line *lines, size_t max)
{
	size_t count = 0;
	for (const struct roots *roots = innermost; roots && count < max; roots = roots->previous) {
		struct captured frame;
		if (!is_interpreters(roots) || !capture(roots, &frame))
			continue;
		struct expansions found;
		const char *function = locate(&frame, &found);
		while (found.count && count < max) {
			lines[count] = found.items[--found.count];
			lines[count].stack_address = (uintptr_t)roots;
			lines[count++].function = found.count ? "macro expansion" : function;
		}
	}
	return count;
}

bool gmt_julia_interpreted_init(void *library, int minor)
{
	minor_version = minor;
	if (gmt_dl_import(library, imports, GMT_LENGTH(imports), &api) != 0 ||
	    (minor >= FIRST_WITH_DEBUG_INFO &&
	     gmt_dl_import(library, debug_info_imports, GMT_LENGTH(debug_info_imports), &api)))
		return false;
	for (struct field *field = fields; field < fields + GMT_LENGTH(fields); field++) {
		const void *name = api.find_symbol(field->name);
		field->index = name ? api.field_index(**field->type, name, 0) : -1;
	}
	return true;
}
