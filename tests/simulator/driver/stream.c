#include "driver/stream.h"

#include "driver/graph.h"
#include "driver/handle.h"

/* A stream takes about half a MiB. The context keeps the pages for later streams. */
enum { STREAMS_PER_PAGE = 4 };

_Thread_local bool sim_default_stream_is_per_thread;
static _Thread_local struct CUstream_st legacy_stream;
static _Thread_local CUstream per_thread_stream;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUstream sim_stream(CUstream stream)
{
	if (!stream)
		stream = sim_default_stream_is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
	if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
		return sim_handle_is(SIM_STREAM, stream) ? stream : NULL;
	if (!sim_context())
		return NULL;
	if (stream == CU_STREAM_PER_THREAD && !per_thread_stream)
		per_thread_stream = sim_handle_create(SIM_STREAM, sizeof(*stream));
	stream = stream == CU_STREAM_LEGACY ? &legacy_stream : per_thread_stream;
	stream->device = sim_context()->device;
	return stream;
}

CUresult sim_stream_create(CUstream *stream, CUcontext context)
{
	if (context->streams == context->stream_room) {
		if (!sim_context_grow(context, SIM_PAGE_BYTES))
			return CUDA_ERROR_OUT_OF_MEMORY;
		context->stream_room += STREAMS_PER_PAGE;
	}
	context->streams++;
	*stream = sim_handle_create(SIM_STREAM, sizeof(**stream));
	**stream = (struct CUstream_st){ .device = context->device, .context = context };
	return CUDA_SUCCESS;
}

CUresult sim_green_stream_create(CUstream *stream, CUcontext *green)
{
	CUcontext context;
	CUresult result = sim_green_context(&context, green);
	return result == CUDA_SUCCESS ? sim_stream_create(stream, context) : result;
}

CUresult sim_stream_destroy(CUstream stream)
{
	if (!sim_handle_is(SIM_STREAM, stream))
		return CUDA_ERROR_INVALID_HANDLE;
	if (sim_handle_is(SIM_CONTEXT, stream->context) && stream->context->streams)
		stream->context->streams--;
	sim_handle_destroy(SIM_STREAM, stream);
	return CUDA_SUCCESS;
}

CUresult sim_stream_query(CUstream stream)
{
	stream = sim_stream(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	stream->is_invalidated |= stream->capture != NULL;
	return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

bool sim_capture_disturb(void)
{
	bool disturbed = false;
	if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	for (size_t i = 0; i < sim_handle_count(SIM_STREAM); i++) {
		CUstream stream = sim_handle_at(SIM_STREAM, i);
		if (stream->capture && stream->mode != CU_STREAM_CAPTURE_MODE_RELAXED)
			disturbed = stream->is_invalidated = true;
	}
	return disturbed;
}

CUresult sim_capture_begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode)
{
	stream = sim_stream(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream == &legacy_stream)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (stream->capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	if (!graph)
		sim_graph_create(&graph);
	stream->capture = graph;
	stream->mode = mode;
	stream->is_invalidated = false;
	return CUDA_SUCCESS;
}

CUresult sim_capture_end(CUstream stream, CUgraph *graph)
{
	stream = sim_stream(stream);
	if (!stream || !stream->capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	*graph = stream->is_invalidated ? NULL : stream->capture;
	stream->capture = NULL;
	return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult sim_capture_status(CUstream stream, CUstreamCaptureStatus *status)
{
	stream = sim_stream(stream);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	*status = CU_STREAM_CAPTURE_STATUS_NONE;
	if (stream->capture)
		*status = stream->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
						 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
	return CUDA_SUCCESS;
}

CUresult sim_capture_info(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id)
{
	CUresult result = sim_capture_status(stream, status);
	if (result == CUDA_SUCCESS && id && *status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
		*id = (uintptr_t)sim_stream(stream)->capture;
	return result;
}

CUresult sim_capture_exchange_mode(CUstreamCaptureMode *mode)
{
	CUstreamCaptureMode previous = thread_mode;
	thread_mode = *mode;
	*mode = previous;
	return CUDA_SUCCESS;
}
