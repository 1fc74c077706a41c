#include "tracer/lifecycle/statics.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/map.h"
#include "base/proc.h"
#include "tracer/core/probe.h"
#include "tracer/ledger/blocks.h"
#include "tracer/ledger/journal.h"
#include "tracer/loader/dlsym.h"

/* The program's own objects are built last, so the latest registrations are the ones to keep. */
enum {
	MAX_OBJECTS = 1024,
	OBJECT_BYTES = 512,
	MAX_HOPS = 2,
	MAX_CHUNK_BYTES = 1 << 20,
	MAX_CHUNKS = 100000
};

static struct object {
	uintptr_t destructor;
	uintptr_t address;
} objects[MAX_OBJECTS];
static _Atomic size_t object_count;
static atomic_bool deaf;

struct region {
	uintptr_t start;
	size_t bytes;
	size_t hops;
};

struct scan {
	struct gmt_arena arena;
	struct gmt_map seen;
	GMT_LIST(struct region) regions;
	uintptr_t heap_start;
	uintptr_t heap_end;
};

GMT_EXPORT int gmt_cxa_atexit(void (*destructor)(void *), void *object,
			      void *library) __asm__("__cxa_atexit");
GMT_UNSANITIZED int gmt_cxa_atexit(void (*destructor)(void *), void *object, void *library)
{
	static void *_Atomic slot;
	__typeof__(&gmt_cxa_atexit) real = gmt_dl_next(&slot, "__cxa_atexit");
	if (object && !deaf)
		objects[object_count++ % MAX_OBJECTS] =
			(struct object){ (uintptr_t)destructor, (uintptr_t)object };
	return real(destructor, object, library);
}

void gmt_statics_stop_listening(void)
{
	deaf = true;
}

static void add_region(struct scan *scan, struct region region)
{
	void **seen = scan->regions.count < MAX_CHUNKS
			      ? gmt_map_slot(&scan->arena, &scan->seen, region.start)
			      : NULL;
	struct region *added = seen && !*seen ? GMT_APPEND(&scan->arena, scan->regions) : NULL;
	if (added) {
		*added = region;
		*seen = scan;
	}
}

/* Follows pointers into glibc's main heap only, where the word before a chunk gives its size.
 * Going from one node of a list or map to the next, which has the same size, is not a hop. */
GMT_UNSANITIZED static void follow(struct scan *scan, struct region from, uintptr_t pointer)
{
	if (pointer % 16 || !scan->heap_start || pointer < scan->heap_start + sizeof(size_t) ||
	    pointer >= scan->heap_end)
		return;
	size_t bytes = (((const size_t *)pointer)[-1] & ~(size_t)7) - sizeof(size_t);
	size_t hops = from.hops + (bytes != from.bytes);
	if (bytes <= MAX_CHUNK_BYTES && bytes <= scan->heap_end - pointer && hops <= MAX_HOPS)
		add_region(scan, (struct region){ pointer, bytes, hops });
}

GMT_UNSANITIZED static void scan_region(struct scan *scan, struct region region)
{
	for (size_t at = 0; at + sizeof(uintptr_t) <= region.bytes; at += sizeof(uintptr_t)) {
		uintptr_t word = *(const uintptr_t *)(region.start + at);
		struct gmt_block *block = gmt_blocks_find(GMT_SPACE_ADDRESS, word);
		if (!block)
			block = gmt_blocks_find(GMT_SPACE_HANDLE, word);
		if (block)
			block->static_owner = block->free_unseen;
		else
			follow(scan, region, word);
	}
}

/* An object's size is not known. One whose destructor is in another library, like that of
 * <iostream>, is not the program's, and must not vouch for the variables that follow it. */
static void add_objects(struct scan *scan)
{
	for (size_t i = 0; i < gmt_min(object_count, MAX_OBJECTS); i++) {
		uintptr_t start = objects[i].address;
		const struct gmt_module_record *module = gmt_modules_find(start);
		if (!module || module->kind != GMT_MODULE_OTHER || start % sizeof(uintptr_t) ||
		    module != gmt_modules_find(objects[i].destructor))
			continue;
		size_t bytes = gmt_min(OBJECT_BYTES, module->end - start);
		if (gmt_probe_readable((const void *)start, bytes))
			add_region(scan, (struct region){ start, bytes, 0 });
	}
}

void gmt_statics_mark_buffers(void)
{
	struct scan scan = { .heap_start = gmt_proc_stat(GMT_PROC_SELF).heap_start,
			     .heap_end = (uintptr_t)sbrk(0) };
	add_objects(&scan);
	gmt_ledger_lock();
	for (size_t i = 0; i < scan.regions.count && gmt_blocks_count(); i++)
		scan_region(&scan, scan.regions.items[i]);
	gmt_unlock();
	gmt_arena_finish(&scan.arena);
}
