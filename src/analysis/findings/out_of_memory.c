#include <inttypes.h>

#include "analysis/common/rows.h"
#include "analysis/findings/finding.h"

enum { MAX_HOLDERS = 4, MAX_OTHERS = 3, TRIFLE_SHARE = 20 };

static const char *describe_moment(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				   const struct gmt_failure *failure)
{
	static const char *const moments[] = {
		[GMT_PHASE_BUILD] = ", for a model's weights",
		[GMT_PHASE_FORWARD] = ", in a forward pass",
		[GMT_PHASE_TRAINING_FORWARD] = ", in a forward pass",
		[GMT_PHASE_BACKWARD] = ", in the backward pass",
		[GMT_PHASE_OPTIMIZER] = ", in the optimizer's step",
		[GMT_PHASE_STATE] = ", for the optimizer's state",
		[GMT_PHASE_KV_CACHE] = ", for the key-value cache",
		[GMT_PHASE_TEMPORARY] = ", for temporaries",
		[GMT_PHASE_GATHER] = ", while gathering results",
	};
	const struct gmt_step *step = &failure->step;
	enum gmt_phase phase = gmt_phase_at(snapshot, failure->stack);
	if (phase == GMT_PHASE_FORWARD && step->module_path && step->module_class)
		return gmt_arena_printf(arena, ", in the forward pass of %s (%s)",
					step->module_path, step->module_class);
	const struct gmt_workspace *workspace = gmt_workspace_at(snapshot, failure->stack);
	if (workspace && !phase && failure->pool == GMT_NONE)
		return gmt_arena_printf(arena, ", for %s", workspace->name);
	return phase < GMT_LENGTH(moments) && moments[phase] ? moments[phase] : "";
}

static void advise(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
		   struct gmt_finding *finding)
{
	const struct gmt_failure *failure = finding->failure;
	uint64_t capacity = snapshot->devices.items[failure->device].capacity_bytes;
	uint64_t overhead =
		gmt_excess(failure->total_bytes, failure->live_bytes + failure->reserve_bytes);
	if (failure->has_state) {
		struct gmt_budget budget = gmt_budget_of(snapshot, failure);
		finding->advice = gmt_advise(arena, &budget);
	}
	if (finding->advice.count)
		finding->fix = finding->advice.items[0].text;
	else if (capacity && failure->request_bytes > gmt_excess(capacity, overhead))
		finding->fix =
			"the request alone is more than this GPU has room for; check how its size is worked out";
}

static void find(struct gmt_search *search)
{
	struct gmt_arena *arena = search->arena;
	GMT_EACH(failure, search->snapshot->failures) {
		struct gmt_finding *finding = gmt_findings_add(
			arena, search->snapshot, search->verdict, &gmt_finding_out_of_memory,
			failure->stack, failure->request_bytes);
		if (!finding)
			return;
		finding->count = failure->count;
		finding->device = failure->device;
		finding->failure = failure;
		finding->summary =
			gmt_arena_printf(arena, "asked for %s and did not get it%s%s",
					 gmt_size(failure->request_bytes).text,
					 gmt_finding_times(arena, failure->count),
					 describe_moment(arena, search->snapshot, failure));
		advise(arena, search->snapshot, finding);
	}
}

static void describe_room(struct gmt_details *details, const struct gmt_budget *budget)
{
	struct gmt_arena *arena = details->arena;
	const struct gmt_failure *failure = budget->failure;
	const char *setting = budget->framework->limit_setting;
	if (budget->limit_bytes)
		GMT_ADD_DETAIL(details, "limit", 0, "%s, from %s",
			       gmt_size(budget->limit_bytes).text,
			       setting ? setting : "the pool's own setting");
	else if (budget->is_limited)
		GMT_ADD_DETAIL(
			details, "limit", 0,
			"the GPU has room, so a memory limit on this process or its pool refused it%s%s",
			setting ? ", such as " : "", setting ? setting : "");
	GMT_ADD_DETAIL(details, "in use", 0, "%s by this process on %s, of which %s was live",
		       gmt_size(failure->total_bytes).text,
		       gmt_device_label(arena, &budget->snapshot->devices.items[failure->device]),
		       gmt_size(failure->live_bytes).text);
	const char *room =
		gmt_arena_printf(arena, "%s on the GPU",
				 failure->device_read ? gmt_size(failure->device_free_bytes).text
						      : "an unknown amount");
	if (failure->reserve_bytes)
		room = gmt_arena_printf(arena, "%s, and %s in pools", room,
					gmt_size(failure->reserve_bytes).text);
	if (failure->reserve_bytes && failure->largest_hole_bytes)
		room = gmt_arena_printf(arena, "%s, in pieces of at most %s", room,
					gmt_size(failure->largest_hole_bytes).text);
	GMT_ADD_DETAIL(details, "free", 0, "%s", room);
}

/* Returns how many it has added. */
static size_t describe_live(struct gmt_details *details, const struct gmt_budget *budget)
{
	struct gmt_arena *arena = details->arena;
	const struct gmt_snapshot *snapshot = budget->snapshot;
	struct gmt_rows rows = gmt_failure_rows(arena, snapshot, budget->failure);
	size_t shown = 0;
	if (!details->all)
		gmt_rows_by_role(arena, &rows);
	GMT_EACH(row, rows) {
		bool is_trifle = row->bytes < budget->failure->live_bytes / TRIFLE_SHARE;
		if (!details->all && (shown == MAX_HOLDERS || is_trifle))
			break;
		const char *holder = gmt_row_holder(arena, row);
		const char *parts = gmt_row_parts(arena, snapshot, row);
		GMT_ADD_DETAIL(details, shown++ ? "" : "holders", row->bytes, "%s, %s%s%s%s%s",
			       row->what, gmt_row_place(arena, snapshot, row), holder ? ", " : "",
			       holder ? holder : "", parts ? ": " : "", parts ? parts : "");
	}
	return shown;
}

/* The context's overhead matters unless a pool's limit refused. An earlier release kept no sites,
 * so its live memory is here too. */
static void describe_shares(struct gmt_details *details, const struct gmt_budget *budget,
			    size_t shown)
{
	struct gmt_arena *arena = details->arena;
	const struct gmt_snapshot *snapshot = budget->snapshot;
	const struct gmt_failure *failure = budget->failure;
	GMT_EACH(share, failure->shares) {
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		bool is_live = gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE;
		bool matters = shown <= MAX_HOLDERS && (is_live || !budget->limit_bytes) &&
			       share->bytes >= failure->total_bytes / TRIFLE_SHARE;
		if (!(is_live && failure->sites.count) && (matters || details->all))
			GMT_ADD_DETAIL(details, shown++ ? "" : "holders", share->bytes, "%s, %s",
				       gmt_breakdown_describe(arena, site, share->count),
				       gmt_blame_stack_text(arena, snapshot, site->stack));
	}
	const char *name = "stranded";
	GMT_EACH(share, failure->shares) {
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		uint64_t bytes = share->stranded_bytes;
		if (!bytes || bytes < share->bytes ||
		    bytes < failure->reserve_bytes / TRIFLE_SHARE ||
		    bytes < budget->room_bytes / TRIFLE_SHARE / 5)
			continue;
		GMT_ADD_DETAIL(details, name, bytes, "of the pool, in gaps around %s (%s), %s",
			       gmt_breakdown_describe(arena, site, share->count),
			       gmt_size(share->bytes).text,
			       gmt_blame_stack_text(arena, snapshot, site->stack));
		name = "";
	}
}

static void describe_needs(struct gmt_details *details, const struct gmt_budget *budget)
{
	const struct gmt_step *step = &budget->failure->step;
	bool is_inside = step->layers_done < step->layers && budget->layers_bytes;
	if (budget->knows_the_rest && step->tokens > step->tokens_done && !budget->layers_bytes)
		GMT_ADD_DETAIL(details, "needs", 0,
			       "about %s for all %" PRIu64 " tokens; %" PRIu64 " were done",
			       gmt_size(budget->needed_bytes).text, step->tokens,
			       step->tokens_done);
	else if (budget->knows_the_rest)
		GMT_ADD_DETAIL(details, "needs", 0, "about %s for the whole %s%s",
			       gmt_size(budget->needed_bytes).text,
			       budget->is_training ? "step" : "pass",
			       is_inside ? gmt_arena_printf(details->arena,
							    "; %" PRIu64 " of %" PRIu64
							    " layers were done",
							    step->layers_done, step->layers)
					 : "");
}

static void describe(struct gmt_details *details, const struct gmt_snapshot *snapshot,
		     const struct gmt_finding *finding)
{
	const struct gmt_failure *failure = finding->failure;
	if (!failure->has_state)
		return;
	struct gmt_budget budget = gmt_budget_of(snapshot, failure);
	describe_room(details, &budget);
	describe_shares(details, &budget, describe_live(details, &budget));
	size_t most = budget.limit_bytes ? 0 : MAX_OTHERS;
	for (size_t i = 0; i < failure->neighbours.count && (i < most || details->all); i++) {
		const struct gmt_neighbour *other = &failure->neighbours.items[i];
		GMT_ADD_DETAIL(details, i ? "" : "others", other->bytes, "pid %" PRIu32 " %s",
			       other->pid, other->name ? other->name : "");
	}
	describe_needs(details, &budget);
	if (!finding->fix)
		GMT_ADD_DETAIL(details, "cause", 0, "%s",
			       "not known: nothing here points to one change that would help");
}

const struct gmt_finding_kind gmt_finding_out_of_memory = {
	.name = "out-of-memory",
	.tag = "OUT OF MEMORY",
	.severity = GMT_SEVERITY_FATAL,
	.short_tag = "OOM",
	.find = find,
	.describe = describe,
};
