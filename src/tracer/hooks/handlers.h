/* What the rows of hooks.def do. "After" handlers run only if the real call succeeded. None is
 * called with the lock held. */
#pragma once

#include "tracer/core/adapter.h"
#include "tracer/hooks/call.h"

/* memory.c */

/* A block for gmt_call_record(), which works out whose it is and so which site it goes to. */
struct gmt_allocation {
	enum gmt_space space;
	uint64_t key;
	enum gmt_kind kind;	       /* GMT_KIND_BUFFER, or one that is not charged */
	struct gmt_pool_record *pool;  /* NULL for the driver's */
	struct gmt_callsite *callsite; /* NULL for the call's */
	bool borrowed;		       /* not the program's to free before it ends */
	struct gmt_block block;
};
void gmt_call_record(struct gmt_call *call, struct gmt_allocation record);

void gmt_after_alloc(struct gmt_call *call, uint64_t address, uint64_t bytes, enum gmt_kind kind);
void gmt_after_register(struct gmt_call *call, uint64_t address, uint64_t bytes);
void gmt_after_import(struct gmt_call *call, uint64_t address);
void gmt_before_free(struct gmt_call *call, enum gmt_space space, uint64_t key);
/* Its two halves. The first returns false if there is nothing to take. */
bool gmt_begin_free(struct gmt_call *call, enum gmt_space space, uint64_t key);
void gmt_take_freed(struct gmt_call *call);

/* The adapter whose pool the calling thread's driver call serves, or NULL. */
static inline const struct gmt_adapter *gmt_pooling_adapter(const struct gmt_callsite *callsite)
{
	const struct gmt_adapter *adapter = callsite->adapter;
	bool is_pooling = adapter && !callsite->bypasses_pool &&
			  !(adapter->is_bypassed && adapter->is_bypassed());
	return is_pooling ? adapter : gmt_thread.filling;
}

/* The framework for which each stream-ordered allocation is one tensor, or NULL. `adapter` is the
 * one above. */
static inline const char *gmt_async_owner(const struct gmt_callsite *callsite,
					  const struct gmt_adapter *adapter)
{
	if (adapter)
		return adapter->passes_async_through && adapter != gmt_thread.filling
			       ? adapter->name
			       : NULL;
	return callsite->package;
}

struct gmt_buffer_use {
	enum gmt_kind kind;
	const struct gmt_adapter *adapter; /* whose segment it is */
	bool is_own;			   /* as for gmt_site_label() */
};

/* The same driver call makes a program's buffer, a library's workspace, a segment of a framework's
 * pool or, in a stream-ordered pool, a framework's tensor. The stack tells which. */
static inline struct gmt_buffer_use gmt_buffer_use(const struct gmt_callsite *callsite,
						   bool is_stream_ordered)
{
	const struct gmt_adapter *adapter = gmt_pooling_adapter(callsite);
	struct gmt_buffer_use use = { GMT_KIND_BUFFER, adapter,
				      !callsite->library && !callsite->adapter && !adapter };
	if (callsite->library)
		use.kind = GMT_KIND_LIBRARY;
	else if (is_stream_ordered && gmt_async_owner(callsite, adapter))
		use.kind = GMT_KIND_TENSOR;
	else if (adapter)
		use.kind = GMT_KIND_SEGMENT;
	return use;
}

/* Sorts out what the call allocated, freed or was refused. */
void gmt_call_settle(struct gmt_call *call, CUresult result);

/* Returns `result`. */
static inline CUresult gmt_call_end(struct gmt_call *call, CUresult result)
{
	if (gmt_thread.pending || call->freed_key || call->bytes || call->callsite ||
	    call->ends_capture)
		gmt_call_settle(call, result);
	gmt_thread.active_call = NULL;
	errno = call->saved_errno;
	return result;
}

/* stream_ordered.c */
void gmt_before_async_alloc(struct gmt_call *call, uint64_t bytes, CUmemoryPool pool);
void gmt_after_async_alloc(struct gmt_call *call, uint64_t address, CUstream stream);
void gmt_after_async_refusal(struct gmt_call *call);
void gmt_before_async_free(struct gmt_call *call, uint64_t address, CUstream stream);
/* From now on, a stream may be under capture. */
void gmt_pool_expect_captures(void);
void gmt_after_pool_create(CUmemoryPool handle, const void *properties);
void gmt_before_pool_destroy(CUmemoryPool handle);
/* The handle of a pool, stream or context may now stand for another, or for another pool. */
void gmt_pool_sources_forget(void);

/* virtual.c */
void gmt_after_create(struct gmt_call *call, uint64_t handle, const CUmemAllocationProp *where);
void gmt_after_import_handle(struct gmt_call *call, uint64_t handle);
void gmt_after_retain(uint64_t handle);
void gmt_after_map(uint64_t address, uint64_t bytes, uint64_t handle);
void gmt_after_unmap(struct gmt_call *call, uint64_t address, uint64_t bytes);

/* arrays.c. The driver does not tell an array's size, so these are the size of its elements. */
uint64_t gmt_array_bytes(uint64_t width, uint64_t height, uint64_t depth, unsigned format,
			 unsigned channels, unsigned levels);
uint64_t gmt_array_3d_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);
void gmt_after_array(struct gmt_call *call, const void *array, uint64_t bytes);

/* graphs.c */
void gmt_after_begin_capture(void);
void gmt_before_end_capture(struct gmt_call *call);
void gmt_after_failed_capture(void);
void gmt_after_captured_alloc(struct gmt_call *call, uint64_t address);
void gmt_after_add_node(struct gmt_call *call, CUgraphNode node);
void gmt_after_instantiate(CUgraphExec exec, CUgraph graph, uint64_t flags);
void gmt_after_upload(struct gmt_call *call, CUgraphExec exec);
void gmt_after_graph_launch(struct gmt_call *call, CUgraphExec exec);
void gmt_before_graph_destroy(CUgraphExec exec);

/* graph_use.c */
void gmt_after_define_graph(CUgraphExec exec, CUgraph graph, uint64_t flags);
/* `parameters` is a CUgraphNodeParams, and `launch` either version of CUDA_KERNEL_NODE_PARAMS. */
void gmt_after_set_node(CUgraphExec exec, CUgraphNode handle, const void *parameters);
void gmt_after_set_kernel(CUgraphExec exec, CUgraphNode handle, const void *launch, size_t bytes);
void gmt_after_set_copy(CUgraphExec exec, CUgraphNode handle, const CUDA_MEMCPY3D *copy);
void gmt_after_set_memset(CUgraphExec exec, CUgraphNode handle,
			  const CUDA_MEMSET_NODE_PARAMS *fill);
void gmt_after_set_child(CUgraphExec exec, CUgraphNode handle, CUgraph child);

/* use.c. The first three keep errno. */
void gmt_after_launch(void *kernel, void **pointers, void **extra);
void gmt_after_launches(const CUDA_LAUNCH_PARAMS *launches, size_t count);
void gmt_after_unread_launch(void);
void gmt_after_replay(CUgraphExec exec);
/* Any aligned word of the description may be an address. */
void gmt_after_naming(const void *description, size_t bytes);
/* Either may be 0. */
void gmt_after_copy(uint64_t to, uint64_t from);
/* The same for a copy that may be from the host. */
void gmt_after_upload_of(uint64_t to, uint64_t from, size_t bytes);
/* Kernels can now reach the block at this address through a handle. */
void gmt_after_binding(uint64_t address);
void gmt_after_texture(const CUDA_RESOURCE_DESC *resource);
void gmt_after_export(uint64_t address, uint64_t bytes);
void gmt_after_export_handle(uint64_t handle);

/* contexts.c */
void gmt_before_context(struct gmt_call *call, CUdevice device, bool primary);
void gmt_after_context(struct gmt_call *call, CUcontext context, bool primary);
void gmt_after_context_destroy(struct gmt_call *call, CUcontext context);
void gmt_after_primary_release(struct gmt_call *call, CUdevice device);
void gmt_after_primary_reset(struct gmt_call *call, CUdevice device);
void gmt_after_green_destroy(struct gmt_call *call);
void gmt_after_set_limit(CUlimit limit, size_t value);
/* Whether a context went while the process was exiting, with buffers that we still list. */
bool gmt_contexts_were_torn_down(void);
/* The number by which blocks refer to the calling thread's context. */
uint32_t gmt_context_current(struct gmt_call *call);

/* work.c */
void gmt_after_get_function(struct gmt_call *call, CUfunction function, const char *name);
/* For a launch that made the kernel driver allocate. Keeps errno. */
void gmt_settle_launch(const char *name, CUfunction kernel, CUresult result);
void gmt_after_wait(struct gmt_call *call);
void gmt_note_stream(CUstream stream, bool is_alive);
