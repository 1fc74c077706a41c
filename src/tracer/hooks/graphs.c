/* Memory that graphs allocate. It costs nothing until the graph is launched. A buffer that the
 * graph also frees is never live, and shows only as the graph pool's reserve. */
#include <stdatomic.h>
#include <stdlib.h>

#include "tracer/core/heap.h"
#include "tracer/core/table.h"
#include "tracer/cuda/estimate.h"
#include "tracer/hooks/handlers.h"
#include "tracer/ledger/holds.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/replays.h"

enum { MAX_NESTING = 8 };

/* What a launch leaves allocated, or with no bytes, frees. */
struct effect {
	uint64_t address;
	uint64_t bytes;
	int ordinal;
};

struct plan {
	GMT_LIST(struct effect) effects;
	struct gmt_arena arena;
	bool allocates;
	int ordinal;
};

struct executable {
	struct effect *effects;
	size_t count;
	bool allocates;
	int ordinal;
};

static atomic_bool has_memory_nodes;
static struct gmt_table callsites_by_address;
static struct gmt_table executables;

/* A capture is ended by the thread that began it, except in relaxed mode. */
static __thread uint64_t capture_event __attribute__((tls_model("initial-exec")));
static __thread bool is_capturing __attribute__((tls_model("initial-exec")));

void gmt_after_begin_capture(void)
{
	atomic_fetch_add(&gmt_graph_counts.captures, 1);
	gmt_pool_expect_captures();
	capture_event = gmt_clock_present();
	is_capturing = true;
}

void gmt_before_end_capture(struct gmt_call *call)
{
	if (atomic_fetch_sub(&gmt_graph_counts.captures, 1) <= 0)
		atomic_store(&gmt_graph_counts.captures, 0);
	call->ends_capture = is_capturing;
	is_capturing = false;
}

void gmt_after_failed_capture(void)
{
	gmt_ledger_lock();
	gmt_holds_fail_capture(capture_event);
	gmt_unlock();
}

void gmt_after_captured_alloc(struct gmt_call *call, uint64_t address)
{
	struct gmt_callsite *callsite = gmt_call_callsite(call);
	atomic_store(&has_memory_nodes, true);
	gmt_ledger_lock();
	struct gmt_callsite **slot =
		gmt_table_ensure(&callsites_by_address, address, sizeof(void *));
	if (slot)
		*slot = callsite;
	gmt_unlock();
}

static CUgraphNodeType type_of(CUgraphNode node)
{
	CUgraphNodeType type;
	return GMT_ASK(node_type, node, &type) ? type : CU_GRAPH_NODE_TYPE_EMPTY;
}

void gmt_after_add_node(struct gmt_call *call, CUgraphNode node)
{
	CUDA_MEM_ALLOC_NODE_PARAMS allocation;
	if (type_of(node) == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
	    GMT_ASK(node_allocation, node, &allocation))
		gmt_after_captured_alloc(call, allocation.dptr);
}

static void add_effect(struct plan *plan, struct effect effect)
{
	struct effect *added = GMT_APPEND(&plan->arena, plan->effects);
	if (added)
		*added = effect;
}

static void read_graph(struct plan *plan, CUgraph graph, size_t nesting)
{
	size_t count = 0;
	if (nesting > MAX_NESTING || !GMT_ASK(graph_nodes, graph, NULL, &count) || !count)
		return;
	CUgraphNode *nodes = gmt_arena_alloc(&plan->arena, count, sizeof(void *));
	if (!nodes || !GMT_ASK(graph_nodes, graph, nodes, &count))
		return;

	for (size_t i = 0; i < count; i++) {
		CUgraphNodeType type = type_of(nodes[i]);
		CUDA_MEM_ALLOC_NODE_PARAMS allocation;
		CUdeviceptr address;
		CUgraph child;
		if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
		    GMT_ASK(node_allocation, nodes[i], &allocation)) {
			plan->allocates = true;
			plan->ordinal = allocation.poolProps.location.id;
			add_effect(plan, (struct effect){ allocation.dptr, allocation.bytesize,
							  plan->ordinal });
		} else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
			   GMT_ASK(node_free, nodes[i], &address)) {
			add_effect(plan, (struct effect){ .address = address });
		} else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
			   GMT_ASK(node_child, nodes[i], &child)) {
			read_graph(plan, child, nesting + 1);
		}
	}
}

static int by_address(const void *a, const void *b)
{
	return gmt_order(((const struct effect *)a)->address, ((const struct effect *)b)->address);
}

/* A graph may reuse an address, so what counts is whether it allocates or frees it more often. */
static void cancel_pairs(struct plan *plan)
{
	struct effect *effects = plan->effects.items;
	size_t kept = 0;
	GMT_SORT(plan->effects, by_address);
	for (size_t first = 0, next = 0; first < plan->effects.count; first = next) {
		struct effect net = { .address = effects[first].address };
		long balance = 0;
		for (; next < plan->effects.count && effects[next].address == net.address; next++) {
			balance += effects[next].bytes ? 1 : -1;
			net = effects[next].bytes ? effects[next] : net;
		}
		net.bytes = balance > 0 ? net.bytes : 0;
		if (balance)
			effects[kept++] = net;
	}
	plan->effects.count = kept;
}

static void forget_effects(CUgraphExec exec)
{
	struct executable *known = gmt_table_find(&executables, (uintptr_t)exec);
	if (known) {
		gmt_heap_free(known->effects, known->count * sizeof(struct effect));
		gmt_table_remove(&executables, known, sizeof(*known));
		gmt_graph_counts.executables--;
	}
}

void gmt_before_graph_destroy(CUgraphExec exec)
{
	gmt_ledger_lock();
	forget_effects(exec);
	gmt_replays_forget((uintptr_t)exec);
	gmt_unlock();
}

void gmt_after_instantiate(CUgraphExec exec, CUgraph graph, uint64_t flags)
{
	gmt_after_define_graph(exec, graph, flags);
	struct plan plan = { 0 };
	if (atomic_load(&has_memory_nodes))
		read_graph(&plan, graph, 0);
	cancel_pairs(&plan);

	size_t bytes = plan.effects.count * sizeof(struct effect);
	gmt_ledger_lock();
	forget_effects(exec);
	struct executable *known = gmt_table_ensure(&executables, (uintptr_t)exec, sizeof(*known));
	if (known) {
		gmt_graph_counts.executables++;
		*known =
			(struct executable){ .allocates = plan.allocates, .ordinal = plan.ordinal };
		known->effects = bytes ? gmt_heap_alloc(bytes) : NULL;
		if (known->effects) {
			memcpy(known->effects, plan.effects.items, bytes);
			known->count = plan.effects.count;
		}
	}
	if (plan.arena.failed)
		gmt_heap_drop();
	gmt_unlock();
	gmt_arena_finish(&plan.arena);
}

static struct gmt_pool_record *graph_pool(int ordinal)
{
	return gmt_gpu_pool(gmt_gpu_by_ordinal((uint32_t)ordinal), GMT_POOL_GRAPH, "graphs", NULL);
}

void gmt_after_upload(struct gmt_call *call, CUgraphExec exec)
{
	if (!atomic_load(&has_memory_nodes))
		return;
	gmt_ledger_lock();
	const struct executable *known = gmt_table_find(&executables, (uintptr_t)exec);
	if (known && known->allocates)
		call->backs = graph_pool(known->ordinal);
	gmt_unlock();
}

/* Applies a free itself. Returns false past the last effect. */
static bool next_effect(CUgraphExec exec, size_t index, struct gmt_allocation *record)
{
	gmt_ledger_lock();
	const struct executable *known = gmt_table_find(&executables, (uintptr_t)exec);
	const struct effect *effect = known && index < known->count ? &known->effects[index] : NULL;
	*record = (struct gmt_allocation){ .kind = GMT_KIND_BUFFER };
	if (effect && effect->bytes) {
		struct gmt_callsite **callsite =
			gmt_table_find(&callsites_by_address, effect->address);
		record->key = effect->address;
		record->callsite = callsite ? *callsite : NULL;
		record->pool = graph_pool(effect->ordinal);
		record->block =
			(struct gmt_block){ .address = effect->address, .bytes = effect->bytes };
	} else if (effect) {
		gmt_blocks_take(GMT_SPACE_ADDRESS, effect->address, NULL);
	}
	gmt_unlock();
	return effect != NULL;
}

void gmt_after_graph_launch(struct gmt_call *call, CUgraphExec exec)
{
	gmt_after_replay(exec);
	if (!atomic_load(&has_memory_nodes))
		return;
	gmt_after_upload(call, exec);
	struct gmt_allocation record;
	for (size_t i = 0; next_effect(exec, i, &record); i++) {
		if (record.pool) {
			call->gpu = record.pool->gpu;
			gmt_call_record(call, record);
		}
	}
	gmt_estimate_pools(call->gpu);
}
