#include "tracer/api/live_blocks.h"

#include "analysis/findings/growing.h"
#include "analysis/gate.h"
#include "base/map.h"
#include "tracer/core/adapter.h"
#include "tracer/core/settings.h"
#include "tracer/core/stage.h"
#include "tracer/dump/holders.h"
#include "tracer/dump/symbolize.h"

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

static uint32_t copy_module(struct excerpt *excerpt, const struct gmt_module_record *module)
{
	if (!module || index_of(excerpt, module) != GMT_NONE)
		return index_of(excerpt, module);
	struct gmt_module *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.modules);
	if (added)
		*added = (struct gmt_module){ .path = module->path };
	return remember(excerpt, module, excerpt->snapshot.modules.count);
}

static uint32_t copy_frame(struct excerpt *excerpt, const struct gmt_frame_record *frame)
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
static uint32_t copy_pool(struct excerpt *excerpt, const struct gmt_pool_record *pool)
{
	if (!pool || index_of(excerpt, pool) != GMT_NONE)
		return index_of(excerpt, pool);
	struct gmt_pool *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.pools);
	if (added)
		*added = (struct gmt_pool){ .name = pool->name, .kind = pool->kind };
	return remember(excerpt, pool, excerpt->snapshot.pools.count);
}

static uint32_t copy_site(struct excerpt *excerpt, const struct gmt_listed_block *block)
{
	if (index_of(excerpt, block->key.callsite) != GMT_NONE)
		return index_of(excerpt, block->key.callsite);
	struct gmt_site *added = GMT_APPEND(excerpt->arena, excerpt->snapshot.sites);
	if (added)
		*added = (struct gmt_site){ .kind = block->key.kind,
					    .pool = copy_pool(excerpt, block->key.pool),
					    .stack = copy_stack(excerpt,
								block->key.callsite->node) };
	return remember(excerpt, block->key.callsite, excerpt->snapshot.sites.count);
}

static bool copy_all(struct excerpt *excerpt, const struct gmt_listed_block *blocks, size_t count)
{
	struct gmt_snapshot *snapshot = &excerpt->snapshot;
	snapshot->process = gmt_this_process;
	for (size_t i = 0; i < count; i++) {
		uint32_t site = copy_site(excerpt, &blocks[i]);
		struct gmt_buffer *buffer = GMT_APPEND(excerpt->arena, snapshot->buffers);
		if (excerpt->arena->failed)
			return false;
		*buffer = (struct gmt_buffer){ .address = blocks[i].address,
					       .bytes = blocks[i].bytes,
					       .site = site };
		snapshot->sites.items[site].bytes += blocks[i].bytes;
		snapshot->sites.items[site].count++;
	}
	if (!gmt_symbolize_here(excerpt->arena, snapshot))
		return false;
	gmt_roles_assign(snapshot);
	return true;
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
		       gmt_api_visitor *visit)
{
	const struct gmt_snapshot *snapshot = &excerpt->snapshot;
	GMT_EACH(finding, verdict->findings) {
		const struct gmt_site *site = &snapshot->sites.items[finding->site];
		const struct gmt_location *location = finding->place.location;
		visit(&(struct gmt_api_row){
			.bytes = finding->bytes,
			.count = finding->count,
			.what = gmt_breakdown_describe(excerpt->arena, site, finding->count),
			.place = gmt_blame_text(excerpt->arena, snapshot, location),
			.file = location ? location->file : NULL,
			.line = location ? location->line : 0,
			.held_by = site->held_by,
			.fix = site->held_by ? gmt_growing_fix(excerpt->arena, snapshot, site, NULL)
					     : NULL,
		});
	}
}

bool gmt_live_blocks_explain(struct gmt_arena *arena, const struct gmt_listed_block *blocks,
			     size_t count, gmt_api_visitor *visit, struct gmt_error *error)
{
	struct excerpt excerpt = { .arena = arena };
	struct gmt_job job = { .options = gmt_settings()->options };
	struct gmt_verdict verdict = { 0 };
	if (!gmt_gate_prepare(arena, &job, error))
		return false;
	if (copy_all(&excerpt, blocks, count)) {
		gmt_adapters_amend(arena, &excerpt.snapshot);
		group_by_line(&excerpt, &job.suppressions, &verdict);
	}
	if (arena->failed)
		return gmt_fail(error, "no memory was left to say what is live");
	if (job.options.holders_s)
		gmt_holders_find(arena, &excerpt.snapshot, &verdict, job.options.holders_s);
	size_t kept = 0;
	GMT_EACH(finding, verdict.findings) {
		if (!gmt_suppress_find_holder(&job.suppressions,
					      excerpt.snapshot.sites.items[finding->site].held_by))
			verdict.findings.items[kept++] = *finding;
	}
	verdict.findings.count = kept;
	visit_rows(&excerpt, &verdict, visit);
	return true;
}

void gmt_live_blocks_describe(struct gmt_arena *arena, const struct gmt_listed_block *block,
			      gmt_api_visitor *visit)
{
	struct excerpt excerpt = { .arena = arena };
	struct gmt_verdict verdict = { 0 };
	if (copy_all(&excerpt, block, 1))
		group_by_line(&excerpt, &(struct gmt_suppressions){ 0 }, &verdict);
	if (!arena->failed)
		visit_rows(&excerpt, &verdict, visit);
}
