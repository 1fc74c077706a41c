/* R's objects as a walk reads them, a word at a time. Any address may be given. */
#pragma once

#include "tracer/lang/r_objects.h"
#include "tracer/lang/walk.h"

enum { GMT_R_NAME_BYTES = 48 };

/* Words of an object. */
enum { GMT_R_AT_INFO, GMT_R_AT_ATTRIBUTES, GMT_R_AT_LENGTH = 4, GMT_R_AT_ITEMS = 6 };
enum { GMT_R_AT_HEAD = 4, GMT_R_AT_TAIL, GMT_R_AT_TAG };

uint8_t gmt_r_walk_type(struct gmt_walk *walk, uintptr_t object);

/* Of a symbol, or of one of R's strings. */
void gmt_r_walk_name(struct gmt_walk *walk, uintptr_t object, char name[GMT_R_NAME_BYTES]);

/* The text of one element of an attribute. */
void gmt_r_walk_attribute(struct gmt_walk *walk, uintptr_t object, const char *attribute,
			  size_t index, char text[GMT_R_NAME_BYTES]);

bool gmt_r_walk_inherits(struct gmt_walk *walk, uintptr_t object, const char *class);
