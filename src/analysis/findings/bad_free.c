#include <inttypes.h>

#include "analysis/findings/finding.h"
#include "analysis/languages/table.h"

static const struct {
	const char *before_size;
	const char *after_size;
	const char *fix;
} misuses[] = {
	[GMT_MISUSE_UNKNOWN] = { .fix = "check that the pointer is initialised, and that it is device memory" },
	[GMT_MISUSE_DOUBLE] = { "a buffer of", " that was already freed",
				"give the buffer one owner, or set the pointer to NULL when it is freed" },
	[GMT_MISUSE_INTERIOR] = { "an address in the middle of a buffer of", "",
				  "free the address that the allocation returned" },
	[GMT_MISUSE_SWEPT] = { "a buffer of", " that was already destroyed with its context",
			       "free buffers before their context is reset or destroyed" },
	[GMT_MISUSE_WRONG_CALL] = { "a buffer of",
				    " with the wrong function for that kind of memory",
				    "use the matching call: cudaFreeHost for pinned memory, cudaFree for device memory" },
};

static const char *what_is_freed(struct gmt_arena *arena, const struct gmt_bad_free *bad_free)
{
	if (bad_free->misuse == GMT_MISUSE_UNKNOWN)
		return gmt_arena_printf(
			arena, "0x%" PRIx64 ", which was never allocated or was freed long ago",
			bad_free->address);
	return gmt_arena_printf(arena, "%s %s%s", misuses[bad_free->misuse].before_size,
				gmt_size(bad_free->bytes).text,
				misuses[bad_free->misuse].after_size);
}

static void find(struct gmt_search *search)
{
	struct gmt_arena *arena = search->arena;
	GMT_EACH(bad_free, search->snapshot->bad_frees) {
		struct gmt_finding *finding =
			gmt_findings_add(arena, search->snapshot, search->verdict,
					 &gmt_finding_bad_free, bad_free->stack, bad_free->bytes);
		if (!finding)
			return;
		finding->count = bad_free->count;
		finding->bad_free = bad_free;
		finding->summary =
			gmt_arena_printf(arena, "frees %s%s", what_is_freed(arena, bad_free),
					 gmt_finding_times(arena, bad_free->count));
		if (bad_free->misuse == GMT_MISUSE_DOUBLE)
			finding->fix = gmt_language_of(search->snapshot, bad_free->stack)
					       ->fixes.double_free;
		if (!finding->fix)
			finding->fix = misuses[bad_free->misuse].fix;
	}
}

static void describe(struct gmt_details *details, const struct gmt_snapshot *snapshot,
		     const struct gmt_finding *finding)
{
	uint32_t stacks[] = { finding->bad_free->allocation_stack,
			      finding->bad_free->first_free_stack };
	for (size_t i = 0; i < GMT_LENGTH(stacks); i++)
		if (stacks[i] != GMT_NONE)
			GMT_ADD_DETAIL(details, i ? "first free" : "allocated", 0, "%s",
				       gmt_blame_stack_text(details->arena, snapshot, stacks[i]));
}

const struct gmt_finding_kind gmt_finding_bad_free = {
	.name = "bad-free",
	.tag = "BAD FREE",
	.severity = GMT_SEVERITY_FAILING,
	.find = find,
	.describe = describe,
};
