#include "driver/graph.h"

#include <stdlib.h>
#include <string.h>

#include "driver/code.h"
#include "driver/handle.h"
#include "driver/pool.h"

struct CUgraphNode_st {
	struct sim_node_parameters parameters;
	struct sim_arguments arguments;
	CUgraphNode next;
};

struct CUgraph_st {
	CUgraphNode first;
};

/* A copy of the graph's memory nodes, with those of its children in line. */
struct CUgraphExec_st {
	struct CUgraph_st flat;
};

static CUgraphNode append(CUgraph graph, const struct sim_node_parameters *parameters)
{
	CUgraphNode *end = &graph->first;
	while (*end)
		end = &(*end)->next;
	*end = sim_new(sizeof(**end));
	(*end)->parameters = *parameters;
	return *end;
}

static void clear(CUgraph graph)
{
	while (graph->first) {
		CUgraphNode node = graph->first;
		graph->first = node->next;
		free(node);
	}
}

CUresult sim_graph_create(CUgraph *graph)
{
	*graph = sim_handle_create(SIM_GRAPH, sizeof(**graph));
	return CUDA_SUCCESS;
}

CUresult sim_graph_destroy(CUgraph graph)
{
	if (!sim_handle_is(SIM_GRAPH, graph))
		return CUDA_ERROR_INVALID_VALUE;
	clear(graph);
	sim_handle_destroy(SIM_GRAPH, graph);
	return CUDA_SUCCESS;
}

CUresult sim_graph_add(CUgraphNode *node, CUgraph graph, struct sim_node_parameters *parameters)
{
	if (!sim_handle_is(SIM_GRAPH, graph))
		return CUDA_ERROR_INVALID_VALUE;
	if (parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
		CUDA_MEM_ALLOC_NODE_PARAMS *allocation = &parameters->allocation;
		CUdevice device = allocation->poolProps.location.id;
		if (!sim_is_device(device))
			return CUDA_ERROR_INVALID_DEVICE;
		allocation->dptr = sim_pool_take(sim_graph_pool(device), allocation->bytesize);
		if (!allocation->dptr)
			return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*node = append(graph, parameters);
	if (parameters->type == CU_GRAPH_NODE_TYPE_KERNEL) {
		CUDA_KERNEL_NODE_PARAMS_v2 *kernel = &(*node)->parameters.kernel;
		sim_code_keep(&(*node)->arguments, kernel->func, kernel->kernelParams,
			      kernel->extra);
		kernel->kernelParams = (*node)->arguments.pointers;
		kernel->extra = NULL;
	}
	return CUDA_SUCCESS;
}

CUresult sim_graph_add_alloc(CUgraphNode *node, CUgraph graph,
			     CUDA_MEM_ALLOC_NODE_PARAMS *allocation)
{
	struct sim_node_parameters parameters = {
		.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
		.allocation = *allocation,
	};
	CUresult result = sim_graph_add(node, graph, &parameters);
	allocation->dptr = parameters.allocation.dptr;
	return result;
}

CUresult sim_graph_add_free(CUgraphNode *node, CUgraph graph, CUdeviceptr address)
{
	struct sim_node_parameters parameters = { .type = CU_GRAPH_NODE_TYPE_MEM_FREE,
						  .freed = address };
	return sim_graph_add(node, graph, &parameters);
}

CUresult sim_graph_capture_alloc(CUgraph graph, CUdeviceptr *address, size_t bytes, CUdevice device)
{
	CUgraphNode node;
	CUDA_MEM_ALLOC_NODE_PARAMS allocation = {
		.poolProps.location = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device },
		.bytesize = bytes,
	};
	CUresult result = sim_graph_add_alloc(&node, graph, &allocation);
	*address = allocation.dptr;
	return result;
}

CUresult sim_graph_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	size_t found = 0;
	if (!sim_handle_is(SIM_GRAPH, graph))
		return CUDA_ERROR_INVALID_VALUE;
	for (CUgraphNode node = graph->first; node && (!nodes || found < *count);
	     node = node->next) {
		if (nodes)
			nodes[found] = node;
		found++;
	}
	*count = found;
	return CUDA_SUCCESS;
}

CUresult sim_node_type(CUgraphNode node, CUgraphNodeType *type)
{
	*type = node->parameters.type;
	return CUDA_SUCCESS;
}

CUresult sim_node_get(CUgraphNode node, CUgraphNodeType expected, void *value, size_t bytes)
{
	if (node->parameters.type != expected)
		return CUDA_ERROR_INVALID_VALUE;
	memcpy(value, &node->parameters.allocation, bytes);
	return CUDA_SUCCESS;
}

CUresult sim_node_copy(CUgraphNode node, CUDA_MEMCPY3D *copy)
{
	*copy = node->parameters.copy;
	return node->parameters.type == CU_GRAPH_NODE_TYPE_MEMCPY ? CUDA_SUCCESS
								  : CUDA_ERROR_INVALID_VALUE;
}

static void flatten(CUgraph flat, CUgraph graph)
{
	for (CUgraphNode node = graph->first; node; node = node->next) {
		if (node->parameters.type != CU_GRAPH_NODE_TYPE_GRAPH)
			append(flat, &node->parameters);
		else if (sim_handle_is(SIM_GRAPH, node->parameters.child))
			flatten(flat, node->parameters.child);
	}
}

CUresult sim_executable_create(CUgraphExec *exec, CUgraph graph)
{
	if (!sim_handle_is(SIM_GRAPH, graph))
		return CUDA_ERROR_INVALID_VALUE;
	*exec = sim_handle_create(SIM_EXECUTABLE, sizeof(**exec));
	return sim_executable_update(*exec, graph);
}

CUresult sim_executable_update(CUgraphExec exec, CUgraph graph)
{
	if (!sim_handle_is(SIM_EXECUTABLE, exec) || !sim_handle_is(SIM_GRAPH, graph))
		return CUDA_ERROR_INVALID_VALUE;
	clear(&exec->flat);
	flatten(&exec->flat, graph);
	return CUDA_SUCCESS;
}

CUresult sim_executable_destroy(CUgraphExec exec)
{
	if (!sim_handle_is(SIM_EXECUTABLE, exec))
		return CUDA_ERROR_INVALID_VALUE;
	clear(&exec->flat);
	sim_handle_destroy(SIM_EXECUTABLE, exec);
	return CUDA_SUCCESS;
}

CUresult sim_executable_upload(CUgraphExec exec)
{
	if (!sim_handle_is(SIM_EXECUTABLE, exec))
		return CUDA_ERROR_INVALID_VALUE;
	for (CUgraphNode node = exec->flat.first; node; node = node->next) {
		const CUDA_MEM_ALLOC_NODE_PARAMS *allocation = &node->parameters.allocation;
		if (node->parameters.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
		    !sim_pool_back(sim_graph_pool(allocation->poolProps.location.id),
				   allocation->dptr, allocation->bytesize))
			return CUDA_ERROR_OUT_OF_MEMORY;
	}
	return CUDA_SUCCESS;
}

static CUresult run_allocation(const CUDA_MEM_ALLOC_NODE_PARAMS *allocation)
{
	CUdevice device = allocation->poolProps.location.id;
	if (sim_buffer_find(allocation->dptr))
		return CUDA_ERROR_INVALID_VALUE;
	sim_buffer_add((struct sim_buffer){
		.kind = SIM_POOLED,
		.address = allocation->dptr,
		.bytes = allocation->bytesize,
		.device = device,
		.pool = sim_graph_pool(device),
		.belongs_to_graph = true,
	});
	return CUDA_SUCCESS;
}

CUresult sim_executable_launch(CUgraphExec exec)
{
	CUresult result = sim_executable_upload(exec);
	if (result != CUDA_SUCCESS)
		return result;
	for (CUgraphNode node = exec->flat.first; node && result == CUDA_SUCCESS;
	     node = node->next) {
		if (node->parameters.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
			result = run_allocation(&node->parameters.allocation);
		else if (node->parameters.type == CU_GRAPH_NODE_TYPE_MEM_FREE)
			result = sim_free(node->parameters.freed);
	}
	return result;
}
