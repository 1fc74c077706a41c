/* How `gpumemtrace top` gets a snapshot with no file.
 *
 * The viewer makes a System V segment that begins with this, puts its id in the process's mailbox
 * and rings. The process attaches, fills it in and detaches, so the memory is the viewer's and goes
 * when the viewer does. The text is a checkpoint's: it has no buffers and no holders. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define GMT_VIEW_MAGIC UINT64_C(0x3130776976746d67)

struct gmt_view {
	uint64_t magic;
	/* The viewer clears this before it asks. The process sets it after all else. */
	_Atomic uint32_t is_answered;
	int32_t error; /* an errno: ENOSPC if the segment is too small */
	/* The process's count of changes at the last answer. While that stands, the length is 0. */
	uint64_t changes;
	uint64_t length;
	char text[];
};
