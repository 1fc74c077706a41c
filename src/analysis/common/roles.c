#include "analysis/common/roles.h"

#include "analysis/frameworks/table.h"

const enum gmt_role gmt_role_order[] = {
	GMT_ROLE_WEIGHTS,  GMT_ROLE_GRADIENTS, GMT_ROLE_OPTIMIZER,   GMT_ROLE_ACTIVATIONS,
	GMT_ROLE_KV_CACHE, GMT_ROLE_WORKSPACE, GMT_ROLE_TEMPORARIES, GMT_ROLE_OTHER,
};

const char *gmt_role_words(enum gmt_role role)
{
	if (role == GMT_ROLE_OPTIMIZER)
		return "optimizer state";
	return role == GMT_ROLE_KV_CACHE ? "key-value cache" : gmt_role_names[role];
}

/* What is known of a stack. The two flags are set on the stack that is itself a pass. */
struct context {
	const struct gmt_phase_rule *rule; /* the innermost, casts apart */
	uint32_t pass;			   /* the stack of the outermost call of a model */
	uint32_t cast;			   /* the frame in autocast that made it */
	bool is_recording;
	bool had_backward;
};

struct assignment {
	const struct gmt_snapshot *snapshot;
	struct context *stacks;
	uint64_t *cast_bytes; /* by frame */
	const struct gmt_workspace *copies;
};

static bool matches(const struct gmt_phase_rule *rule, const struct gmt_location *location)
{
	if (!rule->file)
		return (location->module || !location->file) &&
		       gmt_contains(location->function, rule->function);
	return !location->module &&
	       (!rule->function || gmt_same_text(location->function, rule->function)) &&
	       gmt_contains(location->file, rule->file);
}

static const struct gmt_phase_rule no_rule;

static const struct gmt_phase_rule *find_rule(const struct gmt_location *location)
{
	for (size_t i = 0; gmt_frameworks[i]; i++)
		for (const struct gmt_phase_rule *rule = gmt_frameworks[i]->phases;
		     rule && rule->phase; rule++)
			if (matches(rule, location))
				return rule;
	return &no_rule;
}

static const struct gmt_phase_rule *rule_of(const struct gmt_frame *frame)
{
	GMT_EACH(location, frame->locations) {
		if (!location->phase_note)
			location->phase_note = find_rule(location);
		if (location->phase_note != &no_rule)
			return location->phase_note;
	}
	return NULL;
}

enum gmt_phase gmt_phase_at(const struct gmt_snapshot *snapshot, uint32_t stack)
{
	for (; stack != GMT_NONE; stack = snapshot->stacks.items[stack].caller) {
		const struct gmt_phase_rule *rule =
			rule_of(&snapshot->frames.items[snapshot->stacks.items[stack].frame]);
		if (rule && rule->phase != GMT_PHASE_CAST && rule->phase != GMT_PHASE_WORKSPACE)
			return rule->phase;
	}
	return GMT_PHASE_NONE;
}

const struct gmt_workspace *gmt_workspace_at(const struct gmt_snapshot *snapshot, uint32_t stack)
{
	const struct gmt_phase_rule *rule = NULL;
	for (; stack != GMT_NONE && !rule; stack = snapshot->stacks.items[stack].caller)
		rule = rule_of(&snapshot->frames.items[snapshot->stacks.items[stack].frame]);
	return rule ? rule->workspace : NULL;
}

static bool is_forward(enum gmt_phase phase)
{
	return phase == GMT_PHASE_FORWARD || phase == GMT_PHASE_TRAINING_FORWARD;
}

/* A caller comes before what it calls, so one sweep does. */
static void follow_stacks(struct assignment *work, const struct gmt_phase_rule **rules)
{
	const struct gmt_snapshot *snapshot = work->snapshot;
	for (size_t i = 0; i < snapshot->frames.count; i++)
		rules[i] = rule_of(&snapshot->frames.items[i]);
	for (uint32_t i = 0; i < snapshot->stacks.count; i++) {
		const struct gmt_stack *stack = &snapshot->stacks.items[i];
		const struct gmt_phase_rule *rule = rules[stack->frame];
		struct context *here = &work->stacks[i];
		*here = stack->caller < i ? work->stacks[stack->caller]
					  : (struct context){ .pass = GMT_NONE, .cast = GMT_NONE };
		if (rule && rule->phase == GMT_PHASE_CAST) {
			here->cast = stack->frame;
			work->copies = rule->workspace;
		} else if (rule) {
			here->rule = rule;
			if (here->pass == GMT_NONE && is_forward(rule->phase))
				here->pass = stack->caller < i ? stack->caller : i;
		}
	}
}

static bool is_live(const struct gmt_site *site)
{
	return gmt_kind_category(site->kind) == GMT_CATEGORY_LIVE;
}

static enum gmt_phase phase_of(const struct context *context)
{
	return context->rule ? context->rule->phase : GMT_PHASE_NONE;
}

/* A data loader's thread may free anything while a backward pass runs, now and then. */
static bool is_freed_by_backward(const struct gmt_site *site)
{
	return site->backward_freed_bytes > site->allocated_bytes / 8 ||
	       (site->backward_freed_bytes && site->tag.records_graph);
}

/* What one site of a pass shows goes for all of them. */
static void survey_passes(struct assignment *work)
{
	GMT_EACH(site, work->snapshot->sites) {
		const struct context *own =
			site->stack == GMT_NONE ? NULL : &work->stacks[site->stack];
		if (!own || !is_live(site))
			continue;
		if (own->cast != GMT_NONE)
			work->cast_bytes[own->cast] += gmt_max(site->bytes, site->peak_bytes);
		if (own->pass == GMT_NONE || !is_forward(phase_of(own)))
			continue;
		struct context *pass = &work->stacks[own->pass];
		pass->had_backward |= site->backward_freed_bytes != 0;
		pass->is_recording |= site->tag.records_graph || is_freed_by_backward(site) ||
				      phase_of(own) == GMT_PHASE_TRAINING_FORWARD;
	}
}

bool gmt_site_piles_up(const struct gmt_site *site)
{
	enum { PASSES = 3 };
	uint64_t held = gmt_max(site->count, site->peak_count);
	return site->bursts >= PASSES && held * site->bursts >= PASSES * site->allocations;
}

static enum gmt_role role_in_pass(const struct gmt_site *site, const struct context *pass)
{
	if (!pass || !pass->is_recording)
		return gmt_site_piles_up(site) ? GMT_ROLE_OTHER : GMT_ROLE_TEMPORARIES;
	bool is_kept_apart =
		pass->had_backward && !site->backward_freed_bytes && gmt_site_piles_up(site);
	return is_kept_apart ? GMT_ROLE_OTHER : GMT_ROLE_ACTIVATIONS;
}

/* A loss, or a model that is written as plain functions. */
static enum gmt_role role_outside(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	if (site->tag.builds_module)
		return GMT_ROLE_WEIGHTS;
	if (site->backward_freed_bytes)
		return is_freed_by_backward(site) ? GMT_ROLE_ACTIVATIONS : GMT_ROLE_OTHER;
	return site->tag.records_graph && !snapshot->backward_passes ? GMT_ROLE_ACTIVATIONS
								     : GMT_ROLE_OTHER;
}

static enum gmt_role role_of(const struct assignment *work, const struct gmt_site *site)
{
	const struct context *own = &work->stacks[site->stack];
	const struct context *pass = own->pass == GMT_NONE ? NULL : &work->stacks[own->pass];
	switch (phase_of(own)) {
	case GMT_PHASE_BUILD:
		return GMT_ROLE_WEIGHTS;
	case GMT_PHASE_FORWARD:
	case GMT_PHASE_TRAINING_FORWARD:
		return site->tag.builds_module ? GMT_ROLE_WEIGHTS : role_in_pass(site, pass);
	case GMT_PHASE_BACKWARD:
	case GMT_PHASE_BUCKETS:
		return GMT_ROLE_GRADIENTS;
	case GMT_PHASE_OPTIMIZER:
		if (site->tag.records_graph || is_freed_by_backward(site))
			return GMT_ROLE_ACTIVATIONS;
		return site->backward_kept_bytes ? GMT_ROLE_OPTIMIZER : GMT_ROLE_TEMPORARIES;
	case GMT_PHASE_STATE:
		return GMT_ROLE_OPTIMIZER;
	case GMT_PHASE_KV_CACHE:
		return pass && pass->had_backward ? GMT_ROLE_ACTIVATIONS : GMT_ROLE_KV_CACHE;
	case GMT_PHASE_WORKSPACE:
		return GMT_ROLE_WORKSPACE;
	case GMT_PHASE_TEMPORARY:
		return GMT_ROLE_TEMPORARIES;
	case GMT_PHASE_GATHER:
		return GMT_ROLE_OTHER;
	default:
		return role_outside(work->snapshot, site);
	}
}

/* Autocast converts weights, which it caches, at one place in its code, and inputs at another. The
 * copies come to half of the trainable weights, less the layers that it leaves alone. */
static void find_copies(const struct assignment *work, uint64_t weights_bytes)
{
	const struct gmt_snapshot *snapshot = work->snapshot;
	uint32_t best = GMT_NONE;
	size_t places = 0;
	for (uint32_t i = 0; i < snapshot->frames.count; i++) {
		uint64_t bytes = work->cast_bytes[i];
		places += bytes != 0;
		if (bytes > weights_bytes / 4 && bytes <= weights_bytes / 100 * 53 &&
		    (best == GMT_NONE || bytes > work->cast_bytes[best]))
			best = i;
	}
	GMT_EACH(site, snapshot->sites) {
		if (places > 1 && best != GMT_NONE && site->stack != GMT_NONE && is_live(site) &&
		    work->stacks[site->stack].cast == best) {
			site->role = GMT_ROLE_WORKSPACE;
			site->workspace = work->copies;
		}
	}
}

/* The weights that have gradients, or where nothing trains, all. */
static uint64_t trainable_bytes(const struct gmt_snapshot *snapshot)
{
	uint64_t weights_bytes = 0;
	uint64_t bytes = 0;
	GMT_EACH(site, snapshot->sites) {
		weights_bytes += site->role == GMT_ROLE_WEIGHTS ? site->peak_bytes : 0;
		bytes += site->role == GMT_ROLE_GRADIENTS ? site->backward_kept_bytes : 0;
	}
	GMT_EACH(failure, snapshot->failures)
		bytes = bytes ? bytes : failure->step.trainable_bytes;
	return bytes ? gmt_min(bytes, weights_bytes) : weights_bytes;
}

/* A compiled step returns new weights and optimizer state from one stack. Where no census has told
 * them apart, the size of the first state does: it is one or two copies of the weights. */
static void split_compiled_steps(const struct gmt_snapshot *snapshot)
{
	uint64_t state_bytes = 0;
	GMT_EACH(site, snapshot->sites) {
		if (site->role == GMT_ROLE_OPTIMIZER && !site->count)
			state_bytes += site->allocated_bytes;
	}
	GMT_EACH(site, snapshot->sites) {
		if (site->role != GMT_ROLE_OTHER || site->seen.holder || site->bursts < 2 ||
		    site->pool == GMT_NONE ||
		    !gmt_framework_of(&snapshot->pools.items[site->pool])->returns_new_state)
			continue;
		uint64_t step_bytes = site->allocated_bytes / site->bursts;
		for (uint64_t copies = 1; copies <= 2; copies++) {
			uint64_t whole = state_bytes + state_bytes / copies;
			if (step_bytes > whole - whole / 50 && step_bytes < whole + whole / 50)
				site->seen =
					(struct gmt_seen){ .bytes = whole,
							   .weights_bytes = whole - state_bytes,
							   .optimizer_bytes = state_bytes };
		}
	}
}

void gmt_roles_assign(const struct gmt_snapshot *snapshot)
{
	struct gmt_arena scratch = { 0 };
	struct assignment work = {
		.snapshot = snapshot,
		.stacks = gmt_arena_alloc(&scratch, snapshot->stacks.count, sizeof(*work.stacks)),
		.cast_bytes = gmt_arena_alloc(&scratch, snapshot->frames.count, sizeof(uint64_t)),
	};
	const struct gmt_phase_rule **rules =
		gmt_arena_alloc(&scratch, snapshot->frames.count, sizeof(void *));
	if (!scratch.failed) {
		follow_stacks(&work, rules);
		survey_passes(&work);
	}
	GMT_EACH(site, snapshot->sites) {
		if (scratch.failed || !is_live(site) || site->stack == GMT_NONE)
			continue;
		/* A tensor has a label only if it stands for what a framework keeps to itself. */
		bool is_frameworks = site->kind == GMT_KIND_TENSOR && site->tag.label;
		const struct gmt_phase_rule *rule = work.stacks[site->stack].rule;
		site->role = is_frameworks ? GMT_ROLE_WORKSPACE : role_of(&work, site);
		site->workspace = rule ? rule->workspace : NULL;
	}
	if (work.copies)
		find_copies(&work, trainable_bytes(snapshot));
	split_compiled_steps(snapshot);
	gmt_arena_finish(&scratch);
}
