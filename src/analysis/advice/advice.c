#include "analysis/advice/advice.h"

#include <inttypes.h>

#include "analysis/advice/dialect.h"
#include "analysis/advice/sizes.h"
#include "analysis/common/breakdown.h"
#include "analysis/frameworks/table.h"
#include "analysis/languages/table.h"
#include "base/units.h"

/* No allocator fills its room to the last byte. */
#define USABLE_SHARE 0.88
/* A batch is chosen with more to spare, since what grows with it is an estimate. */
#define BATCH_SHARE 0.8
/* Blocks that keep growing leave holes of a third of their size, and so do a few huge ones. */
#define HOLES_FACTOR 1.4

enum { MAX_ADVICE = 4, FEWEST_LAYERS = 4 };

struct adviser {
	struct gmt_arena *arena;
	const struct gmt_budget *budget;
	const struct gmt_failure *failure;
	struct gmt_dialect words;
	struct gmt_advice_list list;
	bool keeps_growing; /* more room would only put the failure off */
};

static bool fits(const struct gmt_budget *budget, uint64_t needed_bytes)
{
	return (double)needed_bytes <= USABLE_SHARE * (double)budget->room_bytes;
}

/* A saving cannot take the step below what its other half needs. */
static uint64_t floor_of(const struct gmt_budget *budget)
{
	return budget->roles.bytes[GMT_ROLE_OTHER] + budget->roles.bytes[GMT_ROLE_WORKSPACE] +
	       budget->model_bytes + budget->scratch_bytes;
}

static void add_saving(struct adviser *adviser, const char *action, uint64_t saves_bytes,
		       const char *change)
{
	const struct gmt_budget *budget = adviser->budget;
	bool is_enough = fits(budget, gmt_excess(budget->needed_bytes, saves_bytes));
	if (saves_bytes < budget->needed_bytes / 20)
		return;
	const char *verdict = budget->knows_the_rest ? "and is enough" : "and makes room for this";
	GMT_PUSH(adviser->arena, adviser->list,
		 (struct gmt_advice){ action,
				      gmt_arena_printf(adviser->arena, "%s saves about %s, %s",
						       change, gmt_size(saves_bytes).text,
						       is_enough ? verdict : "but is not enough"),
				      saves_bytes, is_enough });
}

static void add_batch_saving(struct adviser *adviser, const char *action, uint64_t saves_bytes,
			     const char *change)
{
	const struct gmt_budget *budget = adviser->budget;
	add_saving(adviser, action,
		   gmt_min(saves_bytes, gmt_excess(budget->needed_bytes, floor_of(budget))),
		   change);
}

static void advise_on_others(struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	const struct gmt_failure *failure = adviser->failure;
	uint64_t bytes = 0;
	GMT_EACH(neighbour, failure->neighbours)
		bytes += neighbour->bytes;
	if (!budget->is_limited && bytes > failure->total_bytes / 4 &&
	    budget->needed_bytes <= budget->room_bytes + bytes)
		GMT_PUSH(
			adviser->arena, adviser->list,
			(struct gmt_advice){
				"other-process",
				gmt_arena_printf(adviser->arena,
						 "it would fit without the other processes on this "
						 "GPU, which hold %s",
						 gmt_size(bytes).text),
				bytes, true });

	GMT_EACH(pool, budget->snapshot->pools) {
		uint64_t empty_bytes = gmt_excess(pool->reserved_bytes, pool->live_bytes);
		if (pool != budget->pool && budget->pool && pool->device == failure->device &&
		    !budget->is_limited && pool->kind == GMT_POOL_ARENA &&
		    gmt_framework_of(pool)->on_demand_setting)
			add_saving(adviser, "other-process", empty_bytes,
				   gmt_arena_printf(
					   adviser->arena,
					   "%s, which keeps %s from taking its pool up front,",
					   gmt_framework_of(pool)->on_demand_setting, pool->name));
	}
}

/* The program's own tensors at the failure that are of one sort. */
struct pile {
	uint64_t bytes;
	uint64_t largest_bytes;
	const struct gmt_site *site;
};

static void add_to_pile(struct pile *pile, const struct gmt_site *site, uint64_t bytes)
{
	pile->bytes += bytes;
	if (bytes > pile->largest_bytes) {
		pile->largest_bytes = bytes;
		pile->site = site;
	}
}

/* "what train.py:12 makes (held by __main__.outputs)" */
static const char *name_pile(struct adviser *adviser, const struct pile *pile)
{
	const char *holder = pile->site->seen.holder;
	return gmt_arena_printf(
		adviser->arena, "what %s makes%s%s%s",
		gmt_blame_stack_text(adviser->arena, adviser->budget->snapshot, pile->site->stack),
		holder ? " (held by " : "", holder ? holder : "", holder ? ")" : "");
}

static void advise_on_results(struct adviser *adviser, const struct pile *pile, uint64_t bytes)
{
	const struct gmt_budget *budget = adviser->budget;
	enum gmt_phase phase = gmt_phase_at(budget->snapshot, pile->site->stack);
	const char *copy = pile->site->pool == GMT_NONE ? NULL : adviser->words.host_array;
	if (phase == GMT_PHASE_GATHER && adviser->words.move_results)
		add_saving(adviser, "move-results", bytes, adviser->words.move_results);
	else if (!copy || (budget->snapshot->backward_passes && phase != GMT_PHASE_FORWARD))
		add_saving(adviser, "fix-leak", bytes,
			   gmt_arena_printf(adviser->arena, "letting go of %s after each pass",
					    name_pile(adviser, pile)));
	else
		add_saving(adviser, "move-results", bytes,
			   gmt_arena_printf(adviser->arena, "keeping %s of %s instead", copy,
					    name_pile(adviser, pile)));
}

static void advise_on_own_tensors(struct adviser *adviser)
{
	const struct gmt_snapshot *snapshot = adviser->budget->snapshot;
	const struct gmt_failure *failure = adviser->failure;
	struct pile garbage = { 0 };
	struct pile gathered = { 0 };
	struct pile idle = { 0 };
	uint64_t next_bytes = 0;
	uint64_t blocks = 0;
	GMT_EACH(share, failure->sites) {
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		uint64_t bytes =
			gmt_roles_at_failure(snapshot, failure, share).bytes[GMT_ROLE_OTHER];
		blocks += share->count;
		if (gmt_starts_with(site->seen.holder, "unreachable") ||
		    site->collected_bytes > site->allocated_bytes / 4) {
			add_to_pile(&garbage, site, share->bytes);
		} else if (gmt_share_is_gathered(site, share)) {
			add_to_pile(&gathered, site, bytes);
			if (gmt_blame(snapshot, site->stack).key ==
			    gmt_blame(snapshot, failure->stack).key)
				next_bytes = failure->request_bytes;
		} else {
			add_to_pile(&idle, site, gmt_min(bytes, share->idle_bytes));
		}
	}
	const char *collect = gmt_language_of(snapshot, failure->stack)->collect_now;
	if (garbage.bytes && collect)
		add_saving(adviser, "collect-garbage", garbage.bytes,
			   gmt_arena_printf(adviser->arena, "%s, to free %s,", collect,
					    name_pile(adviser, &garbage)));
	adviser->keeps_growing = gathered.bytes > failure->live_bytes / 4;
	if (gathered.bytes)
		advise_on_results(adviser, &gathered, gathered.bytes + next_bytes);
	if (idle.bytes && gmt_run_shows_idleness(snapshot, blocks))
		add_saving(adviser, "free-idle", idle.bytes,
			   gmt_arena_printf(adviser->arena, "freeing %s, which nothing uses,",
					    name_pile(adviser, &idle)));
}

/* Whether the activations belong to a graph that no backward pass is likely to use. */
static bool is_graph_unused(const struct adviser *adviser)
{
	const struct gmt_snapshot *snapshot = adviser->budget->snapshot;
	const struct gmt_step *step = &adviser->failure->step;
	uint64_t used_bytes = 0;
	GMT_EACH(share, adviser->failure->sites) {
		const struct gmt_site *site = &snapshot->sites.items[share->site];
		if (site->role != GMT_ROLE_ACTIVATIONS)
			continue;
		used_bytes += site->backward_freed_bytes ? share->bytes : 0;
	}
	uint64_t half = adviser->budget->roles.bytes[GMT_ROLE_ACTIVATIONS] / 2;
	bool never_trains =
		step->trainable_bytes && !step->has_optimizer && !snapshot->backward_passes;
	return half && used_bytes < half && !adviser->failure->in_backward &&
	       (step->is_eval || never_trains || adviser->budget->graphs_pile_up);
}

static void advise_no_grad(struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	/* An operation still holds its input and its result. */
	uint64_t kept_bytes =
		2 * adviser->failure->request_bytes + adviser->failure->step.output_bytes;
	if (adviser->words.no_grad && is_graph_unused(adviser))
		add_saving(adviser, "no-grad", gmt_excess(budget->batch_bytes, kept_bytes),
			   gmt_arena_printf(adviser->arena,
					    "running it under %s, if no backward pass follows,",
					    adviser->words.no_grad));
}

static void advise_on_holes(struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	const struct gmt_failure *failure = adviser->failure;
	const char *setting = budget->framework->defragment_setting;
	/* Where more is to come and its size is not known, small holes would only put it off. */
	bool is_more_to_come = budget->batch_bytes && !budget->knows_the_rest;
	if (!setting || (budget->pool && budget->pool->is_paged) ||
	    budget->needed_bytes > budget->room_bytes ||
	    failure->reserve_bytes < budget->room_bytes / (is_more_to_come ? 4 : 16))
		return;
	GMT_PUSH(adviser->arena, adviser->list,
		 (struct gmt_advice){
			 "expandable-segments",
			 gmt_arena_printf(adviser->arena,
					  "the pool has enough room, but is fragmented; %s "
					  "joins its %s of holes",
					  setting, gmt_size(failure->reserve_bytes).text),
			 failure->reserve_bytes, true });
}

static bool uses_checkpointing(const struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	const char *file = budget->framework->checkpointing_file;
	GMT_EACH(share, adviser->failure->sites) {
		if (gmt_stack_has(budget->snapshot,
				  budget->snapshot->sites.items[share->site].stack, file, NULL))
			return true;
	}
	return gmt_stack_has(budget->snapshot, adviser->failure->stack, file, NULL);
}

/* Each layer then keeps only its input, and one at a time keeps the rest. */
static void advise_checkpointing(struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	const struct gmt_step *step = &adviser->failure->step;
	if (!adviser->words.checkpointing || !budget->is_training || step->layers < FEWEST_LAYERS ||
	    !step->layer_input_bytes || uses_checkpointing(adviser))
		return;
	uint64_t kept_bytes =
		step->layers * step->layer_input_bytes + budget->layers_bytes / step->layers;
	add_batch_saving(adviser, "checkpoint-activations",
			 gmt_excess(budget->layers_bytes, kept_bytes),
			 adviser->words.checkpointing);
}

static const char *name_batch(struct adviser *adviser, uint64_t divisor, double share)
{
	struct gmt_arena *arena = adviser->arena;
	const struct gmt_dialect *words = &adviser->words;
	uint64_t batch = adviser->failure->step.batch;
	const char *text;
	if (!batch)
		text = gmt_arena_printf(arena, "dividing %s by %" PRIu64,
					words->batch_setting ? words->batch_setting : "the batch",
					divisor);
	else
		text = gmt_arena_printf(arena, "%s%s%" PRIu64 " instead of %" PRIu64,
					words->batch_setting ? words->batch_setting : "a batch",
					words->batch_setting ? "=" : " of ", batch / divisor,
					batch);
	uint64_t largest = (uint64_t)(share * (double)batch);
	if (adviser->budget->knows_the_rest && largest > batch / divisor && largest < batch)
		text = gmt_arena_printf(arena, "%s (about %" PRIu64 " would fit)", text, largest);
	if (words->accumulation_setting && adviser->budget->is_training)
		text = gmt_arena_printf(arena, "%s, with %" PRIu64 " times the %s,", text, divisor,
					words->accumulation_setting);
	return text;
}

static void advise_on_batch(struct adviser *adviser)
{
	enum { MAX_DIVISOR = 64 };
	const struct gmt_budget *budget = adviser->budget;
	uint64_t batch = adviser->failure->step.batch;
	uint64_t most = batch ? batch : MAX_DIVISOR;
	double fixed = (double)(floor_of(budget) - budget->scratch_bytes);
	if (!budget->batch_bytes || batch == 1 || budget->graphs_pile_up)
		return;
	double spare = BATCH_SHARE * (double)budget->room_bytes - fixed;
	/* What is still to come may be as much again. */
	double wanted = (double)budget->batch_bytes * (budget->knows_the_rest ? 1 : 2);
	if (budget->roles.bytes[GMT_ROLE_KV_CACHE] > budget->failure->live_bytes / 4)
		wanted *= HOLES_FACTOR;
	uint64_t divisor = 2;
	while (spare > 0 && divisor * 2 <= most && wanted / (double)divisor > spare)
		divisor *= 2;
	uint64_t smaller = batch / divisor;
	double left = batch ? (double)smaller / (double)batch : 1 / (double)divisor;
	double share = (USABLE_SHARE * (double)budget->room_bytes - fixed) / wanted;
	add_batch_saving(adviser, "smaller-batch",
			 (uint64_t)((1 - left) * (double)budget->batch_bytes),
			 name_batch(adviser, divisor, share > 0 ? share : 0));
}

static void advise_on_model(struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	const struct gmt_step *step = &adviser->failure->step;
	uint64_t whole_bytes = budget->model_bytes + budget->scratch_bytes;
	if (whole_bytes < budget->needed_bytes / 2)
		return;
	if (adviser->words.plain_optimizer && budget->scratch_bytes &&
	    budget->needed_bytes == floor_of(budget) &&
	    (budget->phase != GMT_PHASE_OPTIMIZER ||
	     gmt_blame_passes_through(budget->snapshot, adviser->failure->stack, "_multi_tensor_")))
		add_saving(adviser, "smaller-model", budget->scratch_bytes,
			   adviser->words.plain_optimizer);
	if (adviser->words.half_precision &&
	    step->float32_bytes >= budget->roles.bytes[GMT_ROLE_WEIGHTS] / 10 * 9 &&
	    step->float32_bytes)
		add_saving(adviser, "smaller-model",
			   (budget->needed_bytes - budget->roles.bytes[GMT_ROLE_OTHER] -
			    budget->roles.bytes[GMT_ROLE_WORKSPACE]) /
				   2,
			   adviser->words.half_precision);
}

static void advise_on_limit(struct adviser *adviser)
{
	const struct gmt_budget *budget = adviser->budget;
	const struct gmt_failure *failure = adviser->failure;
	uint64_t wanted_bytes = (uint64_t)((double)budget->needed_bytes * HOLES_FACTOR);
	if (budget->limit_bytes && budget->framework->limit_setting && failure->device_read &&
	    wanted_bytes > budget->limit_bytes &&
	    wanted_bytes <=
		    failure->live_bytes + failure->reserve_bytes + failure->device_free_bytes)
		GMT_PUSH(adviser->arena, adviser->list,
			 (struct gmt_advice){
				 "raise-limit",
				 gmt_arena_printf(adviser->arena,
						  "the GPU has room to raise the limit to %s%s",
						  gmt_size(wanted_bytes).text,
						  budget->knows_the_rest ? "" : " or more"),
				 0, true });
}

/* Those that are enough keep their order, which is from the least to give up to the most. */
static int best_first(const void *a, const void *b)
{
	const struct gmt_advice *first = a;
	const struct gmt_advice *second = b;
	if (first->is_enough || second->is_enough)
		return gmt_order(second->is_enough, first->is_enough);
	return gmt_order(second->saves_bytes, first->saves_bytes);
}

struct gmt_advice_list gmt_advise(struct gmt_arena *arena, const struct gmt_budget *budget)
{
	struct adviser adviser = { arena, budget, budget->failure,
				   .words = gmt_dialect_for(budget) };
	/* Where checkpointing is one switch, it is less trouble than another batch size. */
	bool has_switch = budget->failure->step.model_base && adviser.words.checkpointing &&
			  !strchr(adviser.words.checkpointing, ' ');
	advise_on_others(&adviser);
	advise_no_grad(&adviser);
	advise_on_own_tensors(&adviser);
	adviser.keeps_growing |= budget->graphs_pile_up;
	if (!adviser.keeps_growing)
		advise_on_holes(&adviser);
	if (has_switch)
		advise_checkpointing(&adviser);
	if (!gmt_advise_on_sizes(arena, budget, &adviser.list))
		advise_on_batch(&adviser);
	if (!has_switch)
		advise_checkpointing(&adviser);
	advise_on_model(&adviser);
	if (!adviser.keeps_growing)
		advise_on_limit(&adviser);
	GMT_SORT(adviser.list, best_first);
	adviser.list.count = gmt_min(adviser.list.count, MAX_ADVICE);
	while (adviser.list.count > 1 && adviser.list.items[0].is_enough &&
	       adviser.list.items[0].saves_bytes &&
	       !adviser.list.items[adviser.list.count - 1].is_enough)
		adviser.list.count--;
	return adviser.list;
}
