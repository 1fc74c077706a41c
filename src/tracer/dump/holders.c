#include "tracer/dump/holders.h"

#include <stdlib.h>

#include "tracer/lang/python_search.h"

enum { MAX_GROUPS = 16, MAX_BLOCKS_PER_GROUP = 4096 };

/* What its find() takes. */
struct wanted {
	uint64_t group;
	uint64_t address;
	uint64_t bytes;
};

static bool can_be_held(const struct gmt_snapshot *snapshot, const struct gmt_finding *finding)
{
	return (finding->kind == &gmt_finding_growing || finding->kind == &gmt_finding_idle) &&
	       finding->site != GMT_NONE &&
	       gmt_kind_category(snapshot->sites.items[finding->site].kind) != GMT_CATEGORY_CONTEXT;
}

/* Each line is GROUP, PATTERN and PATH, with tabs between. */
static void note_answers(struct gmt_snapshot *snapshot, const struct gmt_verdict *verdict,
			 char *text)
{
	char *rest = NULL;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		char *pattern = strchr(line, '\t');
		char *path = pattern ? strchr(pattern + 1, '\t') : NULL;
		size_t group = strtoul(line, NULL, 10);
		if (!path || group >= verdict->findings.count)
			continue;
		*path = '\0';
		GMT_EACH(site, verdict->findings.items[group].sites) {
			snapshot->sites.items[*site].held_as = pattern + 1;
			snapshot->sites.items[*site].held_by = path + 1;
		}
	}
}

void gmt_holders_find(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		      const struct gmt_verdict *verdict, uint32_t seconds)
{
	/* For each site, its finding's index plus one. */
	size_t *groups = gmt_arena_alloc(arena, snapshot->sites.count, sizeof(size_t));
	uint64_t counts[MAX_GROUPS] = { 0 };
	uint64_t seen[MAX_GROUPS] = { 0 };
	for (size_t i = 0; groups && i < gmt_min(verdict->findings.count, MAX_GROUPS); i++) {
		if (!can_be_held(snapshot, &verdict->findings.items[i]))
			continue;
		GMT_EACH(site, verdict->findings.items[i].sites) {
			groups[*site] = i + 1;
			counts[i] += snapshot->sites.items[*site].count;
		}
	}

	GMT_LIST(struct wanted) blocks = { 0 };
	GMT_EACH(buffer, snapshot->buffers) {
		size_t group = groups ? groups[buffer->site] : 0;
		if (!group-- || seen[group]++ % (counts[group] / MAX_BLOCKS_PER_GROUP + 1))
			continue;
		struct wanted *block = GMT_APPEND(arena, blocks);
		if (block)
			*block = (struct wanted){ group, buffer->address, buffer->bytes };
	}
	const char *answer =
		blocks.count ? gmt_python_search(arena, gmt_holders_source, "find", blocks.items,
						 blocks.count * sizeof(struct wanted), seconds)
			     : NULL;
	if (answer && *answer)
		note_answers(snapshot, verdict, (char *)answer);
}
