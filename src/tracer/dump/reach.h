/* In Julia and R: which blocks the program can still reach, by what path, and which are garbage. */
#pragma once

#include "tracer/dump/dump.h"

/* Fills in the snapshot's sites, and names the tensors that it lists. Without the lock. */
void gmt_reach_take(struct gmt_dump *dump, uint32_t seconds);
