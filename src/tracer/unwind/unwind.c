#include "tracer/unwind/unwind.h"

#include "tracer/core/fork.h"
#include "tracer/core/notes.h"
#include "tracer/loader/dlsym.h"
#include "tracer/unwind/frame_pointers.h"

static struct libgcc {
	int (*backtrace)(int (*visit)(void *frame, void *walk), void *walk);
	uintptr_t (*get_pc)(void *frame);
	uintptr_t (*get_sp)(void *frame);
	uintptr_t (*get_register)(void *frame, int number);
} libgcc;

static const struct gmt_import libgcc_imports[] = {
	{ "_Unwind_Backtrace", offsetof(struct libgcc, backtrace) },
	{ "_Unwind_GetIP", offsetof(struct libgcc, get_pc) },
	{ "_Unwind_GetCFA", offsetof(struct libgcc, get_sp) },
	{ "_Unwind_GetGR", offsetof(struct libgcc, get_register) },
};

/* Under the lock. A program's ThreadSanitizer does not see our atomics, and would take an
 * unwinder's set-up and its use by another thread for a race. */
static struct unwinders {
	bool has_libunwind;
	bool has_libgcc;
} loaded;

struct libgcc_walk {
	struct gmt_walk *walk;
	uintptr_t frame_pointer; /* 0 once the stack's true end has been reached */
};

static int visit_libgcc_frame(void *frame, void *data)
{
	enum { GO_ON = 0, END_OF_STACK = 5 };
	struct libgcc_walk *state = data;
	bool goes_on = gmt_walk_visit(state->walk, libgcc.get_pc(frame), libgcc.get_sp(frame));
	/* The anchor's function has saved it, so from there on libgcc knows where it is. */
	state->frame_pointer =
		goes_on && state->walk->count ? libgcc.get_register(frame, GMT_FRAME_POINTER) : 0;
	return goes_on ? GO_ON : END_OF_STACK;
}

static void walk_with_libgcc(struct gmt_walk *walk)
{
	struct libgcc_walk state = { .walk = walk };
	libgcc.backtrace(visit_libgcc_frame, &state);
	gmt_frame_pointers_walk(walk, state.frame_pointer);
}

size_t gmt_unwind(uintptr_t above, struct gmt_return *returns, size_t max)
{
	struct gmt_walk walk = { .above = above, .returns = returns, .max = max };
	gmt_lock();
	struct unwinders usable = loaded;
	gmt_unlock();
	if (usable.has_libunwind)
		gmt_libunwind_walk(&walk);
	else if (usable.has_libgcc && gmt_dl_loader_works())
		walk_with_libgcc(&walk);
	return walk.count;
}

void gmt_unwind_init(enum gmt_unwinder wanted)
{
	struct unwinders found = {
		.has_libgcc = gmt_dl_load("libgcc_s.so.1", libgcc_imports,
					  GMT_LENGTH(libgcc_imports), &libgcc),
	};
	found.has_libunwind = wanted == GMT_UNWINDER_AUTO && gmt_libunwind_load();
	gmt_lock();
	loaded = found;
	gmt_unlock();
	if (!found.has_libunwind && !found.has_libgcc)
		gmt_note(
			"neither libunwind nor libgcc_s could be loaded, so there are no native frames");
}

/* Another thread may have held one of libunwind's locks at the fork. */
GMT_AFTER_FORK(reset)
{
	loaded.has_libunwind = false;
}
