#include "model/schema.h"

/* Limits on the length of lists, all far above what the library writes. */
enum { FEW = 4096, MANY = 1 << 22, MOST = 1 << 26 };

#define FIELD_AS(name, record, member, kind) \
	.key = (name), .offset = offsetof(struct gmt_##record, member), .type = GMT_FIELD_##kind
#define FIELD(record, member, kind) FIELD_AS(#member, record, member, kind)
#define TAG(member, kind) FIELD_AS(#member, site, tag.member, kind)
#define SEEN(member, kind) FIELD_AS("seen_" #member, site, seen.member, kind)
#define INTO(list) .target = offsetof(struct gmt_snapshot, list)

static const struct gmt_field process_fields[] = {
	{ FIELD(process, pid, U32), .required = true },
	{ FIELD(process, parent_pid, U32) },
	{ FIELD(process, host, TEXT), .required = true },
	{ FIELD(process, run, TEXT), .required = true },
	{ FIELD(process, job, TEXT) },
	{ FIELD(process, rank, OPTIONAL) },
	{ FIELD(process, world_size, OPTIONAL) },
	{ FIELD(process, start_time, REAL) },
	{ FIELD(process, command, TEXT), .required = true },
	{ FIELD(process, directory, TEXT) },
	{ FIELD(process, language, TEXT) },
	{ FIELD(process, simulated, BOOL) },
	{ 0 },
};
static const struct gmt_record process = { sizeof(struct gmt_process), process_fields };

static const struct gmt_field note_fields[] = {
	{ FIELD(note, text, TEXT), .required = true },
	{ 0 },
};
static const struct gmt_record note = { sizeof(struct gmt_note), note_fields };

static const struct gmt_field run_record_fields[] = {
	{ FIELD(run_record, run, TEXT), .required = true },
	{ FIELD(run_record, host, TEXT) },
	{ FIELD(run_record, command, TEXT) },
	{ FIELD(run_record, start_time, REAL), .required = true },
	{ FIELD(run_record, end_time, REAL) },
	{ FIELD(run_record, traced_nothing, BOOL) },
	{ FIELD(run_record, is_rejected, BOOL) },
	{ FIELD(run_record, absent_count, U32) },
	{ FIELD(run_record, absent_fails, BOOL) },
	{ FIELD(run_record, gaps, RECORDS), .record = &note, .max_count = MANY },
	{ 0 },
};
const struct gmt_record gmt_schema_run_record = { sizeof(struct gmt_run_record),
						  run_record_fields };

static const struct gmt_field high_share_fields[] = {
	{ FIELD(high_share, site, INDEX), INTO(sites), .required = true },
	{ FIELD(high_share, window, U32) },
	{ FIELD(high_share, bytes, U64) },
	{ 0 },
};
static const struct gmt_record high_share = { sizeof(struct gmt_high_share), high_share_fields };

static const struct gmt_field device_fields[] = {
	{ FIELD(device, uuid, TEXT), .required = true },
	{ FIELD(device, name, TEXT) },
	{ FIELD(device, ordinal, OPTIONAL) },
	{ FIELD(device, source, NAME), .names = gmt_source_names, .required = true },
	{ FIELD(device, capacity_bytes, U64) },
	{ FIELD(device, total_bytes, U64) },
	{ FIELD(device, peak_total_bytes, U64) },
	{ FIELD(device, peak_context_bytes, U64) },
	{ FIELD(device, peak_live_bytes, U64) },
	{ FIELD(device, peak_stack, INDEX), INTO(stacks) },
	{ FIELD(device, total_at_peak_bytes, U64) },
	{ FIELD(device, total_highs, NUMBERS), .max_count = GMT_MAX_WINDOWS },
	{ FIELD(device, live_highs, NUMBERS), .max_count = GMT_MAX_WINDOWS },
	{ FIELD(device, context_highs, NUMBERS), .max_count = GMT_MAX_WINDOWS },
	{ FIELD(device, high_shares, ROWS), .record = &high_share, .max_count = FEW },
	{ 0 },
};
static const struct gmt_record device = { sizeof(struct gmt_device), device_fields };

static const struct gmt_field pool_fields[] = {
	{ FIELD(pool, name, TEXT), .required = true },
	{ FIELD(pool, kind, NAME), .names = gmt_pool_kind_names, .required = true },
	{ FIELD(pool, device, INDEX), INTO(devices), .required = true },
	{ FIELD(pool, reserved_bytes, U64) },
	{ FIELD(pool, live_bytes, U64) },
	{ FIELD(pool, releasable_bytes, U64) },
	{ FIELD(pool, graph_bytes, U64) },
	{ FIELD(pool, private_bytes, U64) },
	{ FIELD(pool, failed_capture_bytes, U64) },
	{ FIELD(pool, dead_stream_bytes, U64) },
	{ FIELD(pool, is_paged, BOOL) },
	{ FIELD(pool, largest_hole_bytes, U64) },
	{ FIELD(pool, limit_bytes, U64) },
	{ FIELD(pool, stack, INDEX), INTO(stacks) },
	{ 0 },
};
static const struct gmt_record pool = { sizeof(struct gmt_pool), pool_fields };

static const struct gmt_field reserve_fields[] = {
	{ FIELD(reserve, pool, INDEX), INTO(pools), .required = true },
	{ FIELD(reserve, stack, INDEX), INTO(stacks) },
	{ FIELD(reserve, hold, NAME), .names = gmt_hold_names, .required = true },
	{ FIELD(reserve, bytes, U64) },
	{ FIELD(reserve, steps, U64) },
	{ FIELD(reserve, first_event, U64) },
	{ FIELD(reserve, last_event, U64) },
	{ FIELD(reserve, first_bytes, U64) },
	{ FIELD(reserve, last_bytes, U64) },
	{ 0 },
};
static const struct gmt_record reserve = { sizeof(struct gmt_reserve), reserve_fields };

static const struct gmt_field site_fields[] = {
	{ FIELD(site, kind, NAME), .names = gmt_kind_names, .required = true },
	{ FIELD(site, device, INDEX), INTO(devices), .required = true },
	{ FIELD(site, pool, INDEX), INTO(pools) },
	{ FIELD(site, stack, INDEX), INTO(stacks) },
	{ TAG(label, TEXT) },
	{ TAG(module_class, TEXT) },
	{ TAG(module_path, TEXT) },
	{ TAG(own, BOOL) },
	{ TAG(records_graph, BOOL) },
	{ TAG(builds_module, BOOL) },
	{ FIELD_AS("in_piece", site, tag.in_operation, BOOL) },
	{ FIELD(site, bytes, U64) },
	{ FIELD(site, count, U64) },
	{ FIELD(site, peak_bytes, U64) },
	{ FIELD(site, peak_count, U64) },
	{ FIELD(site, swept_bytes, U64) },
	{ FIELD(site, swept_count, U64) },
	{ FIELD(site, static_bytes, U64) },
	{ FIELD(site, static_count, U64) },
	{ FIELD_AS("pinning_bytes", site, stranded_bytes, U64) },
	{ FIELD(site, use_is_known, BOOL) },
	{ FIELD(site, idle_bytes, U64) },
	{ FIELD(site, idle_count, U64) },
	{ FIELD(site, idle_event, U64) },
	{ FIELD(site, allocations, U64) },
	{ FIELD(site, allocated_bytes, U64) },
	{ FIELD_AS("occasions", site, bursts, U64) },
	{ FIELD(site, last_event, U64) },
	{ FIELD(site, loop_last_event, U64) },
	{ FIELD(site, collected_bytes, U64) },
	{ FIELD(site, collections, U64) },
	{ FIELD(site, max_collected_bytes, U64) },
	{ FIELD(site, floors, NUMBERS), .max_count = GMT_MAX_WINDOWS },
	{ FIELD(site, backward_freed_bytes, U64) },
	{ FIELD(site, backward_kept_bytes, U64) },
	{ FIELD(site, peak_passing_bytes, U64) },
	{ SEEN(bytes, U64) },
	{ SEEN(weights_bytes, U64) },
	{ SEEN(gradients_bytes, U64) },
	{ SEEN(optimizer_bytes, U64) },
	{ SEEN(kv_cache_bytes, U64) },
	{ SEEN(shown_bytes, U64) },
	{ SEEN(holder, TEXT) },
	{ FIELD(site, reached_bytes, U64) },
	{ FIELD(site, reached_event, U64) },
	{ FIELD(site, reach_is_known, BOOL) },
	{ FIELD(site, garbage_bytes, U64) },
	{ FIELD(site, garbage_count, U64) },
	{ FIELD(site, outlived_bytes, U64) },
	{ FIELD(site, held_by, TEXT) },
	{ FIELD(site, held_as, TEXT) },
	{ FIELD(site, limited_by, TEXT) },
	{ FIELD(site, limit_entries, U64) },
	{ FIELD(site, held_entries, U64) },
	{ 0 },
};
static const struct gmt_record site = { sizeof(struct gmt_site), site_fields };

static const struct gmt_field cohort_fields[] = {
	{ FIELD(cohort, count, U64) },
	{ FIELD(cohort, bytes, U64) },
	{ FIELD(cohort, passes, U64) },
	{ FIELD(cohort, reused, U64) },
	{ 0 },
};
static const struct gmt_record cohort = { sizeof(struct gmt_cohort), cohort_fields };

static const struct gmt_field pile_fields[] = {
	{ FIELD(pile, site, INDEX), INTO(sites), .required = true },
	{ FIELD(pile, first_event, U64) },
	{ FIELD(pile, last_event, U64) },
	{ FIELD(pile, cohorts, ROWS), .record = &cohort, .max_count = GMT_MAX_WINDOWS },
	{ FIELD(pile, freed_event, U64) },
	{ FIELD(pile, ran_out, BOOL) },
	{ FIELD(pile, use_is_known, BOOL) },
	{ FIELD(pile, read, U64) },
	{ FIELD(pile, rereads, U64) },
	{ FIELD(pile, reused_early, U64) },
	{ FIELD(pile, loop_first_event, U64) },
	{ FIELD(pile, longest_life, U64) },
	{ FIELD(pile, copies, U64) },
	{ FIELD(pile, other_passes, U64) },
	{ FIELD(pile, other_event, U64) },
	{ 0 },
};
static const struct gmt_record pile = { sizeof(struct gmt_pile), pile_fields };

static const struct gmt_field bad_free_fields[] = {
	{ FIELD(bad_free, misuse, NAME), .names = gmt_misuse_names, .required = true },
	{ FIELD(bad_free, address, U64) },
	{ FIELD(bad_free, bytes, U64) },
	{ FIELD(bad_free, count, U64) },
	{ FIELD(bad_free, stack, INDEX), INTO(stacks) },
	{ FIELD(bad_free, allocation_stack, INDEX), INTO(stacks) },
	{ FIELD(bad_free, first_free_stack, INDEX), INTO(stacks) },
	{ 0 },
};
static const struct gmt_record bad_free = { sizeof(struct gmt_bad_free), bad_free_fields };

static const struct gmt_field share_fields[] = {
	{ FIELD(share, site, INDEX), INTO(sites), .required = true },
	{ FIELD(share, bytes, U64) },
	{ FIELD(share, count, U64) },
	{ FIELD(share, idle_bytes, U64) },
	{ FIELD_AS("pinning_bytes", share, stranded_bytes, U64) },
	{ 0 },
};
static const struct gmt_record share = { sizeof(struct gmt_share), share_fields };

static const struct gmt_field neighbour_fields[] = {
	{ FIELD(neighbour, pid, U32) },
	{ FIELD(neighbour, name, TEXT) },
	{ FIELD(neighbour, bytes, U64) },
	{ 0 },
};
static const struct gmt_record neighbour = { sizeof(struct gmt_neighbour), neighbour_fields };

static const struct gmt_field step_fields[] = {
	{ FIELD(step, module_path, TEXT) },    { FIELD(step, module_class, TEXT) },
	{ FIELD(step, model_base, TEXT) },     { FIELD(step, layers, U64) },
	{ FIELD(step, layers_done, U64) },     { FIELD(step, layer_input_bytes, U64) },
	{ FIELD(step, output_bytes, U64) },    { FIELD(step, batch, U64) },
	{ FIELD(step, tokens, U64) },	       { FIELD(step, tokens_done, U64) },
	{ FIELD(step, trainable_bytes, U64) }, { FIELD(step, float32_bytes, U64) },
	{ FIELD(step, state_bytes, U64) },     { FIELD(step, is_eval, BOOL) },
	{ FIELD(step, has_optimizer, BOOL) },  { 0 },
};
static const struct gmt_record step = { sizeof(struct gmt_step), step_fields };

static const struct gmt_field failure_fields[] = {
	{ FIELD(failure, device, INDEX), INTO(devices), .required = true },
	{ FIELD(failure, stack, INDEX), INTO(stacks) },
	{ FIELD(failure, request_bytes, U64) },
	{ FIELD(failure, count, U64) },
	{ FIELD(failure, event, U64) },
	{ FIELD_AS("examined", failure, has_state, BOOL) },
	{ FIELD(failure, total_bytes, U64) },
	{ FIELD(failure, live_bytes, U64) },
	{ FIELD(failure, reserve_bytes, U64) },
	{ FIELD(failure, largest_hole_bytes, U64) },
	{ FIELD(failure, device_read, BOOL) },
	{ FIELD(failure, device_free_bytes, U64) },
	{ FIELD(failure, pool, INDEX), INTO(pools) },
	{ FIELD(failure, in_backward, BOOL) },
	{ FIELD(failure, was_printed, BOOL) },
	{ FIELD(failure, step, RECORD), .record = &step },
	{ FIELD(failure, sites, RECORDS), .record = &share, .max_count = FEW },
	{ FIELD(failure, shares, RECORDS), .record = &share, .max_count = FEW },
	{ FIELD(failure, neighbours, RECORDS), .record = &neighbour, .max_count = FEW },
	{ 0 },
};
static const struct gmt_record failure = { sizeof(struct gmt_failure), failure_fields };

static const struct gmt_field life_fields[] = {
	{ FIELD(life, site, INDEX), INTO(sites), .required = true },
	{ FIELD(life, bytes, U64) },
	{ FIELD(life, born, U32) },
	{ FIELD(life, freed, U32) },
	{ 0 },
};
static const struct gmt_record life = { sizeof(struct gmt_life), life_fields };

static const struct gmt_field episode_fields[] = {
	{ FIELD(episode, device, INDEX), INTO(devices), .required = true },
	{ FIELD(episode, changes, U32) },
	{ FIELD(episode, climax, U32) },
	{ FIELD(episode, failure_event, U64) },
	{ FIELD(episode, backward_first, U32) },
	{ FIELD(episode, backward_last, U32) },
	{ FIELD(episode, steady_bytes, U64) },
	{ FIELD(episode, live_highs, NUMBERS), .max_count = FEW },
	{ FIELD(episode, lives, ROWS), .record = &life, .max_count = FEW },
	{ 0 },
};
static const struct gmt_record episode = { sizeof(struct gmt_episode), episode_fields };

static const struct gmt_field mark_fields[] = {
	{ FIELD(mark, name, TEXT), .required = true },
	{ FIELD(mark, count, U64) },
	{ FIELD(mark, first_live_bytes, U64) },
	{ FIELD(mark, last_live_bytes, U64) },
	{ 0 },
};
static const struct gmt_record mark = { sizeof(struct gmt_mark), mark_fields };

static const struct gmt_field module_fields[] = {
	{ FIELD(module, path, TEXT), .required = true },
	{ FIELD(module, build_id, TEXT) },
	{ 0 },
};
static const struct gmt_record module = { sizeof(struct gmt_module), module_fields };

static const struct gmt_field location_fields[] = {
	{ FIELD(location, function, TEXT) },
	{ FIELD(location, file, TEXT) },
	{ FIELD(location, line, U32) },
	{ 0 },
};
static const struct gmt_record location = { sizeof(struct gmt_location), location_fields };

static const struct gmt_field frame_fields[] = {
	{ FIELD(frame, module, INDEX), INTO(modules) },
	{ FIELD(frame, offset, U64) },
	{ FIELD(frame, function, TEXT) },
	{ FIELD(frame, file, TEXT) },
	{ FIELD(frame, line, U32) },
	{ FIELD(frame, locations, RECORDS), .record = &location, .max_count = FEW },
	{ 0 },
};
static const struct gmt_record frame = { sizeof(struct gmt_frame), frame_fields };

static const struct gmt_field stack_fields[] = {
	{ FIELD(stack, frame, INDEX), INTO(frames), .required = true },
	{ FIELD(stack, caller, INDEX), INTO(stacks) },
	{ 0 },
};
static const struct gmt_record stack = { sizeof(struct gmt_stack), stack_fields };

static const struct gmt_field buffer_fields[] = {
	{ FIELD(buffer, address, U64) },
	{ FIELD(buffer, bytes, U64) },
	{ FIELD(buffer, age_ms, U64) },
	{ FIELD(buffer, site, INDEX), INTO(sites), .required = true },
	{ 0 },
};
static const struct gmt_record buffer = { sizeof(struct gmt_buffer), buffer_fields };

static const struct gmt_field tensor_fields[] = {
	{ FIELD(tensor, site, INDEX), INTO(sites), .required = true },
	{ FIELD(tensor, role, NAME), .names = gmt_role_names, .required = true },
	{ FIELD(tensor, bytes, U64) },
	{ FIELD(tensor, name, TEXT) },
	{ FIELD(tensor, address, U64) },
	{ FIELD(tensor, is_garbage, BOOL) },
	{ FIELD(tensor, dtype, TEXT) },
	{ FIELD(tensor, shape, NUMBERS), .max_count = FEW },
	{ 0 },
};
static const struct gmt_record tensor = { sizeof(struct gmt_tensor), tensor_fields };

static const struct gmt_field extent_fields[] = {
	{ FIELD(extent, address, U64) },
	{ FIELD(extent, bytes, U64) },
	{ FIELD(extent, pool, INDEX), INTO(pools), .required = true },
	{ 0 },
};
static const struct gmt_record extent = { sizeof(struct gmt_extent), extent_fields };

static const struct gmt_field header_fields[] = {
	{ FIELD(snapshot, process, RECORD), .record = &process, .required = true },
	{ FIELD(snapshot, time, REAL), .required = true },
	{ FIELD(snapshot, sequence, U32) },
	{ FIELD(snapshot, trigger, NAME), .names = gmt_trigger_names, .required = true },
	{ FIELD(snapshot, ending, NAME), .names = gmt_ending_names, .required = true },
	{ 0 },
};
const struct gmt_record gmt_schema_header = { sizeof(struct gmt_snapshot), header_fields };

static const struct gmt_field body_fields[] = {
	{ FIELD(snapshot, exit_status, U32) },
	{ FIELD(snapshot, dropped, U64) },
	{ FIELD(snapshot, events, U64) },
	{ FIELD(snapshot, launches, U64) },
	{ FIELD(snapshot, superseded_graphs, U64) },
	{ FIELD(snapshot, window_events, U64) },
	{ FIELD(snapshot, window_ms, NUMBERS), .max_count = GMT_MAX_WINDOWS },
	{ FIELD(snapshot, last_event_ms, U64) },
	{ FIELD(snapshot, backward_passes, U64) },
	{ FIELD(snapshot, in_backward, BOOL) },
	{ FIELD(snapshot, full_collections, NUMBERS), .max_count = GMT_MAX_COLLECTIONS },
	{ FIELD(snapshot, notes, RECORDS), .record = &note, .max_count = FEW },
	{ FIELD(snapshot, devices, RECORDS), .record = &device, .max_count = FEW,
	  .required = true },
	{ FIELD(snapshot, pools, RECORDS), .record = &pool, .max_count = FEW },
	{ FIELD(snapshot, reserves, RECORDS), .record = &reserve, .max_count = MANY },
	{ FIELD(snapshot, sites, RECORDS), .record = &site, .max_count = MANY, .required = true },
	{ FIELD(snapshot, piles, RECORDS), .record = &pile, .max_count = MANY },
	{ FIELD(snapshot, bad_frees, RECORDS), .record = &bad_free, .max_count = FEW },
	{ FIELD(snapshot, failures, RECORDS), .record = &failure, .max_count = FEW },
	{ FIELD(snapshot, marks, RECORDS), .record = &mark, .max_count = FEW },
	{ FIELD(snapshot, modules, RECORDS), .record = &module, .max_count = MANY },
	{ FIELD(snapshot, frames, RECORDS), .record = &frame, .max_count = MANY },
	{ FIELD(snapshot, stacks, ROWS), .record = &stack, .max_count = MOST },
	{ FIELD(snapshot, episodes, RECORDS), .record = &episode, .max_count = FEW },
	{ FIELD(snapshot, tensors, RECORDS), .record = &tensor, .max_count = FEW },
	{ FIELD(snapshot, buffers, ROWS), .record = &buffer, .max_count = MOST },
	{ FIELD(snapshot, segments, ROWS), .record = &extent, .max_count = MOST },
	{ 0 },
};
const struct gmt_record gmt_schema_body = { sizeof(struct gmt_snapshot), body_fields };
