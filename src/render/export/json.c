/* The JSON report. Its fields are a contract: add to them, and never change or remove one. */
#include "base/json.h"
#include "analysis/common/garbage.h"
#include "analysis/common/rows.h"
#include "render/export/export.h"

static void write_frame(struct gmt_json *json, const char *key, const struct gmt_location *location)
{
	if (!location) {
		gmt_json_text(json, key, NULL);
		return;
	}
	gmt_json_open(json, key, '{');
	gmt_json_text(json, "function", location->function ? location->function : "?");
	gmt_json_text(json, "file", location->file);
	gmt_json_optional(json, "line", location->line ? location->line : GMT_NONE);
	if (location->module) {
		gmt_json_text(json, "module", location->module);
		gmt_json_number(json, "offset", location->offset);
	}
	gmt_json_close(json, '}');
}

static void write_stack(struct gmt_json *json, const char *key, const struct gmt_snapshot *snapshot,
			uint32_t stack)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	gmt_json_open(json, key, '[');
	for (size_t i = 0; i < trace.count; i++)
		write_frame(json, NULL, trace.items[i]);
	gmt_json_close(json, ']');
}

static void open_item(struct gmt_json *json)
{
	gmt_json_break(json);
	gmt_json_open(json, NULL, '{');
}

static void close_with_stack(struct gmt_json *json, const struct gmt_snapshot *snapshot,
			     uint32_t stack)
{
	write_frame(json, "user_frame", gmt_blame(snapshot, stack).location);
	write_stack(json, "stack", snapshot, stack);
	gmt_json_close(json, '}');
}

static void write_pool(struct gmt_json *json, const struct gmt_pool *pool)
{
	gmt_json_open(json, NULL, '{');
	gmt_json_text(json, "name", pool->name);
	gmt_json_text(json, "kind", gmt_pool_kind_names[pool->kind]);
	gmt_json_number(json, "reserved_bytes", pool->reserved_bytes);
	gmt_json_number(json, "live_bytes", pool->live_bytes);
	gmt_json_number(json, "releasable_bytes", pool->releasable_bytes);
	gmt_json_number(json, "pinned_bytes",
			pool->kind == GMT_POOL_OPAQUE || pool->kind == GMT_POOL_ARENA
				? 0
				: gmt_pool_fragmented(pool));
	gmt_json_number(json, "graph_bytes", pool->graph_bytes);
	gmt_json_number(json, "private_bytes", pool->private_bytes);
	gmt_json_number(json, "failed_capture_bytes", pool->failed_capture_bytes);
	gmt_json_number(json, "dead_stream_bytes", pool->dead_stream_bytes);
	gmt_json_number(json, "largest_hole_bytes", pool->largest_hole_bytes);
	gmt_json_close(json, '}');
}

static void write_roles(struct gmt_json *json, struct gmt_roles roles, const struct gmt_roles *peak)
{
	gmt_json_open(json, "roles", '[');
	for (size_t i = 0; i < GMT_ROLE_COUNT; i++) {
		enum gmt_role role = gmt_role_order[i];
		gmt_json_open(json, NULL, '{');
		gmt_json_text(json, "role", gmt_role_names[role]);
		gmt_json_number(json, "bytes", roles.bytes[role]);
		if (peak)
			gmt_json_number(json, "peak_bytes", peak->bytes[role]);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

static void write_known_bytes(struct gmt_json *json, const char *key, uint64_t bytes)
{
	if (bytes)
		gmt_json_number(json, key, bytes);
	else
		gmt_json_text(json, key, NULL);
}

static void write_device(struct gmt_json *json, const struct gmt_snapshot *snapshot, uint32_t index)
{
	const struct gmt_device *device = &snapshot->devices.items[index];
	struct gmt_breakdown sum = gmt_breakdown(snapshot, index);
	open_item(json);
	gmt_json_text(json, "uuid", device->uuid);
	gmt_json_text(json, "name", device->name);
	gmt_json_optional(json, "ordinal", device->ordinal);
	gmt_json_text(json, "source", gmt_source_names[device->source]);
	gmt_json_bool(json, "estimate", device->source != GMT_SOURCE_KERNEL);
	gmt_json_number(json, "capacity_bytes", device->capacity_bytes);
	gmt_json_number(json, "total_bytes", sum.total_bytes);
	gmt_json_number(json, "live_bytes", sum.live_bytes);
	gmt_json_number(json, "pool_reserve_bytes", sum.reserve_bytes);
	gmt_json_number(json, "context_bytes", sum.context_bytes);
	gmt_json_signed(json, "unexplained_bytes", sum.unexplained_bytes);
	gmt_json_number(json, "uncharged_bytes", sum.uncharged_bytes);
	gmt_json_number(json, "peak_total_bytes", device->peak_total_bytes);
	gmt_json_number(json, "peak_live_bytes", device->peak_live_bytes);
	gmt_json_number(json, "peak_context_bytes", device->peak_context_bytes);
	write_stack(json, "peak_stack", snapshot, device->peak_stack);
	struct gmt_roles peak = gmt_roles_of_device(snapshot, index, true);
	write_roles(json, gmt_roles_of_device(snapshot, index, false), &peak);
	gmt_json_open(json, "pools", '[');
	GMT_EACH(pool, snapshot->pools) {
		if (pool->device == index)
			write_pool(json, pool);
	}
	gmt_json_close(json, ']');
	gmt_json_close(json, '}');
}

static void write_site_fields(struct gmt_json *json, const struct gmt_snapshot *snapshot,
			      const struct gmt_site *site)
{
	gmt_json_text(json, "category", gmt_category_names[gmt_kind_category(site->kind)]);
	gmt_json_text(json, "kind",
		      site->kind == GMT_KIND_SEGMENT ? "pool" : gmt_kind_names[site->kind]);
	gmt_json_text(json, "label", site->tag.label);
	gmt_json_number(json, "device", site->device);
	gmt_json_text(json, "pool",
		      site->pool == GMT_NONE ? NULL : snapshot->pools.items[site->pool].name);
}

static void write_site(struct gmt_json *json, const struct gmt_snapshot *snapshot,
		       const struct gmt_site *site, bool at_peak)
{
	open_item(json);
	write_site_fields(json, snapshot, site);
	struct gmt_roles roles = at_peak ? gmt_roles_at_peak(site) : gmt_roles_now(snapshot, site);
	bool is_live = gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE;
	gmt_json_text(json, "role", is_live ? gmt_role_names[gmt_roles_largest(&roles)] : NULL);
	gmt_json_text(json, "module", gmt_site_module(site));
	gmt_json_text(json, "module_class", site->tag.module_class);
	gmt_json_text(json, "held_by", site->held_by ? site->held_by : site->seen.holder);
	gmt_json_number(json, "bytes", at_peak ? site->peak_bytes : site->bytes);
	gmt_json_number(json, "count", at_peak ? site->peak_count : site->count);
	if (site->reach_is_known && !at_peak)
		gmt_json_number(json, "garbage_bytes", gmt_garbage_bytes(site));
	else if (!at_peak)
		gmt_json_text(json, "garbage_bytes", NULL);
	if (site->use_is_known && !at_peak)
		gmt_json_number(json, "idle_bytes", site->idle_bytes);
	else if (!at_peak)
		gmt_json_text(json, "idle_bytes", NULL);
	close_with_stack(json, snapshot, site->stack);
}

static void write_sites(struct gmt_json *json, const struct gmt_snapshot *snapshot)
{
	gmt_json_open(json, "sites", '[');
	GMT_EACH(site, snapshot->sites) {
		if (site->bytes || site->count)
			write_site(json, snapshot, site, false);
	}
	GMT_EACH(pool, snapshot->pools) {
		struct gmt_site reserve = {
			.kind = GMT_KIND_SEGMENT,
			.device = pool->device,
			.pool = (uint32_t)(pool - snapshot->pools.items),
			.stack = pool->stack,
			.bytes = gmt_pool_reserve(pool),
			.count = 1,
		};
		if (reserve.bytes)
			write_site(json, snapshot, &reserve, false);
	}
	gmt_json_close(json, ']');

	gmt_json_open(json, "peak_sites", '[');
	GMT_EACH(site, snapshot->sites) {
		if (site->peak_bytes && gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE)
			write_site(json, snapshot, site, true);
	}
	gmt_json_close(json, ']');
}

static void write_failure(struct gmt_json *json, const struct gmt_snapshot *snapshot,
			  const struct gmt_failure *failure)
{
	gmt_json_open(json, "at_failure", '{');
	gmt_json_number(json, "total_bytes", failure->total_bytes);
	gmt_json_number(json, "live_bytes", failure->live_bytes);
	gmt_json_number(json, "pool_reserve_bytes", failure->reserve_bytes);
	gmt_json_number(json, "largest_hole_bytes", failure->largest_hole_bytes);
	if (failure->device_read)
		gmt_json_number(json, "device_free_bytes", failure->device_free_bytes);
	else
		gmt_json_text(json, "device_free_bytes", NULL);
	struct gmt_budget budget = gmt_budget_of(snapshot, failure);
	write_roles(json, budget.roles, NULL);
	write_known_bytes(json, "limit_bytes", budget.limit_bytes);
	write_known_bytes(json, "needed_bytes", budget.knows_the_rest ? budget.needed_bytes : 0);
	gmt_json_text(json, "module", failure->step.module_path);
	gmt_json_open(json, "holders", '[');
	GMT_EACH(share, failure->shares) {
		open_item(json);
		write_site_fields(json, snapshot, &snapshot->sites.items[share->site]);
		gmt_json_number(json, "bytes", share->bytes);
		gmt_json_number(json, "count", share->count);
		gmt_json_number(json, "pinning_bytes", share->stranded_bytes);
		close_with_stack(json, snapshot, snapshot->sites.items[share->site].stack);
	}
	gmt_json_close(json, ']');
	gmt_json_open(json, "other_processes", '[');
	GMT_EACH(other, failure->neighbours) {
		open_item(json);
		gmt_json_number(json, "pid", other->pid);
		gmt_json_text(json, "name", other->name);
		gmt_json_number(json, "bytes", other->bytes);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
	gmt_json_close(json, '}');
}

static void write_advice(struct gmt_json *json, const struct gmt_finding *finding)
{
	gmt_json_open(json, "advice", '[');
	GMT_EACH(advice, finding->advice) {
		open_item(json);
		gmt_json_text(json, "action", advice->action);
		gmt_json_text(json, "text", advice->text);
		write_known_bytes(json, "saves_bytes", advice->saves_bytes);
		gmt_json_bool(json, "enough", advice->is_enough);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

static void write_tensors(struct gmt_json *json, const struct gmt_snapshot *snapshot)
{
	gmt_json_open(json, "tensors", '[');
	GMT_EACH(tensor, snapshot->tensors) {
		const struct gmt_site *site = &snapshot->sites.items[tensor->site];
		if (gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE)
			continue;
		open_item(json);
		gmt_json_text(json, "name", tensor->name);
		if (tensor->dtype) {
			gmt_json_open(json, "shape", '[');
			GMT_EACH(extent, tensor->shape)
				gmt_json_number(json, NULL, *extent);
			gmt_json_close(json, ']');
		} else {
			gmt_json_text(json, "shape", NULL);
		}
		gmt_json_text(json, "dtype", tensor->dtype);
		gmt_json_number(json, "bytes", tensor->bytes);
		gmt_json_text(json, "role", gmt_role_names[gmt_role_of_tensor(snapshot, tensor)]);
		gmt_json_number(json, "device", site->device);
		write_frame(json, "user_frame", gmt_blame(snapshot, site->stack).location);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

static void write_findings(struct gmt_json *json, const char *key,
			   const struct gmt_snapshot *snapshot, const struct gmt_finding *findings,
			   size_t count)
{
	gmt_json_open(json, key, '[');
	for (size_t i = 0; i < count; i++) {
		const struct gmt_finding *finding = &findings[i];
		open_item(json);
		gmt_json_text(json, "kind", finding->kind->name);
		gmt_json_bool(json, "fails", finding->fails);
		gmt_json_text(json, "excused_by", finding->excused_by);
		gmt_json_number(json, "bytes", finding->bytes);
		gmt_json_number(json, "count", finding->count);
		gmt_json_optional(json, "device", finding->device);
		gmt_json_text(json, "summary", finding->summary);
		gmt_json_text(json, "evidence", finding->evidence);
		gmt_json_text(json, "held_by", finding->held_by);
		gmt_json_text(json, "fix", finding->fix);
		write_advice(json, finding);
		gmt_json_real(json, "bytes_per_second", finding->bytes_per_second);
		gmt_json_real(json, "seconds_to_full", finding->seconds_to_full);
		if (finding->bad_free) {
			gmt_json_text(json, "misuse", gmt_misuse_names[finding->bad_free->misuse]);
			gmt_json_number(json, "address", finding->bad_free->address);
			write_stack(json, "allocation_stack", snapshot,
				    finding->bad_free->allocation_stack);
			write_stack(json, "first_free_stack", snapshot,
				    finding->bad_free->first_free_stack);
		}
		if (finding->failure && finding->failure->has_state)
			write_failure(json, snapshot, finding->failure);
		close_with_stack(json, snapshot, finding->stack);
	}
	gmt_json_close(json, ']');
}

static void write_buffers(struct gmt_json *json, const struct gmt_snapshot *snapshot)
{
	gmt_json_open(json, "buffers", '[');
	GMT_EACH(buffer, snapshot->buffers) {
		open_item(json);
		gmt_json_number(json, "address", buffer->address);
		gmt_json_number(json, "bytes", buffer->bytes);
		gmt_json_real(json, "age_seconds", (double)buffer->age_ms / 1000);
		write_site_fields(json, snapshot, &snapshot->sites.items[buffer->site]);
		close_with_stack(json, snapshot, snapshot->sites.items[buffer->site].stack);
	}
	gmt_json_close(json, ']');
}

static void write_remarks(struct gmt_json *json, const struct gmt_snapshot *snapshot)
{
	gmt_json_open(json, "notes", '[');
	GMT_EACH(note, snapshot->notes)
		gmt_json_text(json, NULL, note->text);
	gmt_json_close(json, ']');
	gmt_json_open(json, "marks", '[');
	GMT_EACH(mark, snapshot->marks) {
		open_item(json);
		gmt_json_text(json, "name", mark->name);
		gmt_json_number(json, "count", mark->count);
		gmt_json_number(json, "first_live_bytes", mark->first_live_bytes);
		gmt_json_number(json, "last_live_bytes", mark->last_live_bytes);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

static void write_process(struct gmt_json *json, const struct gmt_member *member, bool with_buffers)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	open_item(json);
	gmt_json_number(json, "pid", snapshot->process.pid);
	gmt_json_real(json, "time", snapshot->time);
	gmt_json_text(json, "trigger", gmt_trigger_names[snapshot->trigger]);
	gmt_json_text(json, "ending", snapshot->ending ? gmt_ending_names[snapshot->ending] : NULL);
	gmt_json_text(json, "host", snapshot->process.host);
	gmt_json_text(json, "run", snapshot->process.run);
	gmt_json_optional(json, "rank", snapshot->process.rank);
	gmt_json_text(json, "command", snapshot->process.command);
	gmt_json_text(json, "language", snapshot->process.language);
	gmt_json_bool(json, "simulated", snapshot->process.simulated);
	gmt_json_text(json, "snapshot", snapshot->path);
	gmt_json_number(json, "dropped", snapshot->dropped);
	gmt_json_text(json, "verdict",
		      gmt_answer_names[gmt_findings_answer(snapshot, &member->verdict)]);
	write_remarks(json, snapshot);
	gmt_json_open(json, "devices", '[');
	for (uint32_t i = 0; i < snapshot->devices.count; i++)
		write_device(json, snapshot, i);
	gmt_json_close(json, ']');
	write_findings(json, "findings", snapshot, member->verdict.findings.items,
		       member->verdict.findings.count);
	write_findings(json, "inconclusive", snapshot, member->verdict.doubts.items,
		       member->verdict.doubts.count);
	write_findings(json, "caches", snapshot, member->verdict.caches.items,
		       member->verdict.caches.count);
	write_sites(json, snapshot);
	write_tensors(json, snapshot);
	if (with_buffers)
		write_buffers(json, snapshot);
	gmt_json_close(json, '}');
}

static void write_merged(struct gmt_json *json, const char *key, const struct gmt_job *job,
			 struct gmt_merged_list list)
{
	gmt_json_open(json, key, '[');
	GMT_EACH(merged, list) {
		if (merged->finding && gmt_finding_is_doubt(merged->finding))
			continue;
		open_item(json);
		if (merged->finding) {
			gmt_json_text(json, "kind", merged->finding->kind->name);
			gmt_json_bool(json, "fails", merged->finding->fails);
		}
		gmt_json_number(json, "bytes", merged->bytes);
		gmt_json_open(json, "processes", '[');
		GMT_EACH(member, merged->members)
			gmt_json_number(json, NULL, (uint64_t)(*member - job->members.items));
		gmt_json_close(json, ']');
		close_with_stack(json, merged->member->snapshot, merged->stack);
	}
	gmt_json_close(json, ']');
}

static void write_job(struct gmt_json *json, struct gmt_arena *arena, const struct gmt_job *job)
{
	struct gmt_oddities oddities = gmt_job_odd_ranks(arena, job);
	gmt_json_open(json, "job", '{');
	gmt_json_number(json, "status", job->status);
	gmt_json_open(json, "incomplete", '[');
	if (job->death)
		gmt_json_text(json, NULL, job->death);
	GMT_EACH(gap, job->gaps)
		gmt_json_text(json, NULL, *gap);
	gmt_json_close(json, ']');
	write_merged(json, "findings", job, gmt_job_merge_findings(arena, job));
	write_merged(json, "idle_contexts", job, gmt_job_idle_contexts(arena, job));
	gmt_json_open(json, "odd_ranks", '[');
	GMT_EACH(oddity, oddities)
		gmt_json_number(json, NULL, oddity->member->snapshot->process.rank);
	gmt_json_close(json, ']');
	gmt_json_open(json, "suppressions", '[');
	GMT_EACH(suppression, job->suppressions) {
		open_item(json);
		gmt_json_text(json, "pattern", suppression->pattern);
		gmt_json_number(json, "line", suppression->line);
		gmt_json_number(json, "count", suppression->used_count);
		gmt_json_number(json, "bytes", suppression->used_bytes);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
	gmt_json_close(json, '}');
}

void gmt_render_json(const struct gmt_rendering *rendering)
{
	struct gmt_json json = { .out = rendering->out };
	gmt_json_open(&json, NULL, '{');
	gmt_json_open(&json, "processes", '[');
	GMT_EACH(member, rendering->job->members)
		write_process(&json, member, rendering->buffers);
	gmt_json_close(&json, ']');
	gmt_json_break(&json);
	write_job(&json, rendering->arena, rendering->job);
	gmt_json_close(&json, '}');
	gmt_out_raw(rendering->out, "\n");
}

static void write_changes(struct gmt_json *json, const char *key, const struct gmt_diff *diff)
{
	gmt_json_open(json, key, '[');
	GMT_EACH(change, diff->changes) {
		open_item(json);
		gmt_json_text(json, "category", gmt_category_names[change->category]);
		gmt_json_text(json, "kind",
			      change->site ? gmt_kind_names[change->site->kind] : "pool");
		gmt_json_text(json, "label",
			      change->site ? change->site->tag.label : change->pool->name);
		gmt_json_text(json, "role",
			      change->category == GMT_CATEGORY_LIVE
				      ? gmt_role_names[gmt_change_role(change)]
				      : NULL);
		gmt_json_signed(json, "change_bytes", gmt_change_bytes(change));
		gmt_json_number(json, "before_bytes", change->bytes[GMT_DIFF_BEFORE]);
		gmt_json_number(json, "after_bytes", change->bytes[GMT_DIFF_AFTER]);
		gmt_json_number(json, "before_count", change->count[GMT_DIFF_BEFORE]);
		gmt_json_number(json, "after_count", change->count[GMT_DIFF_AFTER]);
		write_frame(json, "user_frame", change->place.location);
		write_stack(json, "stack", change->snapshot,
			    change->site ? change->site->stack : change->pool->stack);
		gmt_json_close(json, '}');
	}
	gmt_json_close(json, ']');
}

void gmt_render_diff_json(const struct gmt_rendering *rendering, const struct gmt_diff *diff)
{
	struct gmt_json json = { .out = rendering->out };
	gmt_json_open(&json, NULL, '{');
	for (enum gmt_diff_side side = GMT_DIFF_BEFORE; side <= GMT_DIFF_AFTER; side++) {
		gmt_json_open(&json, side == GMT_DIFF_BEFORE ? "before" : "after", '{');
		gmt_json_number(&json, "processes", diff->processes[side]);
		gmt_json_number(&json, "total_bytes", diff->sums[side].total_bytes);
		gmt_json_number(&json, "live_bytes", diff->sums[side].live_bytes);
		gmt_json_number(&json, "pool_reserve_bytes", diff->sums[side].reserve_bytes);
		gmt_json_number(&json, "context_bytes", diff->sums[side].context_bytes);
		gmt_json_number(&json, "peak_total_bytes", diff->peak_total_bytes[side]);
		gmt_json_number(&json, "peak_live_bytes", diff->peak_live_bytes[side]);
		write_roles(&json, diff->roles[side], &diff->peak_roles[side]);
		gmt_json_close(&json, '}');
	}
	write_changes(&json, "changes", diff);
	if (diff->peaks)
		write_changes(&json, "peak_changes", diff->peaks);
	gmt_json_close(&json, '}');
	gmt_out_raw(rendering->out, "\n");
}
