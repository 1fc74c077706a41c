#include "analysis/advice/budget.h"

#include "analysis/frameworks/table.h"

/* A cross-entropy loss holds the scores, their logarithms, and a gradient of each. Measured
 * against the scores in float32, that comes to about three times at once. */
enum { LOSS_COPIES = 3 };

/* The driver wants whole pages, and an allocator asks for a little more than it is asked for. */
#define SLACK_BYTES (32 * GMT_MIB)

static void find_room(struct gmt_budget *budget)
{
	const struct gmt_failure *failure = budget->failure;
	uint64_t held_bytes = failure->live_bytes + failure->reserve_bytes;
	uint64_t limit_bytes = budget->pool ? budget->pool->limit_bytes : 0;
	uint64_t free_bytes = failure->device_read ? failure->device_free_bytes : 0;
	budget->room_bytes = held_bytes + free_bytes;
	budget->is_limited = limit_bytes ? limit_bytes < budget->room_bytes + SLACK_BYTES ||
						   !failure->device_read
					 : free_bytes >= failure->request_bytes + SLACK_BYTES;
	if (budget->is_limited) {
		budget->limit_bytes = limit_bytes;
		budget->room_bytes = limit_bytes ? limit_bytes : held_bytes;
	}
}

bool gmt_share_is_gathered(const struct gmt_site *site, const struct gmt_share *share)
{
	enum { PASSES = 3 };
	if (site->bursts < PASSES || !share->count)
		return false;
	/* Blocks that grow evenly are half as large on average as the last. */
	uint64_t latest_bytes = share->bytes / share->count;
	uint64_t mean_bytes = site->allocated_bytes / gmt_max(site->allocations, 1);
	return (mean_bytes > latest_bytes / 4 && mean_bytes < latest_bytes / 4 * 3) ||
	       share->count * site->bursts >= PASSES * site->allocations;
}

/* Only a call of a model shows where one pass ends and the next begins. */
static bool graphs_pile_up(const struct gmt_budget *budget)
{
	uint64_t bytes = 0;
	GMT_EACH(share, budget->failure->sites) {
		const struct gmt_site *site = &budget->snapshot->sites.items[share->site];
		if (site->role == GMT_ROLE_ACTIVATIONS && site->tag.in_operation &&
		    share->count * site->bursts >= 3 * site->allocations && site->bursts >= 3)
			bytes += share->bytes;
	}
	return bytes > budget->roles.bytes[GMT_ROLE_ACTIVATIONS] / 2;
}

/* Those of repeated layers, where the census has said which they are. */
static uint64_t activations_in_layers(const struct gmt_budget *budget)
{
	uint64_t bytes = 0;
	GMT_EACH(share, budget->failure->sites) {
		const struct gmt_site *site = &budget->snapshot->sites.items[share->site];
		if (gmt_contains(site->tag.module_path, "*"))
			bytes += gmt_roles_at_failure(budget->snapshot, budget->failure, share)
					 .bytes[GMT_ROLE_ACTIVATIONS];
	}
	return bytes;
}

/* The layers that have run show what the others will keep. */
static void extend_activations(struct gmt_budget *budget)
{
	const struct gmt_step *step = &budget->failure->step;
	uint64_t request_bytes = budget->failure->request_bytes;
	uint64_t so_far = activations_in_layers(budget);
	uint64_t rest = budget->roles.bytes[GMT_ROLE_ACTIVATIONS] - so_far;
	bool is_inside = step->layers_done < step->layers && !budget->failure->in_backward;
	budget->layers_bytes = so_far;
	if (is_inside)
		budget->layers_bytes =
			(uint64_t)(((double)so_far + (double)request_bytes / 2) *
				   (double)step->layers / ((double)step->layers_done + 0.5));
	/* A backward pass holds a gradient or two of this size as well. */
	rest = gmt_max(rest + 2 * request_bytes, LOSS_COPIES * step->output_bytes);
	budget->batch_bytes = budget->layers_bytes + rest;
	budget->knows_the_rest = step->layers != 0;
}

static uint64_t extend_cache(struct gmt_budget *budget)
{
	const struct gmt_step *step = &budget->failure->step;
	uint64_t bytes = budget->roles.bytes[GMT_ROLE_KV_CACHE];
	if (!step->tokens_done || step->tokens <= step->tokens_done ||
	    bytes < budget->failure->live_bytes / 10)
		return bytes;
	budget->knows_the_rest = true;
	return (uint64_t)((double)bytes * (double)step->tokens / (double)step->tokens_done);
}

static void find_needs(struct gmt_budget *budget)
{
	const struct gmt_failure *failure = budget->failure;
	const struct gmt_step *step = &failure->step;
	const uint64_t *roles = budget->roles.bytes;
	uint64_t request_bytes = failure->request_bytes;
	bool in_optimizer =
		budget->phase == GMT_PHASE_OPTIMIZER || budget->phase == GMT_PHASE_STATE;
	bool in_pass = budget->phase == GMT_PHASE_FORWARD || budget->phase == GMT_PHASE_KV_CACHE ||
		       budget->phase == GMT_PHASE_TEMPORARY || failure->in_backward;
	bool has_graph = roles[GMT_ROLE_ACTIVATIONS] >= request_bytes / 2 &&
			 roles[GMT_ROLE_ACTIVATIONS] >= failure->live_bytes / 20;
	budget->is_training = in_optimizer || failure->in_backward ||
			      (has_graph && step->has_optimizer && !step->is_eval);

	budget->graphs_pile_up = graphs_pile_up(budget);

	uint64_t weights = roles[GMT_ROLE_WEIGHTS];
	uint64_t gradients = roles[GMT_ROLE_GRADIENTS];
	uint64_t state = roles[GMT_ROLE_OPTIMIZER];
	if (budget->phase == GMT_PHASE_BUILD)
		weights = gmt_max(weights + request_bytes,
				  gmt_max(step->trainable_bytes, step->float32_bytes));
	if (budget->is_training) {
		gradients = gmt_max(gradients, gmt_min(step->trainable_bytes, weights));
		state = gmt_max(state, step->state_bytes);
		/* By default it works on all parameters at once, and on a copy of one state. */
		budget->scratch_bytes = step->state_bytes > gradients * 3 / 2 ? gradients : 0;
	}
	budget->model_bytes = weights + gradients + state;

	if (in_optimizer)
		budget->scratch_bytes = gmt_max(budget->scratch_bytes, roles[GMT_ROLE_TEMPORARIES]);
	else if (budget->graphs_pile_up)
		budget->batch_bytes = roles[GMT_ROLE_ACTIVATIONS] + request_bytes;
	else if (has_graph || budget->phase == GMT_PHASE_TRAINING_FORWARD)
		extend_activations(budget);
	else if (in_pass)
		budget->batch_bytes = request_bytes;
	if (!in_optimizer)
		budget->batch_bytes += extend_cache(budget) + roles[GMT_ROLE_TEMPORARIES];

	/* Activations go as gradients come, unless those are being accumulated. */
	uint64_t in_forward = budget->batch_bytes + roles[GMT_ROLE_GRADIENTS];
	budget->needed_bytes = roles[GMT_ROLE_OTHER] + roles[GMT_ROLE_WORKSPACE] + weights + state +
			       gmt_max(in_forward, gradients + budget->scratch_bytes);
	budget->needed_bytes = gmt_max(budget->needed_bytes, failure->live_bytes + request_bytes);
	budget->knows_the_rest |= in_optimizer && step->state_bytes;
}

struct gmt_budget gmt_budget_of(const struct gmt_snapshot *snapshot,
				const struct gmt_failure *failure)
{
	struct gmt_budget budget = {
		.snapshot = snapshot,
		.failure = failure,
		.pool = failure->pool == GMT_NONE ? NULL : &snapshot->pools.items[failure->pool],
		.phase = gmt_phase_at(snapshot, failure->stack),
		.roles = gmt_roles_of_failure(snapshot, failure),
	};
	/* An earlier release did not say which pool, and neither does a failed driver call. */
	const struct gmt_pool *pool = budget.pool;
	GMT_EACH(other, snapshot->pools) {
		if (!pool && other->device == failure->device &&
		    gmt_framework_of(other)->limit_setting)
			pool = other;
	}
	budget.framework = gmt_framework_of(pool);
	find_room(&budget);
	find_needs(&budget);
	return budget;
}
