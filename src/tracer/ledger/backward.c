#include "tracer/ledger/backward.h"

#include "tracer/core/fork.h"

struct gmt_backward gmt_backward;

void gmt_backward_note(enum gmt_backward_event event)
{
	gmt_backward.is_running = event == GMT_BACKWARD_BEGINS;
	gmt_backward.ended += event == GMT_BACKWARD_ENDS;
}

GMT_AFTER_FORK(reset)
{
	gmt_backward = (struct gmt_backward){ 0 };
}
