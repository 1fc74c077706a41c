#include "tracer/lang/julia_types.h"

#include "base/map.h"
#include "tracer/loader/dlsym.h"

enum { TAG_BITS = 15, SMALL_TAGS_END = 64 << 4, SYMBOL_NAME = 24, MAX_FIELDS = 1 << 16 };
enum { FIRST_WITH_MEMORY = 11, FIRST_WITH_SINGLETON_NAME = 12 };

/* Words of jl_datatype_t, jl_typename_t and jl_module_t. */
enum { TYPE_NAME = 0, TYPE_PARAMETERS = 2, TYPE_FIELDS = 3, TYPE_LAYOUT = 5 };
enum { NAME_SYMBOL = 0, NAME_MODULE = 1, NAME_FIELDS = 2 };

/* jl_datatype_layout_t, which its fields' descriptions and then its pointers' offsets follow. */
struct layout {
	uint32_t bytes;
	uint32_t field_count;
	uint32_t pointer_count;
	int32_t first_pointer;
	uint16_t alignment;
	uint16_t flags;
};
enum { WIDTH_SHIFT = 1, WIDTH_MASK = 3, FOREIGN = 3, ITEMS_ARE_BOXED = 1 << 3 };

/* Up to 1.10: jl_array_t. */
struct old_array {
	uintptr_t start;
	size_t count;
	uint16_t flags;
	uint16_t item_bytes;
};
enum { HOLDS_POINTERS = 1 << 12 };

static int minor_version;
static const uintptr_t *small_types;
static const uintptr_t *core_module;
static const uintptr_t *type_of_types;

bool gmt_julia_types_init(void *library, int minor)
{
	minor_version = minor;
	small_types = gmt_dl_find(library, "jl_small_typeof");
	core_module = gmt_dl_find(library, "jl_core_module");
	type_of_types = gmt_dl_find(library, "jl_datatype_type");
	return small_types && core_module && type_of_types;
}

static uintptr_t read_tag(struct gmt_walk *walk, uintptr_t object)
{
	uintptr_t tag = gmt_walk_word(walk, object - sizeof(tag), 0) & ~(uintptr_t)TAG_BITS;
	return tag < SMALL_TAGS_END ? small_types[tag / sizeof(tag)] : tag;
}

static uintptr_t element_of(struct gmt_walk *walk, uintptr_t simple_vector, size_t index)
{
	return index < gmt_walk_word(walk, simple_vector, 0)
		       ? gmt_walk_word(walk, simple_vector, index + 1)
		       : 0;
}

void gmt_julia_symbol(struct gmt_walk *walk, uintptr_t symbol, char name[GMT_JULIA_NAME_BYTES])
{
	gmt_walk_text(walk, name, GMT_JULIA_NAME_BYTES, symbol + SYMBOL_NAME);
}

struct gmt_julia_type *gmt_julia_type_at(struct gmt_walk *walk, uintptr_t address)
{
	struct gmt_julia_type *type = gmt_map_get(walk->reader, address);
	if (type || !address || read_tag(walk, address) != *type_of_types ||
	    !(type = gmt_map_record(walk->arena, walk->reader, address, sizeof(*type))))
		return type;
	uintptr_t name = gmt_walk_word(walk, address, TYPE_NAME);
	struct layout layout;
	type->address = address;
	type->is_cores = gmt_walk_word(walk, name, NAME_MODULE) == *core_module;
	gmt_julia_symbol(walk, gmt_walk_word(walk, name, NAME_SYMBOL), type->name);
	type->layout = gmt_walk_word(walk, address, TYPE_LAYOUT);
	gmt_walk_read(walk, &layout, type->layout, sizeof(layout));
	type->flags = layout.flags;
	type->bytes = layout.bytes;
	/* An opaque layout claims pointers and lists none. */
	if ((layout.flags >> WIDTH_SHIFT & WIDTH_MASK) != FOREIGN && layout.field_count) {
		type->field_count = (uint32_t)gmt_min(layout.field_count, MAX_FIELDS);
		type->pointer_count = (uint32_t)gmt_min(layout.pointer_count, MAX_FIELDS);
	}
	return type;
}

struct gmt_julia_type *gmt_julia_type_of(struct gmt_walk *walk, uintptr_t object)
{
	return gmt_julia_type_at(walk, read_tag(walk, object));
}

uintptr_t gmt_julia_parameter(struct gmt_walk *walk, const struct gmt_julia_type *type,
			      size_t index)
{
	return element_of(walk, gmt_walk_word(walk, type->address, TYPE_PARAMETERS), index);
}

/* Two numbers for each field, and then one for each pointer. */
static uint32_t layout_number(struct gmt_walk *walk, const struct gmt_julia_type *type,
			      size_t index)
{
	size_t width = 1U << gmt_min(type->flags >> WIDTH_SHIFT & WIDTH_MASK, 2);
	uint32_t number = 0;
	gmt_walk_read(walk, &number, type->layout + sizeof(struct layout) + index * width, width);
	return number;
}

uint32_t gmt_julia_pointer_offset(struct gmt_walk *walk, const struct gmt_julia_type *type,
				  uint32_t index)
{
	return layout_number(walk, type, 2 * (size_t)type->field_count + index) *
	       (uint32_t)sizeof(void *);
}

struct gmt_julia_field gmt_julia_field(struct gmt_walk *walk, const struct gmt_julia_type *type,
				       uint32_t index)
{
	uint32_t size_and_is_pointer = layout_number(walk, type, 2 * (size_t)index);
	struct gmt_julia_field field = { .offset = layout_number(walk, type, 2 * (size_t)index + 1),
					 .bytes = size_and_is_pointer >> 1 };
	uintptr_t names = gmt_walk_word(walk, gmt_walk_word(walk, type->address, TYPE_NAME),
					NAME_FIELDS + (minor_version >= FIRST_WITH_SINGLETON_NAME));
	uintptr_t symbol = element_of(walk, names, index);
	if (type->is_cores && gmt_same_text(type->name, "NamedTuple"))
		symbol = gmt_walk_word(walk, gmt_julia_parameter(walk, type, 0), index);
	gmt_julia_symbol(walk, symbol, field.name);
	if (!(size_and_is_pointer & 1))
		field.inline_type =
			element_of(walk, gmt_walk_word(walk, type->address, TYPE_FIELDS), index);
	return field;
}

bool gmt_julia_find_field(struct gmt_walk *walk, const struct gmt_julia_type *type,
			  const char *name, struct gmt_julia_field *field)
{
	for (uint32_t i = 0; i < type->field_count; i++) {
		*field = gmt_julia_field(walk, type, i);
		if (gmt_same_text(field->name, name))
			return true;
	}
	return false;
}

uint32_t gmt_julia_field_at(struct gmt_walk *walk, const struct gmt_julia_type *type,
			    uint64_t offset, struct gmt_julia_field *field)
{
	for (uint32_t i = 0; i < type->field_count; i++) {
		*field = gmt_julia_field(walk, type, i);
		if (offset - field->offset < field->bytes)
			return i;
	}
	return GMT_NONE;
}

static struct gmt_julia_items items_of(struct gmt_walk *walk, struct gmt_julia_items items,
				       bool is_boxed, uintptr_t item_type)
{
	items.inline_type = is_boxed ? NULL : gmt_julia_type_at(walk, item_type);
	if (is_boxed)
		items.item_bytes = sizeof(void *);
	else if (!items.inline_type || items.item_bytes < sizeof(void *))
		items.count = 0;
	return items;
}

static struct gmt_julia_items memory_items(struct gmt_walk *walk, const struct gmt_julia_type *type,
					   uintptr_t start, size_t count)
{
	if (!type)
		return (struct gmt_julia_items){ 0 };
	return items_of(walk, (struct gmt_julia_items){ start, count, type->bytes, NULL },
			type->flags & ITEMS_ARE_BOXED, gmt_julia_parameter(walk, type, 1));
}

/* From 1.11 an Array is a place in a Memory, followed by its extents. */
static struct gmt_julia_items array_items(struct gmt_walk *walk, const struct gmt_julia_type *type,
					  uintptr_t object)
{
	struct old_array old;
	if (minor_version < FIRST_WITH_MEMORY) {
		gmt_walk_read(walk, &old, object, sizeof(old));
		return items_of(
			walk,
			(struct gmt_julia_items){ old.start, old.count, old.item_bytes, NULL },
			old.flags & HOLDS_POINTERS, gmt_julia_parameter(walk, type, 0));
	}
	uintptr_t memory = gmt_walk_word(walk, object, 1);
	size_t count = 1;
	for (size_t word = 2; word < type->bytes / sizeof(void *); word++)
		count *= gmt_walk_word(walk, object, word);
	return memory_items(walk, gmt_julia_type_of(walk, memory), gmt_walk_word(walk, object, 0),
			    gmt_min(count, gmt_walk_word(walk, memory, 0)));
}

struct gmt_julia_items gmt_julia_items(struct gmt_walk *walk, const struct gmt_julia_type *type,
				       uintptr_t object)
{
	if (type->is_cores && gmt_same_text(type->name, "Array"))
		return array_items(walk, type, object);
	if (type->is_cores && gmt_same_text(type->name, "GenericMemory"))
		return memory_items(walk, type, gmt_walk_word(walk, object, 1),
				    gmt_walk_word(walk, object, 0));
	if (type->is_cores && gmt_same_text(type->name, "SimpleVector"))
		return (struct gmt_julia_items){ object + sizeof(size_t),
						 gmt_walk_word(walk, object, 0), sizeof(void *),
						 NULL };
	return (struct gmt_julia_items){ 0 };
}
