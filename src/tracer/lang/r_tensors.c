#include "tracer/lang/r_tensors.h"

#include <stdio.h>

#include "tracer/lang/r_words.h"

#define STORAGE_CLASS "N3c1011StorageImplE"

enum { MAX_HOPS = 4, MAX_CHUNK_BYTES = 1 << 20, CHUNK_ALIGNMENT = 16, CHUNK_FLAGS = 7 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2 };

/* Both classes start with a table and one or two words of counts. */
enum { FIRST_MEMBER = 2, LAST_FIRST_MEMBER = 3 };

/* Words of a TensorImpl from its storage to its rank, and from there on. */
enum { NEAREST_RANK = 5, FURTHEST_RANK = 6, INLINE_RANK = 5, ELEMENTS = 12, ELEMENT_TYPE = 13 };

/* By c10::ScalarType, as R's torch prints them. */
static const char *const element_types[] = {
	"Byte",	       "Char",	       "Short",		"Int",	"Long", "Half", "Float", "Double",
	"ComplexHalf", "ComplexFloat", "ComplexDouble", "Bool", NULL,	NULL,	NULL,	 "BFloat16",
};

void gmt_r_class_name(struct gmt_walk *walk, uintptr_t object, char name[GMT_R_CLASS_BYTES])
{
	uintptr_t table = gmt_walk_word(walk, object, 0);
	uintptr_t type_info = gmt_walk_word(walk, table - sizeof(void *), 0);
	gmt_walk_text(walk, name, GMT_R_CLASS_BYTES, gmt_walk_word(walk, type_info, 1));
}

static bool has_class(struct gmt_walk *walk, uintptr_t object, const char *ending)
{
	char name[GMT_R_CLASS_BYTES];
	gmt_r_class_name(walk, object, name);
	return gmt_ends_with(name, ending);
}

bool gmt_r_is_tensor(struct gmt_walk *walk, uintptr_t object)
{
	return has_class(walk, object, "TensorImplE");
}

/* The package's wrapper, its shared_ptr and at::Tensor each begin with a pointer to the next. */
uintptr_t gmt_r_tensor_find(struct gmt_walk *walk, uintptr_t address)
{
	for (size_t hops = 0; address && hops < MAX_HOPS; hops++) {
		if (gmt_r_is_tensor(walk, address))
			return address;
		address = gmt_walk_word(walk, address, 0);
	}
	return 0;
}

uint64_t gmt_r_storage_data(struct gmt_walk *walk, uintptr_t object)
{
	if (!has_class(walk, object, STORAGE_CLASS))
		return 0;
	for (size_t word = FIRST_MEMBER; word <= LAST_FIRST_MEMBER; word++)
		if (gmt_walk_block_at(walk, gmt_walk_word(walk, object, word)))
			return gmt_walk_word(walk, object, word);
	return 0;
}

static size_t storage_word(struct gmt_walk *walk, uintptr_t tensor)
{
	return has_class(walk, gmt_walk_word(walk, tensor, LAST_FIRST_MEMBER), STORAGE_CLASS)
		       ? LAST_FIRST_MEMBER
		       : FIRST_MEMBER;
}

uintptr_t gmt_r_tensor_autograd(struct gmt_walk *walk, uintptr_t tensor)
{
	return gmt_walk_word(walk, tensor, storage_word(walk, tensor) + 1);
}

/* The package keeps a tensor's object where Python's would be, just before the rank. */
bool gmt_r_tensor_is_shared(struct gmt_walk *walk, uintptr_t tensor)
{
	size_t storage = storage_word(walk, tensor);
	uint32_t owners = (uint32_t)gmt_walk_word(walk, tensor, 1);
	for (size_t at = storage + NEAREST_RANK; at <= storage + FURTHEST_RANK; at++) {
		uintptr_t object = gmt_walk_word(walk, tensor, at - 1);
		if (gmt_r_walk_type(walk, object) == GMT_R_EXTERNAL_POINTER &&
		    gmt_r_tensor_find(walk, gmt_walk_word(walk, object, GMT_R_AT_HEAD)) == tensor)
			return owners > 1;
	}
	return owners > 0;
}

uint64_t gmt_r_tensor_data(struct gmt_walk *walk, uintptr_t tensor)
{
	return gmt_r_storage_data(walk, gmt_walk_word(walk, tensor, storage_word(walk, tensor)));
}

void gmt_r_tensor_describe(struct gmt_walk *walk, uintptr_t tensor, struct gmt_array *array)
{
	size_t storage = storage_word(walk, tensor);
	for (size_t at = storage + FURTHEST_RANK; at >= storage + NEAREST_RANK; at--) {
		uint64_t shape[GMT_WALK_MAX_RANK];
		uint64_t rank = gmt_walk_word(walk, tensor, at);
		uint64_t elements = 1;
		uint16_t type = (uint16_t)gmt_walk_word(walk, tensor, at + ELEMENT_TYPE);
		uintptr_t extents = rank > INLINE_RANK ? gmt_walk_word(walk, tensor, at + 1)
						       : tensor + (at + 1) * sizeof(uint64_t);
		if (rank > GMT_WALK_MAX_RANK || type >= GMT_LENGTH(element_types) ||
		    !element_types[type])
			continue;
		for (size_t i = 0; i < rank; i++)
			elements *= shape[i] = gmt_walk_word(walk, extents, i);
		if (elements != gmt_walk_word(walk, tensor, at + ELEMENTS))
			continue;
		array->rank = rank;
		memcpy(array->shape, shape, rank * sizeof(*shape));
		snprintf(array->dtype, sizeof(array->dtype), "%s", element_types[type]);
		return;
	}
}

size_t gmt_r_chunk_bytes(struct gmt_walk *walk, uintptr_t address)
{
	uintptr_t header = address - sizeof(size_t);
	size_t size = address % CHUNK_ALIGNMENT ? 0 : gmt_walk_word(walk, header, 0);
	size_t bytes = size & ~(size_t)CHUNK_FLAGS;
	if (!bytes || bytes > MAX_CHUNK_BYTES || bytes % CHUNK_ALIGNMENT)
		return 0;
	if (size & IS_MAPPED)
		return bytes - CHUNK_ALIGNMENT;
	return gmt_walk_word(walk, header + bytes, 0) & PREVIOUS_IN_USE ? bytes - sizeof(size_t)
									: 0;
}
