/* Julia links its packages' images without the index by which unwinders find their tables. All of
 * its code keeps frame pointers, though, and so does its runtime. */
#pragma once

#include "tracer/unwind/walk.h"

/* DWARF's number for the register. */
#if defined(__aarch64__)
enum { GMT_FRAME_POINTER = 29 };
#else
enum { GMT_FRAME_POINTER = 6 };
#endif

/* Goes on from the walk's last frame, whose frame pointer this may be. May change errno. */
void gmt_frame_pointers_walk(struct gmt_walk *walk, uintptr_t pointer);
