/* Streams, and capturing their work into graphs. All work is done as soon as it is queued. */
#pragma once

#include "driver/context.h"

struct CUstream_st {
	CUdevice device;
	CUcontext context;
	CUgraph capture;
	CUstreamCaptureMode mode;
	bool is_invalidated;
};

/* Set while a _ptsz entry point runs. */
extern _Thread_local bool sim_default_stream_is_per_thread;

/* Also resolves the default streams. NULL if it is not a stream. */
CUstream sim_stream(CUstream stream);

/* For calls that are unsafe during a capture. Invalidates those that forbid it, and says if any
 * did. */
bool sim_capture_disturb(void);

CUresult sim_stream_create(CUstream *stream, CUcontext context);
CUresult sim_green_stream_create(CUstream *stream, CUcontext *green);
CUresult sim_stream_destroy(CUstream stream);
CUresult sim_stream_query(CUstream stream);

/* With no graph, into a new one. */
CUresult sim_capture_begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode);
CUresult sim_capture_end(CUstream stream, CUgraph *graph);
CUresult sim_capture_status(CUstream stream, CUstreamCaptureStatus *status);
CUresult sim_capture_info(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id);
CUresult sim_capture_exchange_mode(CUstreamCaptureMode *mode);
