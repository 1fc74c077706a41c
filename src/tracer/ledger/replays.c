#include "tracer/ledger/replays.h"

#include "tracer/core/fork.h"
#include "tracer/core/heap.h"
#include "tracer/core/table.h"
#include "tracer/ledger/use.h"

enum { LAG_FRACTION = 16 };

struct graph {
	struct gmt_table uses_by_node;
	uint64_t serial;
	uint64_t born_event;
	uint64_t launched_event;
	uint64_t entered_event;
	bool outlived_newer;
};

static struct gmt_table graphs;
static uint64_t newest_serial;

static void enter_use(const struct gmt_graph_use *use, uint64_t event)
{
	for (size_t i = 0; i < use->count; i++)
		gmt_use_name(use->addresses[i], event);
	if (use->is_incomplete)
		gmt_use_miss(event);
}

static void settle(struct graph *graph)
{
	if (graph->entered_event == graph->launched_event)
		return;
	graph->entered_event = graph->launched_event;
	for (void *use = NULL; (use = gmt_table_next(&graph->uses_by_node, use));)
		enter_use(use, graph->launched_event);
}

static void drop_use(struct graph *graph, struct gmt_graph_use *use)
{
	if (graph->entered_event != graph->launched_event)
		enter_use(use, graph->launched_event);
	gmt_heap_free(use->addresses, use->count * sizeof(uint64_t));
	gmt_table_remove(&graph->uses_by_node, use, sizeof(*use));
}

static void drop_uses(struct graph *graph)
{
	for (void *use; (use = gmt_table_next(&graph->uses_by_node, NULL));)
		drop_use(graph, use);
	graph->entered_event = graph->launched_event;
}

static bool keep_use(struct graph *graph, uint64_t node, struct gmt_graph_use use)
{
	struct gmt_graph_use *kept = gmt_table_add(&graph->uses_by_node, node, sizeof(*kept));
	uint64_t *addresses =
		kept && use.count ? gmt_heap_alloc(use.count * sizeof(uint64_t)) : NULL;
	if (!kept || (use.count && !addresses))
		return false;
	if (addresses)
		memcpy(addresses, use.addresses, use.count * sizeof(uint64_t));
	*kept = (struct gmt_graph_use){ addresses, use.count, use.is_incomplete };
	return true;
}

void gmt_replays_define(uint64_t handle, uint64_t node, struct gmt_graph_use use)
{
	struct graph *graph = node ? gmt_table_find(&graphs, handle)
				   : gmt_table_ensure(&graphs, handle, sizeof(*graph));
	if (!graph)
		return;
	if (!graph->serial) {
		graph->serial = ++newest_serial;
		graph->born_event = gmt_clock_events();
	}
	struct gmt_graph_use *old = gmt_table_find(&graph->uses_by_node, node);
	if (!node)
		drop_uses(graph);
	else if (old)
		drop_use(graph, old);
	if (!keep_use(graph, node, use))
		gmt_replays_forget(handle);
}

void gmt_replays_forget(uint64_t handle)
{
	struct graph *graph = gmt_table_find(&graphs, handle);
	if (!graph)
		return;
	drop_uses(graph);
	gmt_table_finish(&graph->uses_by_node);
	gmt_table_remove(&graphs, graph, sizeof(*graph));
}

GMT_NOINLINE void gmt_replays_launched(uint64_t handle, uint64_t event)
{
	struct graph *graph = gmt_table_find(&graphs, handle);
	if (!graph) {
		gmt_use_miss(event);
		return;
	}
	graph->outlived_newer |= graph->serial != newest_serial;
	graph->launched_event = gmt_max(graph->launched_event, event);
	if (gmt_excess(event, graph->entered_event) >
	    gmt_excess(event, graph->born_event) / LAG_FRACTION)
		settle(graph);
}

void gmt_replays_settle(void)
{
	for (void *graph = NULL; (graph = gmt_table_next(&graphs, graph));)
		settle(graph);
}

uint64_t gmt_replays_superseded(void)
{
	uint64_t count = 0;
	for (struct graph *graph = NULL; (graph = gmt_table_next(&graphs, graph));)
		count += graph->launched_event && !graph->outlived_newer &&
			 graph->serial != newest_serial;
	return count;
}

GMT_AFTER_FORK(reset)
{
	graphs = (struct gmt_table){ 0 };
}
