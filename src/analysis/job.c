#include "analysis/job.h"

#include <float.h>
#include <inttypes.h>

#include "analysis/common/diff.h"
#include "base/map.h"
#include "base/units.h"

enum { MAX_NAMED_RANGES = 8, FEWEST_TO_COMPARE = 3 };
#define ODD_BYTES (16 * GMT_MIB)

bool gmt_job_add(struct gmt_arena *arena, struct gmt_job *job, const struct gmt_snapshot *snapshot)
{
	const struct gmt_process *process = &snapshot->process;
	struct gmt_member *member = GMT_APPEND(arena, job->members);
	if (!member)
		return false;
	member->snapshot = snapshot;
	member->sum = gmt_breakdown_all(snapshot);
	member->name = process->rank == GMT_NONE
			       ? gmt_arena_printf(arena, "pid %" PRIu32, process->pid)
			       : gmt_arena_printf(arena, "rank %" PRIu32, process->rank);
	return gmt_findings_judge(arena, snapshot, &member->verdict);
}

void gmt_absences_add(struct gmt_arena *arena, struct gmt_absences *absences, const char *gap,
		      bool fails)
{
	if (!GMT_PUSH(arena, absences->gaps, gap) || !fails || absences->fails)
		return;
	absences->gaps.items[absences->gaps.count - 1] = absences->gaps.items[0];
	absences->gaps.items[0] = gap;
	absences->fails = true;
}

/* The moment at which a process starts or ends. */
struct edge {
	double time;
	bool is_end;
	uint64_t bytes;
};

static int by_time(const void *a, const void *b)
{
	const struct edge *first = a;
	const struct edge *second = b;
	int order = (first->time > second->time) - (first->time < second->time);
	return order ? order : gmt_order(first->is_end, second->is_end);
}

/* One that has not exited may still be running. */
static double end_of(const struct gmt_snapshot *snapshot)
{
	return snapshot->trigger == GMT_TRIGGER_EXIT &&
			       snapshot->time >= snapshot->process.start_time
		       ? snapshot->time
		       : DBL_MAX;
}

/* Those belong together, whatever the clocks of their hosts say. */
static bool is_one_of_each_rank(const struct gmt_job *job)
{
	uint32_t previous = GMT_NONE;
	GMT_EACH(member, job->members) {
		uint32_t rank = member->snapshot->process.rank;
		if (rank == GMT_NONE || rank == previous)
			return false;
		previous = rank;
	}
	return true;
}

void gmt_job_find_overlap(struct gmt_arena *arena, struct gmt_job *job)
{
	GMT_LIST(struct edge) edges;
	if (job->members.count < 2 || is_one_of_each_rank(job) ||
	    !GMT_RESERVE(arena, edges, 2 * job->members.count))
		return;
	GMT_EACH(member, job->members) {
		/* One more byte, so that a process which has given everything back still counts. */
		uint64_t bytes = member->sum.total_bytes + 1;
		edges.items[edges.count++] =
			(struct edge){ member->snapshot->process.start_time, false, bytes };
		edges.items[edges.count++] = (struct edge){ end_of(member->snapshot), true, bytes };
	}
	GMT_SORT(edges, by_time);

	uint64_t bytes = 0;
	struct edge fullest = { 0 };
	GMT_EACH(edge, edges) {
		bytes += edge->is_end ? -edge->bytes : edge->bytes;
		if (!edge->is_end && bytes > fullest.bytes)
			fullest = (struct edge){ .time = edge->time, .bytes = bytes };
	}
	GMT_EACH(member, job->members)
		member->ran_apart = member->snapshot->process.start_time > fullest.time ||
				    end_of(member->snapshot) < fullest.time;
}

bool gmt_job_spans_hosts(const struct gmt_job *job)
{
	GMT_EACH(member, job->members) {
		if (strcmp(member->snapshot->process.host,
			   job->members.items[0].snapshot->process.host) != 0)
			return true;
	}
	return false;
}

void gmt_job_name_apart(struct gmt_arena *arena, struct gmt_job *job)
{
	bool with_host = gmt_job_spans_hosts(job);
	struct gmt_member *members = job->members.items;
	for (size_t i = 0; i < job->members.count; i++) {
		const struct gmt_process *process = &members[i].snapshot->process;
		bool shares_rank = (i && members[i - 1].snapshot->process.rank == process->rank) ||
				   (i + 1 < job->members.count &&
				    members[i + 1].snapshot->process.rank == process->rank);
		if (process->rank == GMT_NONE && with_host)
			members[i].name = gmt_arena_printf(arena, "pid %" PRIu32 " on %s",
							   process->pid, process->host);
		else if (process->rank != GMT_NONE && shares_rank)
			members[i].name =
				gmt_arena_printf(arena, "pid %" PRIu32 " of rank %" PRIu32,
						 process->pid, process->rank);
	}
}

const char *gmt_job_missing_ranks(struct gmt_arena *arena, const struct gmt_job *job)
{
	uint32_t expected = 0;
	uint32_t seen = 0;
	uint32_t previous = GMT_NONE;
	GMT_EACH(member, job->members) {
		const struct gmt_process *process = &member->snapshot->process;
		if (process->rank == GMT_NONE || process->rank == previous)
			continue;
		previous = process->rank;
		seen++;
		if (process->world_size != GMT_NONE && process->world_size > expected)
			expected = process->world_size;
	}
	if (seen >= expected)
		return NULL;
	return gmt_arena_printf(
		arena, "only %" PRIu32 " of the job's %" PRIu32 " ranks left a snapshot here", seen,
		expected);
}

struct merger {
	struct gmt_arena *arena;
	struct gmt_map indexes; /* each plus one */
	struct gmt_merged_list list;
};

static void merge(struct merger *merger, uint64_t key, const struct gmt_member *member,
		  const struct gmt_finding *finding, uint32_t stack, uint64_t bytes)
{
	void **slot = gmt_map_slot(merger->arena, &merger->indexes, key);
	if (!slot || (!*slot && !GMT_APPEND(merger->arena, merger->list)))
		return;
	if (!*slot)
		*slot = (void *)merger->list.count;
	struct gmt_merged *merged = &merger->list.items[(size_t)*slot - 1];
	if (!merged->member || bytes > merged->largest_bytes) {
		merged->member = member;
		merged->finding = finding;
		merged->stack = stack;
		merged->largest_bytes = bytes;
	}
	merged->bytes += bytes;
	merged->count++;
	if (!merged->members.count || merged->members.items[merged->members.count - 1] != member)
		GMT_PUSH(merger->arena, merged->members, member);
}

static void merge_finding(struct merger *merger, const struct gmt_member *member,
			  const struct gmt_finding *finding)
{
	uint64_t key = gmt_hash_word(gmt_hash_text(finding->place.key, finding->kind->name),
				     finding->fails);
	merge(merger, gmt_hash_text(key, finding->limit), member, finding, finding->stack,
	      finding->bytes);
}

bool gmt_merged_was_fatal(const struct gmt_merged *merged)
{
	GMT_EACH(member, merged->members) {
		if (merged->finding->failure && gmt_member_died_of_memory(*member))
			return true;
	}
	return false;
}

static int by_finding(const void *a, const void *b)
{
	return gmt_findings_order(((const struct gmt_merged *)a)->finding,
				  ((const struct gmt_merged *)b)->finding);
}

struct gmt_merged_list gmt_job_merge_findings(struct gmt_arena *arena, const struct gmt_job *job)
{
	struct merger merger = { .arena = arena };
	GMT_EACH(member, job->members) {
		GMT_EACH(finding, member->verdict.findings)
			merge_finding(&merger, member, finding);
		GMT_EACH(doubt, member->verdict.doubts)
			merge_finding(&merger, member, doubt);
	}
	GMT_SORT(merger.list, by_finding);
	return merger.list;
}

/* Imported and managed memory is data too, though the process is not charged for it. */
static bool has_had_data(const struct gmt_snapshot *snapshot, uint32_t device)
{
	if (snapshot->devices.items[device].peak_live_bytes)
		return true;
	GMT_EACH(site, snapshot->sites) {
		if (site->device == device &&
		    (site->kind == GMT_KIND_IMPORTED || site->kind == GMT_KIND_MANAGED))
			return true;
	}
	GMT_EACH(pool, snapshot->pools) {
		if (pool->device == device && pool->reserved_bytes)
			return true;
	}
	return false;
}

struct gmt_merged_list gmt_job_idle_contexts(struct gmt_arena *arena, const struct gmt_job *job)
{
	struct merger merger = { .arena = arena };
	GMT_EACH(member, job->members) {
		const struct gmt_snapshot *snapshot = member->snapshot;
		uint32_t counted = GMT_NONE;
		GMT_EACH(site, snapshot->sites) {
			const struct gmt_device *device = &snapshot->devices.items[site->device];
			if (site->kind != GMT_KIND_CONTEXT || !site->bytes ||
			    site->device == counted || has_had_data(snapshot, site->device))
				continue;
			counted = site->device;
			merge(&merger, gmt_blame(snapshot, site->stack).key, member, NULL,
			      site->stack, device->total_bytes);
		}
	}
	return merger.list;
}

static uint32_t rank_at(const struct gmt_merged *merged, size_t index)
{
	return merged->members.items[index]->snapshot->process.rank;
}

const char *gmt_job_name_members(struct gmt_arena *arena, const struct gmt_job *job,
				 const struct gmt_merged *merged)
{
	size_t count = merged->members.count;
	if (count == 1)
		return merged->member->name;
	if (count == job->members.count)
		return gmt_arena_printf(arena, "all %zu processes", count);

	/* Members are in the order of their ranks, with those that have none at the end. */
	bool by_rank = rank_at(merged, count - 1) != GMT_NONE;
	const char *text = by_rank ? "ranks" : "pids";
	if (by_rank && rank_at(merged, 0) == rank_at(merged, count - 1))
		return gmt_arena_printf(arena, "%zu processes of rank %" PRIu32, count,
					rank_at(merged, 0));
	for (size_t first = 0, ranges = 0; first < count; ranges++) {
		size_t last = first;
		while (by_rank && last + 1 < count &&
		       rank_at(merged, last + 1) - rank_at(merged, last) <= 1)
			last++;
		if (ranges == MAX_NAMED_RANGES)
			return gmt_arena_printf(arena, "%s and %zu more", text, count - first);
		text = gmt_arena_printf(
			arena, "%s%s %" PRIu32, text, first ? "," : "",
			by_rank ? rank_at(merged, first)
				: merged->members.items[first]->snapshot->process.pid);
		if (by_rank && rank_at(merged, last) != rank_at(merged, first))
			text = gmt_arena_printf(arena, "%s-%" PRIu32, text, rank_at(merged, last));
		first = last + 1;
	}
	return text;
}

/* Reserve is left out: it varies with the order of allocations, and says little. */
static uint64_t held_bytes(const struct gmt_member *member)
{
	return member->sum.live_bytes + member->sum.context_bytes;
}

static int by_held(const void *a, const void *b)
{
	return gmt_order(held_bytes(*(const struct gmt_member *const *)a),
			 held_bytes(*(const struct gmt_member *const *)b));
}

static const char *explain_oddity(struct gmt_arena *arena, const struct gmt_member *odd,
				  const struct gmt_member *usual)
{
	bool has_more = held_bytes(odd) > held_bytes(usual);
	struct gmt_diff diff = { .by_line = true };
	gmt_diff_add(arena, &diff, usual->snapshot, GMT_DIFF_BEFORE);
	gmt_diff_add(arena, &diff, odd->snapshot, GMT_DIFF_AFTER);
	gmt_diff_finish(&diff);
	const struct gmt_change *change = gmt_diff_largest(&diff, has_more);
	uint64_t gap = has_more ? held_bytes(odd) - held_bytes(usual)
				: held_bytes(usual) - held_bytes(odd);
	return gmt_arena_printf(
		arena, "holds %s %s than most ranks%s%s", gmt_size(gap).text,
		has_more ? "more" : "less", change ? ", mostly at " : "",
		change ? gmt_blame_text(arena, change->snapshot, change->place.location) : "");
}

struct gmt_oddities gmt_job_odd_ranks(struct gmt_arena *arena, const struct gmt_job *job)
{
	struct gmt_oddities oddities = { 0 };
	GMT_LIST(const struct gmt_member *) ranks;
	if (!GMT_RESERVE(arena, ranks, job->members.count))
		return oddities;
	/* A rank's workers inherit its number, and mostly hold nothing. */
	GMT_EACH(member, job->members) {
		if (member->snapshot->process.rank != GMT_NONE &&
		    member->sum.live_bytes + member->sum.reserve_bytes)
			ranks.items[ranks.count++] = member;
	}
	if (ranks.count < FEWEST_TO_COMPARE)
		return oddities;

	GMT_SORT(ranks, by_held);
	const struct gmt_member *usual = ranks.items[(ranks.count - 1) / 2];
	uint64_t margin = gmt_max(ODD_BYTES, usual->sum.live_bytes / 5);
	size_t odd_count = 0;
	for (size_t i = ranks.count; i-- > 0;) {
		const struct gmt_member *member = ranks.items[i];
		if (held_bytes(member) <= held_bytes(usual) + margin &&
		    held_bytes(member) + margin >= held_bytes(usual))
			continue;
		if (odd_count++ < MAX_NAMED_RANGES)
			GMT_PUSH(arena, oddities,
				 (struct gmt_oddity){ member,
						      explain_oddity(arena, member, usual) });
	}
	/* Where half of them differ, as the stages of a pipeline do, none is the odd one. */
	if (odd_count * 2 >= ranks.count)
		oddities.count = 0;
	return oddities;
}
