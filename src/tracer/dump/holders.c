#include "tracer/dump/holders.h"

#include <stdlib.h>

#include "analysis/findings/growing.h"
#include "tracer/dump/holders_vain.h"
#include "tracer/lang/python_search.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/segments.h"

enum { MAX_GROUPS = 64, MAX_BLOCKS_PER_GROUP = 4096, MAX_BLOCKS = 65536 };

/* Added to a group's number, it keeps find() to the program's own objects. */
#define NEARBY_ONLY (UINT64_C(1) << 32)

/* What its find() takes. */
struct wanted {
	uint64_t group;
	uint64_t address;
	uint64_t bytes;
};

struct groups {
	const struct gmt_finding *findings[MAX_GROUPS];
	uint64_t asked[MAX_GROUPS];
	const struct gmt_buffer *middle[MAX_GROUPS]; /* one block that stands for the rest */
	bool was_in_vain[MAX_GROUPS];
	size_t count;
};

static void add_group(struct groups *groups, const struct gmt_snapshot *snapshot,
		      const struct gmt_finding *finding)
{
	bool is_held = finding->kind == &gmt_finding_growing ||
		       finding->kind == &gmt_finding_idle || gmt_finding_is_doubt(finding);
	if (is_held && finding->site != GMT_NONE && groups->count < MAX_GROUPS &&
	    gmt_kind_category(snapshot->sites.items[finding->site].kind) != GMT_CATEGORY_CONTEXT)
		groups->findings[groups->count++] = finding;
}

/* A line may also feed a healthy cache, which holds more than the leak does. */
static bool is_part_of(const struct gmt_finding *finding, const struct gmt_buffer *buffer)
{
	return !finding->last_event || (buffer->born_event >= finding->first_event &&
					buffer->born_event <= finding->last_event);
}

static const char *ask(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
		       struct groups *groups, uint32_t seconds)
{
	/* For each site, its group plus one. */
	size_t *group_of = gmt_arena_alloc(arena, snapshot->sites.count, sizeof(size_t));
	if (!group_of || !groups->count)
		return NULL;
	for (size_t i = 0; i < groups->count; i++)
		GMT_EACH(site, groups->findings[i]->sites)
			group_of[*site] = i + 1;

	uint64_t most = gmt_min(MAX_BLOCKS_PER_GROUP, MAX_BLOCKS / groups->count);
	GMT_LIST(struct wanted) blocks = { 0 };
	GMT_EACH(buffer, snapshot->buffers) {
		size_t group = group_of[buffer->site];
		if (!group-- || !is_part_of(groups->findings[group], buffer))
			continue;
		if (groups->asked[group] <= groups->findings[group]->count / 2)
			groups->middle[group] = buffer;
		groups->was_in_vain[group] |= gmt_holders_vain_has(snapshot, buffer);
		if (groups->asked[group]++ % (groups->findings[group]->count / most + 1) == 0)
			GMT_PUSH(arena, blocks,
				 (struct wanted){ group, buffer->address, buffer->bytes });
	}
	GMT_EACH(block, blocks)
		block->group += groups->was_in_vain[block->group] ? NEARBY_ONLY : 0;
	return blocks.count ? gmt_python_search(arena, gmt_holders_source, "find", blocks.items,
						blocks.count * sizeof(struct wanted), seconds)
			    : NULL;
}

/* PATTERN and PATH, and for a holder with a limit SETTING, CAPACITY and LENGTH. */
static void note_answer(struct gmt_snapshot *snapshot, const struct gmt_finding *finding,
			char *line)
{
	const char *fields[5] = { 0 };
	for (size_t i = 0; line && i < GMT_LENGTH(fields); i++)
		fields[i] = strsep(&line, "\t");
	if (!fields[1])
		return;
	GMT_EACH(index, finding->sites) {
		struct gmt_site *site = &snapshot->sites.items[*index];
		site->held_as = fields[0];
		site->held_by = *fields[1] ? fields[1] : NULL;
		if (fields[4]) {
			site->limited_by = fields[2];
			site->limit_entries = strtoull(fields[3], NULL, 10);
			site->held_entries = strtoull(fields[4], NULL, 10);
		}
	}
}

static void note_answers(struct gmt_snapshot *snapshot, const struct groups *groups, char *text)
{
	while (text && *text) {
		char *line = strsep(&text, "\n");
		size_t group = strtoull(strsep(&line, "\t"), NULL, 10) % NEARBY_ONLY;
		if (group < groups->count)
			note_answer(snapshot, groups->findings[group], line);
	}
}

static void ask_plan_cache(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
			   const struct gmt_finding *finding, uint32_t seconds)
{
	if (finding->site == GMT_NONE)
		return;
	const struct gmt_site *site = &snapshot->sites.items[finding->site];
	const uint32_t *ordinal = &snapshot->devices.items[site->device].ordinal;
	if (gmt_starts_with(site->tag.label, "cuFFT") &&
	    gmt_growing_is_under(snapshot, site, "libtorch"))
		note_answer(snapshot, finding,
			    (char *)gmt_python_search(arena, gmt_holders_source, "plan_cache",
						      ordinal, sizeof(*ordinal), seconds));
}

/* PyTorch keeps a tensor that was exported, out of Python's sight, until its receiver lets go. */
static bool is_exported(uint64_t address)
{
	gmt_ledger_lock();
	const struct gmt_segment *segment = gmt_segments_around(address);
	bool is_shared =
		segment && segment->is_shared && gmt_same_text(segment->pool->name, "torch");
	gmt_unlock();
	return is_shared;
}

static void note_no_answer(struct gmt_snapshot *snapshot, const struct gmt_finding *finding,
			   uint64_t address)
{
	bool is_shared = is_exported(address);
	GMT_EACH(index, finding->sites) {
		struct gmt_site *site = &snapshot->sites.items[*index];
		site->held_as = is_shared ? "ipc" : "none";
		site->held_by =
			is_shared ? "IPC: exported to another process, which has not let go of it"
				  : NULL;
	}
}

void gmt_holders_find(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		      const struct gmt_verdict *verdict, uint32_t seconds)
{
	struct groups groups = { 0 };
	GMT_EACH(finding, verdict->findings) {
		add_group(&groups, snapshot, finding);
		ask_plan_cache(arena, snapshot, finding, seconds);
	}
	GMT_EACH(doubt, verdict->doubts)
		add_group(&groups, snapshot, doubt);
	char *answer = (char *)ask(arena, snapshot, &groups, seconds);
	if (!answer)
		return;
	note_answers(snapshot, &groups, answer);
	for (size_t i = 0; i < groups.count; i++) {
		if (!groups.middle[i] || snapshot->sites.items[groups.findings[i]->site].held_as)
			continue;
		note_no_answer(snapshot, groups.findings[i], groups.middle[i]->address);
		if (!groups.was_in_vain[i])
			gmt_holders_vain_note(snapshot, groups.middle[i]);
	}
}
