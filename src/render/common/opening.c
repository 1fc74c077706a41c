/* What a report opens with: the verdict, and if nothing is wrong an account of the total for
 * someone who has never heard of a context or a caching allocator. */
#include "analysis/common/garbage.h"
#include "base/map.h"
#include "base/units.h"
#include "render/common/words.h"

struct totals {
	struct gmt_breakdown sum;
	uint64_t usual_bytes;
	uint64_t garbage_bytes;
	size_t processes;
	bool had_data;
	bool is_guess; /* the total is not nvidia-smi's */
	const struct gmt_pool *largest_pool;
};

/* Thread stacks count as far as ordinary kernels need them. */
uint64_t gmt_unavoidable_bytes(const struct gmt_snapshot *snapshot)
{
	uint64_t bytes = 0;
	GMT_EACH(site, snapshot->sites) {
		if (site->kind == GMT_KIND_CONTEXT ||
		    (site->kind == GMT_KIND_LOCAL_MEMORY && site->bytes < GMT_GIB))
			bytes += site->bytes;
	}
	return bytes;
}

static void add_member(struct totals *totals, const struct gmt_member *member)
{
	totals->usual_bytes += gmt_unavoidable_bytes(member->snapshot);
	totals->processes += member->sum.context_bytes != 0;
	totals->sum.total_bytes += member->sum.total_bytes;
	uint64_t workspace_bytes =
		gmt_roles_of_device(member->snapshot, GMT_NONE, false).bytes[GMT_ROLE_WORKSPACE];
	totals->sum.live_bytes += member->sum.live_bytes - workspace_bytes;
	totals->garbage_bytes += gmt_garbage_total(member->snapshot, GMT_NONE);
	totals->sum.reserve_bytes += member->sum.reserve_bytes - member->sum.opaque_bytes;
	totals->sum.context_bytes += member->sum.context_bytes;
	totals->sum.opaque_bytes += member->sum.opaque_bytes;
	GMT_EACH(device, member->snapshot->devices) {
		totals->had_data |= device->peak_live_bytes != 0;
		totals->is_guess |= device->source > GMT_SOURCE_NVML;
	}
	GMT_EACH(pool, member->snapshot->pools) {
		if (pool->kind != GMT_POOL_OPAQUE &&
		    (!totals->largest_pool ||
		     gmt_pool_reserve(pool) > gmt_pool_reserve(totals->largest_pool)))
			totals->largest_pool = pool;
	}
}

static const char *explain_data(struct gmt_arena *arena, const struct totals *totals)
{
	const struct gmt_breakdown *sum = &totals->sum;
	const char *whole = gmt_arena_printf(
		arena, totals->is_guess ? "Of an estimated %s" : "Of the %s that nvidia-smi shows",
		gmt_size(sum->total_bytes).text);
	uint64_t data_bytes = gmt_excess(sum->live_bytes, totals->garbage_bytes);
	if (totals->garbage_bytes)
		return gmt_arena_printf(
			arena,
			"%s, %s is your data. %s is garbage: out of the program's reach, but not yet collected.",
			whole, data_bytes ? gmt_size(data_bytes).text : "none",
			gmt_size(totals->garbage_bytes).text);
	if (!sum->live_bytes && totals->had_data && !sum->opaque_bytes)
		return gmt_arena_printf(arena, "%s, none is your data, which has all been freed.",
					whole);
	return gmt_arena_printf(arena, "%s, %s is %syour data.", whole,
				sum->live_bytes ? gmt_size(sum->live_bytes).text : "none",
				sum->opaque_bytes ? "known to be " : "");
}

static const char *explain_context(struct gmt_arena *arena, const struct totals *totals)
{
	uint64_t bytes = totals->sum.context_bytes;
	if (bytes < totals->sum.total_bytes / 10)
		return "";
	if (gmt_excess(bytes, totals->usual_bytes) > totals->usual_bytes / 2)
		return gmt_arena_printf(
			arena,
			" %s is what CUDA and its libraries take, which is more than usual; the table says for what.",
			gmt_size(bytes).text);
	return gmt_arena_printf(
		arena,
		" %s is what CUDA itself takes, %s. That is normal, and does not grow with your data.",
		gmt_size(bytes).text,
		totals->processes > 1 ? gmt_arena_printf(arena, "about %s in each process",
							 gmt_size(bytes / totals->processes).text)
				      : "in every process that uses a GPU");
}

static const char *explain_reserve(struct gmt_arena *arena, const struct totals *totals)
{
	const struct gmt_pool *pool = totals->largest_pool;
	struct gmt_amount size = gmt_size(totals->sum.reserve_bytes);
	if (!pool || totals->sum.reserve_bytes < totals->sum.total_bytes / 10)
		return "";
	if (pool->kind == GMT_POOL_ARENA)
		return gmt_arena_printf(
			arena,
			" %s is empty: %s reserved it for data to come, and keeps it until the process ends.",
			size.text, pool->name);
	if (pool->kind == GMT_POOL_DRIVER)
		return gmt_arena_printf(
			arena,
			" %s is empty space around buffers, since the driver hands memory out in whole pages.",
			size.text);
	if (pool->kind == GMT_POOL_QUEUE)
		return gmt_arena_printf(arena,
					" %s is no longer used, and %s will free it in a batch.",
					size.text, pool->name);
	uint64_t half = gmt_pool_reserve(pool) / 2;
	const char *keeper = pool->graph_bytes > half		 ? "CUDA graphs keep"
			     : pool->private_bytes > half	 ? "private pools keep"
			     : pool->failed_capture_bytes > half ? "a failed graph capture keeps"
								 : NULL;
	if (keeper)
		return gmt_arena_printf(arena,
					" %s is empty, but %s most of it from being released.",
					size.text, keeper);
	if (pool->dead_stream_bytes > half)
		return gmt_arena_printf(arena,
					" %s is empty, and mostly kept for streams that are gone.",
					size.text);
	return gmt_arena_printf(
		arena,
		" %s is empty: an allocator keeps it to reuse, which is quicker than asking CUDA again.",
		size.text);
}

/* The larger part comes first. */
static const char *explain_total(struct gmt_arena *arena, const struct gmt_job *job)
{
	struct totals totals = { 0 };
	GMT_EACH(member, job->members)
		if (!member->ran_apart)
			add_member(&totals, member);
	if (!totals.sum.total_bytes)
		return "The program has given back all of its GPU memory.";

	const char *parts[] = { explain_context(arena, &totals), explain_reserve(arena, &totals) };
	bool is_swapped = totals.sum.reserve_bytes > totals.sum.context_bytes;
	const char *opaque =
		totals.sum.opaque_bytes
			? gmt_arena_printf(
				  arena,
				  " %s is in a pool whose blocks are not traced, so a leak there would not show.",
				  gmt_size(totals.sum.opaque_bytes).text)
			: "";
	return gmt_arena_printf(arena, "%s%s%s%s", explain_data(arena, &totals), parts[is_swapped],
				parts[!is_swapped], opaque);
}

/* Buffers that pile up in a native program are usually left at exit too, and count once. */
struct leaking_line {
	uint64_t growing_bytes;
	uint64_t unfreed_bytes;
};

static bool is_of_overhead(const struct gmt_merged *merged)
{
	uint32_t site = merged->finding->site;
	return site != GMT_NONE &&
	       gmt_kind_category(merged->member->snapshot->sites.items[site].kind) ==
		       GMT_CATEGORY_CONTEXT;
}

static const char *explain_leaks(struct gmt_arena *arena, const struct gmt_merged_list *findings)
{
	struct gmt_map by_place = { 0 };
	uint64_t bytes = 0;
	size_t lines = 0;
	GMT_EACH(merged, *findings) {
		const struct gmt_finding *finding = merged->finding;
		if (!finding->fails || !finding->kind->is_leak)
			continue;
		lines += !gmt_map_get(&by_place, finding->place.key);
		struct leaking_line *line =
			gmt_map_record(arena, &by_place, finding->place.key, sizeof(*line));
		if (!line || is_of_overhead(merged)) {
			bytes += merged->bytes;
			continue;
		}
		bytes -= gmt_max(line->growing_bytes, line->unfreed_bytes);
		*(finding->kind == &gmt_finding_unfreed ? &line->unfreed_bytes
							: &line->growing_bytes) += merged->bytes;
		bytes += gmt_max(line->growing_bytes, line->unfreed_bytes);
	}
	return gmt_arena_printf(arena, " %s in all, from %zu line%s.", gmt_size(bytes).text, lines,
				gmt_plural(lines));
}

static const char *explain_doubts(struct gmt_arena *arena, const struct gmt_merged_list *findings)
{
	uint64_t bytes = 0;
	GMT_EACH(merged, *findings) {
		if (gmt_finding_is_doubt(merged->finding) && !merged->finding->excused_by)
			bytes += merged->bytes;
	}
	return bytes ? gmt_arena_printf(arena,
					" %s may be a leak; see below for what would settle it.",
					gmt_size(bytes).text)
		     : " Some allocations went unrecorded; a run with more host memory would settle it.";
}

static const char *explain_cache(struct gmt_arena *arena, const struct gmt_job *job)
{
	struct gmt_merged largest = { 0 };
	GMT_EACH(member, job->members) {
		GMT_EACH(cache, member->verdict.caches) {
			if (!largest.finding || cache->bytes > largest.finding->bytes)
				largest = (struct gmt_merged){ .member = member, .finding = cache };
		}
	}
	return largest.finding
		       ? gmt_arena_printf(arena, " %s.", gmt_words_sentence(arena, &largest))
		       : "";
}

static const char *no_leak(const struct gmt_job *job, const struct gmt_merged_list *findings)
{
	const char *text = job->gaps.count ? "No leak so far." : "No leak.";
	GMT_EACH(member, job->members) {
		if (member->sum.opaque_bytes)
			text = "No leak in what can be seen.";
	}
	GMT_EACH(merged, *findings) {
		const struct gmt_finding *finding = merged->finding;
		if (finding->excused_by &&
		    (finding->kind->is_leak || gmt_finding_is_doubt(finding)))
			return "No leak, apart from what you have accepted.";
		if (gmt_finding_is_small(finding))
			text = "No leak of 1 MiB or more.";
	}
	return text;
}

static bool comes_first(const struct gmt_finding *finding)
{
	return finding->failure || (finding->bad_free && finding->fails);
}

struct gmt_opening gmt_words_opening(struct gmt_arena *arena, const struct gmt_job *job,
				     const struct gmt_merged_list *findings)
{
	struct gmt_opening opening = { .rest = "" };
	GMT_EACH(member, job->members)
		opening.answer = (enum gmt_answer)gmt_max(
			opening.answer, gmt_findings_answer(member->snapshot, &member->verdict));
	while (opening.after < findings->count &&
	       comes_first(findings->items[opening.after].finding))
		opening.after++;

	if (opening.answer == GMT_ANSWER_LEAK) {
		opening.headline = "Leak.";
		opening.rest = explain_leaks(arena, findings);
		return opening;
	}
	if (job->absences.count) {
		opening.answer = GMT_ANSWER_NOT_SURE;
		opening.headline = "Not sure.";
		opening.rest =
			" A process left no snapshot; a run in which it can write one would settle it.";
		return opening;
	}
	bool is_sure = opening.answer == GMT_ANSWER_NO_LEAK;
	opening.headline = is_sure ? no_leak(job, findings) : "Not sure.";
	opening.rest = is_sure ? explain_cache(arena, job) : explain_doubts(arena, findings);
	if (!opening.after)
		opening.rest =
			gmt_arena_printf(arena, "%s %s", opening.rest, explain_total(arena, job));
	return opening;
}
