/* What a step that ran out of memory had room for, and what it would have needed. */
#pragma once

#include "analysis/common/roles.h"

struct gmt_budget {
	const struct gmt_snapshot *snapshot;
	const struct gmt_failure *failure;
	const struct gmt_pool *pool; /* that refused it, or NULL */
	const struct gmt_framework *framework;
	enum gmt_phase phase;
	struct gmt_roles roles;

	uint64_t limit_bytes; /* 0 unless a known limit refused it */
	bool is_limited;      /* a limit did, known or not */
	uint64_t room_bytes;  /* that live memory could have had */

	bool is_training;
	bool graphs_pile_up;	/* the activations are those of many passes */
	bool knows_the_rest;	/* the estimate covers the whole step, and not just this request */
	uint64_t layers_bytes;	/* the activations of all the repeated layers */
	uint64_t batch_bytes;	/* all that grows with the batch, those included */
	uint64_t model_bytes;	/* weights, gradients and optimizer state, once all are there */
	uint64_t scratch_bytes; /* what the optimizer borrows */
	uint64_t needed_bytes;
};

/* Whether the share is of many passes: kept one by one, or joined into one block that each pass
 * replaces with a larger one. */
bool gmt_share_is_gathered(const struct gmt_site *site, const struct gmt_share *share);

/* The failure must have its state. */
struct gmt_budget gmt_budget_of(const struct gmt_snapshot *snapshot,
				const struct gmt_failure *failure);
