/* The language runtimes in the process, behind one interface. There may be several, as when R or
 * Julia embeds Python. A reader that meets a version it does not know makes a note, reads nothing,
 * and leaves the stacks native. */
#pragma once

#include "tracer/core/hot.h"
#include "tracer/unwind/frames.h"

struct gmt_language {
	const char *name;

	/* Whether the runtime is in the process, known version or not. */
	bool (*init)(void);

	/* Of whatever tells apart two stacks of the calling thread that have the same return
	 * addresses. It runs for every allocation, and takes no lock. */
	uint64_t (*hash)(void);

	/* Adds the calling thread's frames. Only for a stack that is new, and without the lock. */
	void (*read)(struct gmt_draft *draft);

	/* Optional. Whether the free that this thread is about to make is part of the runtime's
	 * teardown. */
	bool (*before_free)(void);

	/* Its frames are generated code, whose unwind tables only libgcc is told of. */
	bool needs_libgcc;
};

extern const struct gmt_language gmt_julia, gmt_r, gmt_python;

/* Finds the runtimes. Returns the name of the one whose collector matters most, or NULL. */
const char *gmt_languages_init(void);
bool gmt_languages_need_libgcc(void);

/* Each does it for all the runtimes that were found. The first two keep errno. */
GMT_INTERNAL uint64_t (*_Atomic gmt_languages_hash)(void);
GMT_INTERNAL bool (*_Atomic gmt_languages_before_free)(void);
void gmt_languages_read(struct gmt_draft *draft);

/* The rest is for readers. The extent of an exported function, which is empty if there is none. */
struct gmt_code {
	uintptr_t start;
	size_t bytes;
};
struct gmt_code gmt_code_find(void *handle, const char *name);

/* Whether it is on the calling thread's stack. May take the lock. */
bool gmt_code_is_running(const struct gmt_code *code);

/* Says which of the runtime's collections the calling thread is running finalizers for, or 0. */
void gmt_language_set_collection(uint64_t number);
