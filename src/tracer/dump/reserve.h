/* Says what each pool's reserve is: what emptying the cache would return, what live blocks strand,
 * and which line left it. */
#pragma once

#include "tracer/dump/dump.h"

/* Blames each pool on the site that has grown it most. Needs the lock. */
void gmt_reserve_blame_growth(struct gmt_dump *dump);

/* Works from the copied blocks, which it sorts by address. */
void gmt_reserve_explain(struct gmt_dump *dump);

/* Asks the frameworks which of the segments that seem releasable are in private pools, and explains
 * those again. For after gmt_dump_take(), where Python can be entered. */
void gmt_reserve_ask_python(struct gmt_dump *dump);

/* Lists the segments of the frameworks' pools. Call it after gmt_reserve_explain(). */
void gmt_reserve_list_segments(struct gmt_dump *dump);
