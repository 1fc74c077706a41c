/* R 4.0 to 4.6, which runs on the process's main thread alone. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "tracer/core/clock.h"
#include "tracer/core/collections.h"
#include "tracer/core/notes.h"
#include "tracer/lang/language.h"
#include "tracer/lang/r_frames.h"
#include "tracer/lang/r_heap.h"
#include "tracer/loader/imports.h"

enum { KNOWN_MAJOR = 4, NEWEST_MINOR = 6 };

/* Left to itself, R looks at its oldest objects in one of every 21 times 6 collections. */
enum { COLLECTIONS_PER_FULL = 128 };

static bool is_known;
static bool can_walk;
static struct gmt_code finalizer;
static struct gmt_code clean_up;
static void (*real_full_gc)(void);
static void (*real_exit_finalizers)(void);

/* R's thread alone uses these, or the one that it has handed its finalizers' work to. */
static bool is_exiting;
static uint64_t collection_count;
static uint64_t collection_events[COLLECTIONS_PER_FULL];

static bool is_main_thread(void)
{
	if (!gmt_thread.is_main)
		gmt_thread.is_main = syscall(SYS_gettid) == getpid() ? 1 : -1;
	return gmt_thread.is_main > 0;
}

static const char *library_at(uintptr_t return_address)
{
	struct gmt_elf_mapping library;
	return gmt_elf_locate(return_address - 1, &library) && library.elf.path
		       ? gmt_basename(library.elf.path)
		       : "";
}

GMT_NOINLINE static bool was_started_by_torch(void)
{
	enum {
		STARTING_FRAMES = 5
	}; /* libc's, libstdc++'s and ours come before the thread's own */
	struct gmt_native_stack native;
	gmt_native_read(GMT_ANCHOR(), &native);
	for (size_t i = gmt_excess(native.depth, STARTING_FRAMES); i < native.depth; i++)
		if (gmt_starts_with(library_at(native.pcs[i]), "torchpkg."))
			return true;
	return false;
}

/* torch has a thread of its own start each backward pass, while R's waits to run its hooks. That
 * thread makes the first gradient, and those that come from the host. */
static bool works_for_r(void)
{
	static __thread int8_t answer __attribute__((tls_model("initial-exec")));
	if (!answer)
		answer = is_main_thread() || was_started_by_torch() ? 1 : -1;
	return answer > 0 || is_main_thread() || gmt_thread.hands_over;
}

static void visit_frames(void (*visit)(const struct gmt_r_frame *frame, void *data), void *data)
{
	if (is_known && works_for_r())
		gmt_r_frames_visit(&(struct gmt_r_reader){ .is_guarded = !is_main_thread() }, visit,
				   data);
}

static void hash_frame(const struct gmt_r_frame *frame, void *data)
{
	uint64_t *hash = data;
	*hash = gmt_hash_text(gmt_hash_text(*hash, frame->function.bytes), frame->file.bytes);
	*hash = gmt_hash_word(*hash, frame->line);
}

static uint64_t hash_frames(void)
{
	uint64_t hash = 0;
	visit_frames(hash_frame, &hash);
	return hash;
}

struct reading {
	struct gmt_raw_stack *raw;
	size_t position;
	bool has_users_frame;
};

static void add_frame(const struct gmt_r_frame *frame, void *data)
{
	struct reading *reading = data;
	gmt_raw_stack_add(
		reading->raw, reading->position,
		gmt_frame_of_language(frame->function.bytes, frame->file.bytes, frame->line));
	if (gmt_same_text(frame->file.bytes, GMT_R_TORCH_FILE))
		gmt_r_heap_find_rcpp();
	if (frame->lacks_source && !reading->has_users_frame)
		gmt_note("R kept no line numbers, so calls stand in for them. To have them: "
			 "Rscript -e 'source(\"FILE.R\", keep.source = TRUE)'");
	reading->has_users_frame |= frame->lacks_source || frame->line;
}

/* They all go where R called native code last. */
static void read_frames(struct gmt_raw_stack *raw)
{
	struct reading reading = { .raw = raw };
	while (reading.position < raw->native.depth &&
	       !(raw->modules[reading.position] &&
		 gmt_starts_with(gmt_basename(raw->modules[reading.position]->path), "libR.so")))
		reading.position++;
	visit_frames(add_frame, &reading);
}

/* R tells nobody of its collections. Finalizers with no work between them are taken to be one. */
static void count_collection(void)
{
	uint64_t now = gmt_clock_present();
	if (collection_count &&
	    now == collection_events[(collection_count - 1) % COLLECTIONS_PER_FULL])
		return;
	uint64_t *events = &collection_events[collection_count++ % COLLECTIONS_PER_FULL];
	if (collection_count > COLLECTIONS_PER_FULL && *events < now)
		gmt_collections_add_full(*events);
	*events = now;
	gmt_collections_add(now);
}

/* torch has R collect from inside libtorch's allocator. If that runs on the autograd thread, it
 * holds the allocator's lock, so finalizers send their frees there. */
GMT_NOINLINE static bool is_freeing_for_finalizers(void)
{
	struct gmt_native_stack native;
	bool has_passed_lantern = false;
	gmt_native_read(GMT_ANCHOR(), &native);
	for (size_t i = 0; i < native.depth; i++) {
		const char *name = library_at(native.pcs[i]);
		if (has_passed_lantern && gmt_starts_with(name, "libc10_cuda"))
			return true;
		has_passed_lantern |= gmt_starts_with(name, "liblantern");
	}
	return false;
}

static bool before_free(void)
{
	if (is_known && !is_main_thread() && is_freeing_for_finalizers()) {
		count_collection();
		gmt_language_set_collection(collection_count);
		return false;
	}
	bool is_finalizer = is_known && is_main_thread() && gmt_code_is_running(&finalizer);
	if (is_finalizer)
		count_collection();
	if (is_finalizer && gmt_r_frames_in_full_gc())
		gmt_collections_add_full(gmt_clock_present());
	gmt_language_set_collection(is_finalizer ? collection_count : 0);
	return is_finalizer && (is_exiting || gmt_code_is_running(&clean_up));
}

static void full_gc(void)
{
	uint64_t events = gmt_clock_present();
	real_full_gc();
	gmt_collections_add_full(events);
}

static void exit_finalizers(void)
{
	is_exiting = true;
	real_exit_finalizers();
}

/* A gc() that frees nothing of ours is the best evidence of a leak, and runs no finalizer to tell
 * us. And R_CleanUp leaves no frame in R 4.0. This helps with both, unless libR was linked to call
 * its own functions directly. */
static void *watch(const struct gmt_import_slot *slot, void *unused)
{
	(void)unused;
	if (slot->target && slot->target != slot->defined)
		return NULL;
	if (strcmp(slot->name, "R_gc") == 0) {
		real_full_gc = slot->defined;
		return (void *)full_gc;
	}
	if (strcmp(slot->name, "R_RunExitFinalizers") == 0) {
		real_exit_finalizers = slot->defined;
		return (void *)exit_finalizers;
	}
	return NULL;
}

/* Nothing that R exports has it. Empty if it cannot be told. */
static void read_version(char *version, size_t room)
{
	static const char key[] = "\nVersion: ";
	char *const *home = gmt_dl_find(RTLD_DEFAULT, "R_Home");
	char path[PATH_MAX];
	char text[256];
	snprintf(path, sizeof(path), "%s/library/base/DESCRIPTION", home && *home ? *home : "");
	const char *found =
		gmt_file_read_start(path, text, sizeof(text)) > 0 ? strstr(text, key) : NULL;
	found = found ? found + strlen(key) : "";
	snprintf(version, room, "%.*s", (int)strspn(found, "0123456789."), found);
}

static bool init(void)
{
	if (!gmt_dl_find(RTLD_DEFAULT, "R_GlobalContext"))
		return false;
	char version[16];
	char *rest;
	read_version(version, sizeof(version));
	long major = strtol(version, &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : -1;
	if (major != KNOWN_MAJOR || minor < 0 || minor > NEWEST_MINOR ||
	    !gmt_r_frames_init((int)minor)) {
		gmt_note("%s%s is not supported, so stacks "
			 "are native only and growth is inconclusive",
			 version[0] ? "R " : "this version of R", version);
		return true;
	}

	struct gmt_elf library;
	finalizer = gmt_code_at(gmt_dl_find(RTLD_DEFAULT, "R_RunWeakRefFinalizer"));
	clean_up = gmt_code_at(gmt_dl_find(RTLD_DEFAULT, "R_CleanUp"));
	if (gmt_elf_at((const void *)finalizer.start, &library))
		gmt_imports_patch(&library, &library, watch, NULL);
	can_walk = gmt_r_heap_init();
	is_known = true;
	return true;
}

const struct gmt_language gmt_r = {
	.name = "r",
	.init = init,
	.hash = hash_frames,
	.read = read_frames,
	.before_free = before_free,
	.walker = &gmt_r_walker,
	.can_walk = &can_walk,
	.package_file = GMT_R_TORCH_FILE,
};
