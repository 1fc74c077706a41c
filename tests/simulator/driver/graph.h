/* Graphs. An allocation has its address from the start, and memory from a launch. Other nodes only
 * keep their parameters, and of other work only launches are captured. */
#pragma once

#include "driver/context.h"

/* The start of CUgraphNodeParams, which headers before CUDA 12.2 lack. */
struct sim_node_parameters {
	CUgraphNodeType type;
	int reserved[3];
	union {
		CUDA_MEM_ALLOC_NODE_PARAMS allocation;
		CUdeviceptr freed;
		CUgraph child;
		CUDA_KERNEL_NODE_PARAMS_v2 kernel;
		CUDA_MEMSET_NODE_PARAMS fill;
		struct {
			uint64_t flags_and_context[2];
			CUDA_MEMCPY3D copy;
		};
	};
};

CUresult sim_graph_create(CUgraph *graph);
CUresult sim_graph_destroy(CUgraph graph);
CUresult sim_graph_add(CUgraphNode *node, CUgraph graph, struct sim_node_parameters *parameters);
CUresult sim_graph_add_alloc(CUgraphNode *node, CUgraph graph,
			     CUDA_MEM_ALLOC_NODE_PARAMS *allocation);
CUresult sim_graph_add_free(CUgraphNode *node, CUgraph graph, CUdeviceptr address);
CUresult sim_graph_capture_alloc(CUgraph graph, CUdeviceptr *address, size_t bytes,
				 CUdevice device);

CUresult sim_graph_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count);
CUresult sim_node_type(CUgraphNode node, CUgraphNodeType *type);

/* Copies the node's parameters out, if it has the expected type. */
CUresult sim_node_get(CUgraphNode node, CUgraphNodeType expected, void *value, size_t bytes);
CUresult sim_node_copy(CUgraphNode node, CUDA_MEMCPY3D *copy);

CUresult sim_executable_create(CUgraphExec *exec, CUgraph graph);
CUresult sim_executable_update(CUgraphExec exec, CUgraph graph);
CUresult sim_executable_destroy(CUgraphExec exec);
CUresult sim_executable_upload(CUgraphExec exec);
CUresult sim_executable_launch(CUgraphExec exec);
