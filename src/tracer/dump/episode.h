/* Cuts the step of a GPU's peak or failure out of its recent changes. Needs the lock. */
#pragma once

#include "tracer/dump/dump.h"

/* Adds the episode, if there is one, and marks its sites as wanted. */
void gmt_episode_export(struct gmt_dump *dump, struct gmt_gpu *gpu);
