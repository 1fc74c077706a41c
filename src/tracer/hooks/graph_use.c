/* The addresses that a graph's nodes hold. A replay passes none, so they are read from the graph
 * when it is instantiated or updated, however it was built. */
#include "tracer/cuda/driver.h"
#include "tracer/hooks/handlers.h"
#include "tracer/hooks/parameters.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/replays.h"

enum { MAX_NESTING = 8, ROOM_BYTES = 2048 };

/* The start of CUgraphNodeParams, which headers before CUDA 12.2 lack. */
struct any_node {
	CUgraphNodeType type;
	int reserved[3];
	union {
		CUDA_KERNEL_NODE_PARAMS_v2 kernel;
		CUDA_MEMSET_NODE_PARAMS memset;
		CUgraph child;
		struct {
			uint64_t flags_and_context[2];
			CUDA_MEMCPY3D copy;
		};
	};
};

struct reading {
	struct gmt_arena arena;
	struct gmt_graph_use use;
	size_t room;
};

static uint64_t *make_room(struct reading *reading, size_t words)
{
	struct gmt_graph_use *use = &reading->use;
	if (!use->addresses || use->count + words > reading->room) {
		size_t room = 2 * use->count + words + 1;
		uint64_t *larger = gmt_arena_alloc(&reading->arena, room, sizeof(*larger));
		if (!larger)
			return NULL;
		if (use->addresses)
			memcpy(larger, use->addresses, use->count * sizeof(*larger));
		use->addresses = larger;
		reading->room = room;
	}
	return use->addresses + use->count;
}

static void read_words(struct reading *reading, const void *from, size_t bytes)
{
	uint64_t *room = make_room(reading, bytes / sizeof(*room));
	if (room)
		reading->use.count +=
			(size_t)(gmt_namings_sift(room, from, bytes / sizeof(*room)) - room);
}

static bool names_a_block(const uint64_t *words, size_t count)
{
	bool found = false;
	gmt_ledger_lock();
	for (size_t i = 0; i < count && !found; i++)
		found = gmt_use_name(words[i], gmt_clock_events()) != NULL;
	gmt_unlock();
	return found;
}

static void read_kernel(struct reading *reading, const CUDA_KERNEL_NODE_PARAMS_v2 *launch)
{
	struct gmt_arguments arguments =
		gmt_arguments_of(launch->func ? (void *)launch->func : (void *)launch->kern,
				 launch->kernelParams, launch->extra);
	uint64_t *room = make_room(reading, arguments.words);
	size_t count = room ? (size_t)(gmt_arguments_sift(room, &arguments) - room) : 0;
	reading->use.count += count;
	if (arguments.naming == GMT_NAMING_PARTIAL && !names_a_block(room, count))
		reading->use.is_incomplete = true;
}

/* False for a node that does work which cannot be read, such as a conditional one. */
static bool fetch_node(CUgraphNode handle, struct any_node *node)
{
	if (!GMT_ASK(node_type, handle, &node->type))
		return false;
	switch (node->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return GMT_ASK(node_kernel, handle, &node->kernel);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return GMT_ASK(node_copy, handle, &node->copy);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return GMT_ASK(node_memset, handle, &node->memset);
	case CU_GRAPH_NODE_TYPE_GRAPH:
		return GMT_ASK(node_child, handle, &node->child);
	default:
		return node->type <= CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
	}
}

static void read_graph(struct reading *reading, CUgraph graph, size_t nesting);

static void read_node(struct reading *reading, const struct any_node *node, size_t nesting)
{
	if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
		read_kernel(reading, &node->kernel);
	else if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
		read_words(reading, &node->copy, sizeof(node->copy));
	else if (node->type == CU_GRAPH_NODE_TYPE_MEMSET)
		read_words(reading, &node->memset.dst, sizeof(node->memset.dst));
	else if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
		read_graph(reading, node->child, nesting + 1);
}

static void read_graph(struct reading *reading, CUgraph graph, size_t nesting)
{
	size_t count = 0;
	bool is_listed = nesting <= MAX_NESTING && GMT_ASK(graph_nodes, graph, NULL, &count);
	CUgraphNode *handles =
		count ? gmt_arena_alloc(&reading->arena, count, sizeof(void *)) : NULL;
	if (!is_listed || (count && !(handles && GMT_ASK(graph_nodes, graph, handles, &count)))) {
		reading->use.is_incomplete = true;
		return;
	}
	for (size_t i = 0; handles && i < count; i++) {
		struct any_node node = { 0 };
		if (fetch_node(handles[i], &node))
			read_node(reading, &node, nesting);
		else
			reading->use.is_incomplete = true;
	}
}

static int by_value(const void *a, const void *b)
{
	return gmt_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void drop_repeats(struct gmt_graph_use *use)
{
	size_t kept = 0;
	gmt_sort(use->addresses, use->count, sizeof(uint64_t), by_value);
	for (size_t i = 0; i < use->count; i++)
		if (!kept || use->addresses[i] != use->addresses[kept - 1])
			use->addresses[kept++] = use->addresses[i];
	use->count = kept;
}

static void define(CUgraphExec exec, CUgraphNode handle, const struct any_node *node, bool hides)
{
	GMT_ARENA_ROOM(room, ROOM_BYTES) = { 0 };
	struct reading reading = { .arena = GMT_ARENA_IN(room) };
	read_node(&reading, node, 0);
	drop_repeats(&reading.use);
	reading.use.is_incomplete |= reading.arena.failed;

	gmt_ledger_lock();
	gmt_replays_define((uintptr_t)exec, (uintptr_t)handle, reading.use);
	for (size_t i = 0; hides && i < reading.use.count; i++)
		gmt_use_hide(reading.use.addresses[i], gmt_clock_events());
	gmt_unlock();
	gmt_arena_finish(&reading.arena);
}

/* A kernel can replay a graph that is made for it, and we would not see that. */
void gmt_after_define_graph(CUgraphExec exec, CUgraph graph, uint64_t flags)
{
	define(exec, NULL, &(struct any_node){ .type = CU_GRAPH_NODE_TYPE_GRAPH, .child = graph },
	       flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
}

void gmt_after_set_node(CUgraphExec exec, CUgraphNode handle, const void *parameters)
{
	define(exec, handle, parameters, false);
}

void gmt_after_set_kernel(CUgraphExec exec, CUgraphNode handle, const void *launch, size_t bytes)
{
	struct any_node node = { .type = CU_GRAPH_NODE_TYPE_KERNEL };
	memcpy(&node.kernel, launch, bytes);
	define(exec, handle, &node, false);
}

void gmt_after_set_copy(CUgraphExec exec, CUgraphNode handle, const CUDA_MEMCPY3D *copy)
{
	gmt_after_set_node(exec, handle,
			   &(struct any_node){ .type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = *copy });
}

void gmt_after_set_memset(CUgraphExec exec, CUgraphNode handle, const CUDA_MEMSET_NODE_PARAMS *fill)
{
	gmt_after_set_node(
		exec, handle,
		&(struct any_node){ .type = CU_GRAPH_NODE_TYPE_MEMSET, .memset = *fill });
}

void gmt_after_set_child(CUgraphExec exec, CUgraphNode handle, CUgraph child)
{
	gmt_after_set_node(exec, handle,
			   &(struct any_node){ .type = CU_GRAPH_NODE_TYPE_GRAPH, .child = child });
}
