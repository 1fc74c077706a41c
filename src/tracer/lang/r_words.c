#include "tracer/lang/r_words.h"

uint8_t gmt_r_walk_type(struct gmt_walk *walk, uintptr_t object)
{
	return gmt_walk_word(walk, object, GMT_R_AT_INFO) & GMT_R_TYPE_MASK;
}

void gmt_r_walk_name(struct gmt_walk *walk, uintptr_t object, char name[GMT_R_NAME_BYTES])
{
	if (gmt_r_walk_type(walk, object) == GMT_R_SYMBOL)
		object = gmt_walk_word(walk, object, GMT_R_AT_HEAD);
	name[0] = '\0';
	if (gmt_r_walk_type(walk, object) == GMT_R_TEXT)
		gmt_walk_text(walk, name, GMT_R_NAME_BYTES,
			      object + GMT_R_AT_ITEMS * sizeof(void *));
}

void gmt_r_walk_attribute(struct gmt_walk *walk, uintptr_t object, const char *attribute,
			  size_t index, char text[GMT_R_NAME_BYTES])
{
	enum { MAX_ATTRIBUTES = 32 };
	uintptr_t pair = gmt_walk_word(walk, object, GMT_R_AT_ATTRIBUTES);
	for (size_t i = 0; i < MAX_ATTRIBUTES && gmt_r_walk_type(walk, pair) == GMT_R_PAIR; i++) {
		uintptr_t value = gmt_walk_word(walk, pair, GMT_R_AT_HEAD);
		gmt_r_walk_name(walk, gmt_walk_word(walk, pair, GMT_R_AT_TAG), text);
		if (gmt_same_text(text, attribute) &&
		    gmt_r_walk_type(walk, value) == GMT_R_STRINGS &&
		    !(gmt_walk_word(walk, value, GMT_R_AT_INFO) & GMT_R_IS_ALTERNATIVE) &&
		    index < gmt_walk_word(walk, value, GMT_R_AT_LENGTH)) {
			gmt_r_walk_name(walk, gmt_walk_word(walk, value, GMT_R_AT_ITEMS + index),
					text);
			return;
		}
		pair = gmt_walk_word(walk, pair, GMT_R_AT_TAIL);
	}
	text[0] = '\0';
}

bool gmt_r_walk_inherits(struct gmt_walk *walk, uintptr_t object, const char *class)
{
	enum { MAX_CLASSES = 16 };
	char name[GMT_R_NAME_BYTES];
	for (size_t i = 0; i < MAX_CLASSES; i++) {
		gmt_r_walk_attribute(walk, object, "class", i, name);
		if (!name[0] || gmt_same_text(name, class))
			return name[0];
	}
	return false;
}
