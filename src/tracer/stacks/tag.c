#include "tracer/stacks/tag.h"

#include "tracer/core/hot.h"
#include "tracer/core/intern.h"

const struct gmt_tag gmt_empty_tag;

GMT_NOINLINE const struct gmt_tag *gmt_tag_intern(const struct gmt_tag *tag)
{
	uint64_t words[sizeof(*tag) / sizeof(uint64_t)];
	uint64_t key = gmt_intern_key(GMT_INTERN_TAG, 0);
	memcpy(words, tag, sizeof(words));
	for (size_t i = 0; i < GMT_LENGTH(words); i++)
		key = gmt_hash_word(key, words[i]);
	const struct gmt_tag *copy = gmt_intern_copy(key, tag, sizeof(*tag));
	return copy ? copy : &gmt_empty_tag;
}
