#pragma once

#include "base/arena.h"

/* The traced program's text, for a format that takes only valid UTF-8 on one line: what
 * gmt_out_escaped() would write, cut after about 1,000 bytes. NULL becomes "". */
const char *gmt_plain(struct gmt_arena *arena, const char *text);
