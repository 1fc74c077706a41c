/* What each executable graph names when it is replayed. Needs the lock. */
#pragma once

#include "base/util.h"

struct gmt_graph_use {
	uint64_t *addresses;
	size_t count;
	bool is_incomplete; /* it has work whose addresses could not be read */
};

/* Replaces what this node of the graph names, on top of what the graph as a whole did. The node 0
 * replaces everything. */
void gmt_replays_define(uint64_t handle, uint64_t node, struct gmt_graph_use use);
void gmt_replays_forget(uint64_t handle);

/* A graph names thousands of addresses, so they are entered ever more seldom as it ages. */
void gmt_replays_launched(uint64_t handle, uint64_t event);

/* Enters what that has put off. */
void gmt_replays_settle(void);

/* How many graphs were replayed, but never once a newer one had been made. */
uint64_t gmt_replays_superseded(void);
