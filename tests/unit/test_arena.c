/* The arena, and the lists and maps that are built in it. */
#include "base/map.h"
#include "support/random.h"
#include "support/text.h"

Test(arena, pieces_are_zeroed_aligned_and_apart)
{
	unsigned char *pieces[255];
	size_t sizes[GMT_LENGTH(pieces)];
	random_seed(1);
	for (size_t i = 0; i < GMT_LENGTH(pieces); i++) {
		sizes[i] = random_scale(1, 400000);
		pieces[i] = gmt_arena_alloc(&arena, sizes[i], 1);
		cr_assert(pieces[i] && (uintptr_t)pieces[i] % 16 == 0);
		cr_assert(!pieces[i][0] && !pieces[i][sizes[i] - 1]);
		memset(pieces[i], (int)i + 1, sizes[i]);
	}
	for (size_t i = 0; i < GMT_LENGTH(pieces); i++)
		cr_assert(pieces[i][0] == i + 1 && pieces[i][sizes[i] - 1] == i + 1);
}

Test(arena, impossible_request_is_remembered_and_not_fatal)
{
	cr_expect_null(gmt_arena_alloc(&arena, SIZE_MAX / 2 + 2, 2));
	cr_expect_null(gmt_arena_alloc(&arena, SIZE_MAX, 1));
	cr_expect_null(gmt_arena_alloc(&arena, SIZE_MAX / 4, 1));
	cr_expect(arena.failed);
	cr_expect_str_eq(gmt_arena_copy(&arena, "text"), "text");
}

Test(arena, list_keeps_its_items_as_it_grows)
{
	GMT_LIST(size_t) list = { 0 };
	for (size_t i = 0; i < 1000; i++)
		*GMT_APPEND(&arena, list) = i;
	cr_assert_eq(list.count, 1000);
	for (size_t i = 0; i < list.count; i++)
		cr_assert_eq(list.items[i], i);
}

Test(arena, map_keeps_its_values_as_it_grows)
{
	static char values[1000];
	struct gmt_map map = { 0 };
	for (size_t i = 0; i < sizeof(values); i++)
		*gmt_map_slot(&arena, &map, i << 20) = &values[i];
	for (size_t i = 0; i < sizeof(values); i++)
		cr_assert_eq(gmt_map_get(&map, i << 20), &values[i]);
	cr_expect_null(gmt_map_get(&map, 1));
	cr_expect_null(*gmt_map_slot(&arena, &map, 1));
}
