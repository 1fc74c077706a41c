/* How far a traced process has come. lifecycle/ moves it on, and every layer may ask. One that
 * never uses CUDA stays before the first stage. Each question is safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <unistd.h>

#include "model/snapshot.h"
#include "tracer/core/hot.h"

enum gmt_progress { GMT_NOT_YET, GMT_UNDER_WAY, GMT_DONE };

struct gmt_stage {
	_Atomic uint32_t start;	     /* of what is needed to read stacks */
	_Atomic uint32_t activation; /* it has used a GPU, and will be reported on */
	atomic_bool is_exiting;	     /* from the first exit handler on */
};
GMT_INTERNAL struct gmt_stage gmt_stage;

/* Valid once active. */
GMT_INTERNAL struct gmt_process gmt_this_process;

static inline bool gmt_tracer_is_started(void)
{
	return gmt_stage.start == GMT_DONE;
}

static inline bool gmt_tracer_is_active(void)
{
	return gmt_stage.activation == GMT_DONE;
}

/* False in the child of a vfork or raw clone, which shares or copies our state. */
static inline bool gmt_tracer_is_active_here(void)
{
	return gmt_tracer_is_active() && gmt_this_process.pid == (uint32_t)getpid();
}
