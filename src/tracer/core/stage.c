#include "tracer/core/stage.h"

#include "tracer/core/fork.h"

GMT_HOT_DATA struct gmt_stage gmt_stage;
struct gmt_process gmt_this_process;

GMT_AFTER_FORK(reset)
{
	/* A thread that was starting is gone, and may have left the loader in any state. */
	if (gmt_stage.start == GMT_UNDER_WAY)
		gmt_stage.start = GMT_DONE;
	gmt_stage.activation = GMT_NOT_YET;
	gmt_stage.is_exiting = false;
}
