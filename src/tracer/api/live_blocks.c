#include "tracer/api/live_blocks.h"

#include "analysis/findings/growing.h"
#include "analysis/gate.h"
#include "base/map.h"
#include "tracer/core/settings.h"
#include "tracer/dump/holders.h"
#include "tracer/dump/symbolize.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/pools/numba.h"

/* A snapshot of just these blocks. The service thread may be exporting the same nodes, so the
 * indexes that they carry are not ours to use. */
struct excerpt {
	struct gmt_arena *arena;
	struct gmt_snapshot snapshot;
	struct gmt_map indexes; /* each plus one, by the address of what was copied */
};

static uint32_t index_of(const struct excerpt *excerpt, const void *original)
{
	return (uint32_t)(uintptr_t)gmt_map_get(&excerpt->indexes, (uintptr_t)original) - 1;
}

/* The copy is the last of `count`. */
static uint32_t remember(struct excerpt *excerpt, const void *original, size_t count)
{
	void **slot = gmt_map_slot(excerpt->arena, &excerpt->indexes, (uintptr_t)original);
	if (slot)
		*slot = (void *)count;
	return (uint32_t)count - 1;
}

static uint32_t copy_module(struct excerpt *excerpt, const struct gmt_loaded *module)
{
	if (!module || index_of(excerpt, module) != GMT_NONE)
		return index_of(excerpt, module);
	struct gmt_module *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.modules);
	if (added)
		*added = (struct gmt_module){ .path = module->path };
	return remember(excerpt, module, excerpt->snapshot.modules.count);
}

static uint32_t copy_frame(struct excerpt *excerpt, const struct gmt_tree_frame *frame)
{
	if (index_of(excerpt, frame) != GMT_NONE)
		return index_of(excerpt, frame);
	struct gmt_frame *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.frames);
	if (added)
		*added = (struct gmt_frame){
			.module = copy_module(excerpt, frame->module),
			.offset = frame->offset,
			.function = frame->function,
			.file = frame->file,
			.line = frame->line,
		};
	return remember(excerpt, frame, excerpt->snapshot.frames.count);
}

static uint32_t copy_stack(struct excerpt *excerpt, const struct gmt_node *node)
{
	if (!node || index_of(excerpt, node) != GMT_NONE)
		return index_of(excerpt, node);
	uint32_t caller = copy_stack(excerpt, node->caller);
	struct gmt_stack *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.stacks);
	if (added)
		*added = (struct gmt_stack){ copy_frame(excerpt, node->frame), caller };
	return remember(excerpt, node, excerpt->snapshot.stacks.count);
}

/* The fix depends on the framework. */
static uint32_t copy_pool(struct excerpt *excerpt, const struct gmt_reservoir *pool)
{
	if (!pool || index_of(excerpt, pool) != GMT_NONE)
		return index_of(excerpt, pool);
	struct gmt_pool *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.pools);
	if (added)
		*added = (struct gmt_pool){ .name = pool->name, .kind = pool->kind };
	return remember(excerpt, pool, excerpt->snapshot.pools.count);
}

static uint32_t copy_site(struct excerpt *excerpt, const struct gmt_leftover *leftover)
{
	if (index_of(excerpt, leftover->key.origin) != GMT_NONE)
		return index_of(excerpt, leftover->key.origin);
	struct gmt_site *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.sites);
	if (added)
		*added = (struct gmt_site){ .kind = leftover->key.kind,
					    .pool = copy_pool(excerpt, leftover->key.pool),
					    .stack = copy_stack(excerpt,
								leftover->key.origin->node) };
	return remember(excerpt, leftover->key.origin, excerpt->snapshot.sites.count);
}

static bool copy_all(struct excerpt *excerpt, const struct gmt_leftover *leftovers, size_t count)
{
	struct gmt_snapshot *snapshot = &excerpt->snapshot;
	snapshot->process = *gmt_tracer_process();
	for (size_t i = 0; i < count; i++) {
		uint32_t site = copy_site(excerpt, &leftovers[i]);
		struct gmt_buffer *buffer = GMT_APPEND(excerpt->arena, snapshot->buffers);
		if (excerpt->arena->failed)
			return false;
		*buffer = (struct gmt_buffer){ .address = leftovers[i].address,
					       .bytes = leftovers[i].bytes,
					       .site = site };
		snapshot->sites.items[site].bytes += leftovers[i].bytes;
		snapshot->sites.items[site].count++;
	}
	return gmt_names_locate(excerpt->arena, snapshot);
}

/* The search for holders takes findings, so each line becomes one. */
static void group_by_line(struct excerpt *excerpt, const struct gmt_suppressions *suppressions,
			  struct gmt_verdict *verdict)
{
	const struct gmt_snapshot *snapshot = &excerpt->snapshot;
	struct gmt_map by_line = { 0 };
	GMT_EACH(site, snapshot->sites) {
		if (!site->count || gmt_suppress_find(suppressions, snapshot, site->stack))
			continue;
		uint32_t index = (uint32_t)(site - snapshot->sites.items);
		void **slot = gmt_map_slot(excerpt->arena, &by_line,
					   gmt_blame(snapshot, site->stack).key);
		if (!slot || (!*slot && !gmt_findings_add(excerpt->arena, snapshot, verdict,
							  &gmt_finding_growing, site->stack, 0)))
			return;
		if (!*slot)
			*slot = (void *)verdict->findings.count;
		struct gmt_finding *finding = &verdict->findings.items[(uintptr_t)*slot - 1];
		uint32_t *added = GMT_APPEND(excerpt->arena, finding->sites);
		if (added)
			*added = finding->site = index;
		finding->bytes += site->bytes;
		finding->count += site->count;
	}
	gmt_findings_sort(verdict);
}

static void visit_rows(struct excerpt *excerpt, const struct gmt_verdict *verdict,
		       gmt_inquiry_visitor *visit)
{
	const struct gmt_snapshot *snapshot = &excerpt->snapshot;
	GMT_EACH(finding, verdict->findings) {
		const struct gmt_site *site = &snapshot->sites.items[finding->site];
		const struct gmt_location *location = finding->place.location;
		visit(&(struct gmt_inquiry_row){
			.bytes = finding->bytes,
			.count = finding->count,
			.what = gmt_breakdown_describe(excerpt->arena, snapshot, site,
						       finding->count),
			.place = gmt_blame_text(excerpt->arena, snapshot, location),
			.file = location ? location->file : NULL,
			.line = location ? location->line : 0,
			.held_by = site->held_by,
			.fix = site->held_by ? gmt_growing_fix(excerpt->arena, snapshot, site)
					     : NULL,
		});
	}
}

bool gmt_leftovers_explain(struct gmt_arena *arena, const struct gmt_leftover *leftovers,
			   size_t count, gmt_inquiry_visitor *visit, struct gmt_error *error)
{
	struct excerpt excerpt = { .arena = arena };
	struct gmt_job job = { .options = gmt_settings()->options };
	struct gmt_verdict verdict = { 0 };
	if (!gmt_gate_read_suppressions(arena, &job, error))
		return false;
	if (copy_all(&excerpt, leftovers, count)) {
		gmt_numba_mark_queued(arena, &excerpt.snapshot);
		group_by_line(&excerpt, &job.suppressions, &verdict);
	}
	if (arena->failed)
		return gmt_fail(error, "no memory was left to say what is live");
	if (job.options.holders_s)
		gmt_holders_find(arena, &excerpt.snapshot, &verdict, job.options.holders_s);
	visit_rows(&excerpt, &verdict, visit);
	return true;
}

void gmt_leftovers_describe(struct gmt_arena *arena, const struct gmt_leftover *leftover,
			    gmt_inquiry_visitor *visit)
{
	struct excerpt excerpt = { .arena = arena };
	struct gmt_verdict verdict = { 0 };
	if (copy_all(&excerpt, leftover, 1))
		group_by_line(&excerpt, &(struct gmt_suppressions){ 0 }, &verdict);
	if (!arena->failed)
		visit_rows(&excerpt, &verdict, visit);
}
