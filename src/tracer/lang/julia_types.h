/* Julia's types and arrays by their layout in julia.h, read through a walk. */
#pragma once

#include "tracer/lang/walk.h"

enum { GMT_JULIA_NAME_BYTES = 48, GMT_JULIA_MAX_NESTING = 16 };

struct gmt_julia_type {
	uintptr_t address;
	char name[GMT_JULIA_NAME_BYTES];
	bool is_cores; /* so its name is not just some package's choice */
	uintptr_t layout;
	uint32_t bytes;
	uint32_t field_count;
	uint32_t pointer_count;
	uint16_t flags;

	/* The caller's. */
	int kind;
	uint32_t chosen_count;
	uint32_t chosen_offsets[2];
};

struct gmt_julia_field {
	char name[GMT_JULIA_NAME_BYTES]; /* empty in a tuple */
	uint32_t offset;
	uint32_t bytes;
	uintptr_t inline_type; /* 0 for a pointer */
};

/* The elements of an Array, a Memory or a SimpleVector. */
struct gmt_julia_items {
	uintptr_t start;
	size_t count;
	size_t item_bytes;
	struct gmt_julia_type *inline_type; /* NULL for pointers */
};

/* False if the runtime lacks something. */
bool gmt_julia_types_init(void *library, int minor);

/* The walk's `reader` must be a struct gmt_map for these. They give NULL for what is no type. */
struct gmt_julia_type *gmt_julia_type_at(struct gmt_walk *walk, uintptr_t address);
struct gmt_julia_type *gmt_julia_type_of(struct gmt_walk *walk, uintptr_t object);

uintptr_t gmt_julia_parameter(struct gmt_walk *walk, const struct gmt_julia_type *type,
			      size_t index);
void gmt_julia_symbol(struct gmt_walk *walk, uintptr_t symbol, char name[GMT_JULIA_NAME_BYTES]);

/* In bytes. Those of inline fields count too. */
uint32_t gmt_julia_pointer_offset(struct gmt_walk *walk, const struct gmt_julia_type *type,
				  uint32_t index);
struct gmt_julia_field gmt_julia_field(struct gmt_walk *walk, const struct gmt_julia_type *type,
				       uint32_t index);
bool gmt_julia_find_field(struct gmt_walk *walk, const struct gmt_julia_type *type,
			  const char *name, struct gmt_julia_field *field);
/* The index of the field that covers the offset, or GMT_NONE. */
uint32_t gmt_julia_field_at(struct gmt_walk *walk, const struct gmt_julia_type *type,
			    uint64_t offset, struct gmt_julia_field *field);

/* There are none in any other object. */
struct gmt_julia_items gmt_julia_items(struct gmt_walk *walk, const struct gmt_julia_type *type,
				       uintptr_t object);
