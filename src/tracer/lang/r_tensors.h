/* What an external pointer of R's leads to inside libtorch. Objects are known by the names in their
 * type information, since their layouts change from one release to the next. */
#pragma once

#include "tracer/lang/walk.h"

enum { GMT_R_CLASS_BYTES = 64 };

/* The start of its mangled name, if the object has virtual functions. */
void gmt_r_class_name(struct gmt_walk *walk, uintptr_t object, char name[GMT_R_CLASS_BYTES]);

bool gmt_r_is_tensor(struct gmt_walk *walk, uintptr_t object);

/* Whether a TensorImpl has an owner other than its object in R. */
bool gmt_r_tensor_is_shared(struct gmt_walk *walk, uintptr_t tensor);

/* A TensorImpl's AutogradMeta, or 0. */
uintptr_t gmt_r_tensor_autograd(struct gmt_walk *walk, uintptr_t tensor);

/* The TensorImpl behind the address of a torch_tensor, or 0. */
uintptr_t gmt_r_tensor_find(struct gmt_walk *walk, uintptr_t address);

/* Where a TensorImpl's data is, or 0. */
uint64_t gmt_r_tensor_data(struct gmt_walk *walk, uintptr_t tensor);

/* Leaves the array as it is unless the extents that it finds agree with the number of elements. */
void gmt_r_tensor_describe(struct gmt_walk *walk, uintptr_t tensor, struct gmt_array *array);

/* The size of what glibc's malloc gave out at this address, or 0 if it does not look like that. */
size_t gmt_r_chunk_bytes(struct gmt_walk *walk, uintptr_t address);

/* Where its data is, or 0 if it is no StorageImpl. */
uint64_t gmt_r_storage_data(struct gmt_walk *walk, uintptr_t object);
