#include <criterion/criterion.h>

#include "base/util.h"

struct pair {
	uint32_t key;
	uint32_t place;
};

static int by_key(const void *a, const void *b)
{
	return gmt_order(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

Test(sort, is_stable_at_every_length)
{
	static struct pair pairs[3000];
	for (uint32_t count = 0; count < GMT_LENGTH(pairs); count += 1 + count / 8) {
		for (uint32_t i = 0; i < count; i++)
			pairs[i] = (struct pair){ gmt_hash_word(count, i) % 17, i };
		gmt_sort(pairs, count, sizeof(*pairs), by_key);
		for (uint32_t i = 0; i < count; i++)
			cr_assert_eq(pairs[i].key, gmt_hash_word(count, pairs[i].place) % 17);
		for (uint32_t i = 1; i < count; i++)
			cr_assert(pairs[i - 1].key < pairs[i].key ||
				  (pairs[i - 1].key == pairs[i].key &&
				   pairs[i - 1].place < pairs[i].place));
	}
}
