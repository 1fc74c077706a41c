/* Julia 1.10 to 1.12. Compiled frames are native ones, which Julia's runtime can name. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer/core/clock.h"
#include "tracer/core/collections.h"
#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/lang/julia_heap.h"
#include "tracer/lang/julia_interpreted.h"
#include "tracer/lang/language.h"
#include "tracer/loader/elf.h"
#include "tracer/unwind/unwind.h"

#define AT(field) offsetof(struct api, field)

enum { OLDEST_MINOR = 10, NEWEST_MINOR = 12, MAX_INTERPRETED_LINES = 64, FULL_COLLECTION = 1 };

/* jl_frame_t */
struct described {
	char *function;
	char *file;
	int line;
	void *code;
	int is_native;
	int is_inlined;
};

/* jl_gc_num_t, with room for what each version adds to it. */
struct collector_counts {
	uint64_t totals[11];
	int pauses;
	int full_sweeps;
	uint64_t rest[64];
};

static GMT_HOT_DATA struct api {
	int (*describe)(struct described **frames, size_t pc, int skip_native, int skip_inlined);
	const void *const *(*roots)(void);
	int8_t (*is_in_finalizer)(void);
	void (*before_collection)(void (*callback)(int kind), int enable);
	void (*after_collection)(void (*callback)(int kind), int enable);
	struct collector_counts (*counts)(void);
	const void *(*task)(void);
	const volatile int *has_pending_finalizers;
} api;

static const struct gmt_import imports[] = {
	{ "jl_getFunctionInfo", AT(describe) },
	{ "ijl_get_pgcstack", AT(roots) },
	{ "ijl_gc_is_in_finalizer", AT(is_in_finalizer) },
	{ "ijl_gc_set_cb_pre_gc", AT(before_collection) },
	{ "ijl_gc_set_cb_post_gc", AT(after_collection) },
	{ "ijl_gc_num", AT(counts) },
	{ "ijl_get_current_task", AT(task) },
	{ "jl_gc_have_pending_finalizers", AT(has_pending_finalizers) },
};

static GMT_HOT_DATA bool is_known;
static bool can_walk;
static struct gmt_code exit_hook;
static struct gmt_code exit_call;
static struct gmt_code entry_point;
/* At a full collection whose finalizers have not run. */
static GMT_HOT_DATA _Atomic uint64_t deferred_events;
static _Atomic uint64_t collection_count = 1;
static int full_sweeps_seen;
static bool marks_are_cleared;

/* An address stands for the same code throughout one era. */
static GMT_HOT_DATA _Atomic uint64_t era;

/* A program makes many arrays for each statement that it interprets, so a thread keeps what it last
 * found. Return addresses fix where the interpreter's frames lie. A known stack's note is a hash of
 * those places, and a stack with the same note as this has its frames where these were. One that
 * passes through the exit hook gets no note. */
static __thread struct {
	uint64_t note;
	struct gmt_julia_places places;
	uint64_t glance;
	uint64_t hash;
	const void *roots;
	const void *task;
	bool is_noted; /* the stack that was hashed last */
} latest __attribute__((tls_model("initial-exec")));

/* The other callback comes too late, after finalizers and other threads have run. */
static void before_collection(int kind)
{
	(void)kind;
	era++;
}

/* A full sweep only clears the marks of old objects. It is the next collection that finds which of
 * them are garbage, and GC.gc(true) makes that one at once. */
static void on_collection(int kind)
{
	uint64_t events = gmt_clock_present();
	bool is_full = kind == FULL_COLLECTION || marks_are_cleared;
	gmt_collections_add(events);
	if (is_full && *api.has_pending_finalizers)
		deferred_events = events;
	else if (is_full)
		gmt_collections_add_full(events);
	int full_sweeps = api.counts().full_sweeps;
	marks_are_cleared = kind != FULL_COLLECTION && full_sweeps != full_sweeps_seen;
	full_sweeps_seen = full_sweeps;
	collection_count++;
}

static size_t read_interpreted(struct gmt_julia_line lines[MAX_INTERPRETED_LINES])
{
	const void *const *roots = is_known ? api.roots() : NULL;
	return roots ? gmt_julia_interpreted_read(*roots, lines, MAX_INTERPRETED_LINES) : 0;
}

/* Those that the exit hook runs leave neither sign. */
static bool is_past_finalizers(void)
{
	return !*api.has_pending_finalizers && !api.is_in_finalizer() &&
	       !gmt_code_is_running(&exit_hook);
}

static void note_task(const void *roots)
{
	if (latest.roots != roots) {
		latest.task = api.task();
		latest.roots = roots;
	}
	gmt_julia_heap_note_task(latest.task, roots);
	if (deferred_events && is_past_finalizers())
		gmt_collections_add_full(atomic_exchange(&deferred_events, 0));
}

static uint64_t hash_lines(void)
{
	struct gmt_julia_line lines[MAX_INTERPRETED_LINES];
	uint64_t hash = 0;
	for (size_t i = read_interpreted(lines); i-- > 0;) {
		hash = gmt_hash_word(hash, (uintptr_t)lines[i].function);
		hash = gmt_hash_word(gmt_hash_word(hash, (uintptr_t)lines[i].file), lines[i].line);
	}
	return hash;
}

/* Threads share a known stack if it is as far from their thread-local storage. */
static uint64_t note_for(const struct gmt_julia_places *places)
{
	uint64_t note = 0;
	for (size_t i = 0; i < places->count; i++)
		note = gmt_hash_word(note, (uintptr_t)places->items[i] - (uintptr_t)&latest);
	return note | 1;
}

/* A stack that is too deep or could not be unwound to its end says nothing of what is beyond. */
static bool can_be_noted(const struct gmt_known_stack *native, uintptr_t below_anchor)
{
	const struct gmt_julia_places *places = &latest.places;
	return native->depth < GMT_MAX_NATIVE_DEPTH &&
	       (!places->count || (uintptr_t)places->items[places->count - 1] <
					  below_anchor + gmt_native_span_bytes(native)) &&
	       !gmt_native_passes_through(native, exit_hook.start, exit_hook.bytes);
}

GMT_NOINLINE static uint64_t hash_anew(const void *innermost, const struct gmt_known_stack *native)
{
	latest.note = 0;
	if (!gmt_julia_interpreted_find(innermost, &latest.places))
		return hash_lines();
	uint64_t glance = gmt_julia_interpreted_glance(&latest.places, era);
	if (latest.glance != glance) {
		latest.hash = hash_lines();
		latest.glance = glance;
	}
	latest.note = note_for(&latest.places);
	if (native && !native->note && can_be_noted(native, GMT_ANCHOR()))
		gmt_native_set_note(native, latest.note);
	return latest.hash;
}

GMT_HOT static uint64_t hash_frames(void)
{
	const void *const *roots = is_known ? api.roots() : NULL;
	const struct gmt_known_stack *native = gmt_language_stack;
	uint64_t note = native ? native->note : 0;
	latest.is_noted = roots && note;
	if (!roots)
		return 0;
	note_task(roots);
	if (note && note == latest.note &&
	    gmt_julia_interpreted_glance(&latest.places, era) == latest.glance)
		return latest.hash;
	return hash_anew(*roots, native);
}

static void add_interpreted(struct gmt_raw_stack *raw)
{
	struct gmt_julia_line lines[MAX_INTERPRETED_LINES];
	struct gmt_return returns[GMT_MAX_NATIVE_DEPTH];
	size_t count = read_interpreted(lines);
	size_t depth = count ? gmt_unwind(raw->anchor, returns, raw->native.depth) : 0;
	size_t position = 0;
	for (size_t i = 0; i < count; i++) {
		while (position < depth && returns[position].sp <= lines[i].stack_address)
			position++;
		/* That is the caller of the native frame that holds it. */
		gmt_raw_stack_add(
			raw, position ? position - 1 : 0,
			gmt_frame_of_language(lines[i].function, lines[i].file, lines[i].line));
	}
}

/* What one return address stands for: a function and those inlined in it, innermost first. */
struct compiled {
	bool is_julias;
	size_t count;
	struct gmt_frame_record *frames[];
};

/* Generated code, the system image or a package's. */
static bool is_julias(uintptr_t pc)
{
	struct gmt_elf library;
	return !gmt_elf_at((const void *)pc, &library) ||
	       gmt_elf_find(&library, "jl_image_pointers");
}

/* Takes up to milliseconds, and locks of Julia's and of the loader's. */
static const struct compiled *describe(uintptr_t pc, uint64_t key)
{
	struct described *frames = NULL;
	if (!gmt_dl_loader_works())
		return NULL;
	bool is_known_code = is_julias(pc - 1);
	int count = is_known_code ? api.describe(&frames, pc - 1, 1, 0) : 0;
	gmt_lock();
	struct compiled *compiled = gmt_heap_alloc(
		sizeof(*compiled) + (size_t)count * sizeof(struct gmt_frame_record *));
	gmt_unlock();
	for (struct described *frame = frames; frame < frames + count; frame++) {
		/* A comprehension's body is at "none:0", and the line is its caller's. */
		if (compiled && !frame->is_native && frame->function && frame->file &&
		    (frame->line > 0 || strcmp(gmt_basename(frame->file), "none") != 0))
			compiled->frames[compiled->count++] =
				gmt_frame_of_language(frame->function, frame->file,
						      frame->line > 0 ? (uint32_t)frame->line : 0);
		free(frame->function);
		free(frame->file);
	}
	free(frames);
	if (!compiled)
		return NULL;
	compiled->is_julias = is_known_code;
	gmt_lock();
	gmt_intern_put(key, compiled);
	gmt_unlock();
	return compiled;
}

static void read_frames(struct gmt_raw_stack *raw)
{
	if (!is_known || !api.roots())
		return;
	for (size_t i = 0; i < raw->native.depth; i++) {
		if (raw->modules[i] && raw->modules[i]->kind != GMT_MODULE_OTHER)
			continue;
		uintptr_t pc = raw->native.pcs[i];
		uint64_t key = gmt_hash_word(gmt_intern_key(GMT_INTERN_JULIA_CODE, pc),
					     gmt_modules_generation());
		const struct compiled *compiled = gmt_intern_get(key);
		if (!compiled)
			compiled = describe(pc, key);
		for (size_t j = 0; compiled && j < compiled->count; j++)
			gmt_raw_stack_add(raw, i, compiled->frames[j]);
		/* Those without a name adapt calling conventions, and come and go with dispatch. */
		raw->hidden[i] |= compiled && compiled->is_julias;
	}
	add_interpreted(raw);
}

static void note_finalizer(void)
{
	if (api.is_in_finalizer())
		gmt_language_set_collection(collection_count);
}

GMT_HOT static bool before_hashed_free(void)
{
	if (!latest.is_noted)
		return false;
	gmt_language_forget_collection();
	note_finalizer();
	return true;
}

/* Julia runs the finalizers of objects that are still alive before libc's exit handlers. */
static bool before_free(void)
{
	gmt_language_forget_collection();
	if (!is_known || !api.roots())
		return false;
	note_finalizer();
	if (!gmt_code_is_running(&exit_hook))
		return false;
	gmt_julia_heap_note_exit(gmt_code_is_running(&entry_point) &&
					 !gmt_code_is_running(&exit_call),
				 *api.roots());
	return true;
}

static void before_exit(bool is_orderly)
{
	if (!is_known)
		return;
	if (is_orderly && deferred_events && !*api.has_pending_finalizers)
		gmt_collections_add_full(atomic_exchange(&deferred_events, 0));
	gmt_julia_heap_note_exit(is_orderly && !gmt_code_is_running(&exit_call), NULL);
}

static bool attach(int minor)
{
	char name[64];
	snprintf(name, sizeof(name), "libjulia-internal.so.1.%d", minor);
	void *library = gmt_dl_loaded(name);
	if (!library || gmt_dl_import(library, imports, GMT_LENGTH(imports), &api) != 0 ||
	    !gmt_julia_interpreted_init(library, minor))
		return false;
	exit_hook = gmt_code_at(gmt_dl_find(library, "ijl_atexit_hook"));
	exit_call = gmt_code_at(gmt_dl_find(library, "ijl_exit"));
	entry_point = gmt_code_at(gmt_dl_find(library, "jl_repl_entrypoint"));
	can_walk = gmt_julia_heap_init(library, minor);
	full_sweeps_seen = api.counts().full_sweeps;
	api.before_collection(before_collection, 1);
	api.after_collection(on_collection, 1);
	return true;
}

static bool init(void)
{
	int (*is_initialized)(void) = gmt_dl_find(RTLD_DEFAULT, "jl_is_initialized");
	int (*major)(void) = gmt_dl_find(RTLD_DEFAULT, "jl_ver_major");
	int (*minor)(void) = gmt_dl_find(RTLD_DEFAULT, "jl_ver_minor");
	if (!major || !minor)
		return false;
	is_known = major() == 1 && minor() >= OLDEST_MINOR && minor() <= NEWEST_MINOR &&
		   is_initialized && is_initialized() && attach(minor());
	if (!is_known)
		gmt_note(
			"Julia %d.%d is not supported, so stacks are native only and growth is inconclusive",
			major(), minor());
	return true;
}

const struct gmt_language gmt_julia = {
	.name = "julia",
	.init = init,
	.hash = hash_frames,
	.read = read_frames,
	.before_free = before_free,
	.before_hashed_free = before_hashed_free,
	.before_exit = before_exit,
	.walker = &gmt_julia_walker,
	.can_walk = &can_walk,
	.needs_libgcc = true,
	.keeps_errno = true,
};
