#include "tracer/hooks/deepbind.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tracer/core/notes.h"
#include "tracer/hooks/table.h"
#include "tracer/loader/dlsym.h"
#include "tracer/loader/imports.h"

enum { MAX_MEMBERS = 256, MAX_PENDING = 16, MAX_NAME_BYTES = 512 };

/* What one dlopen loaded: the library itself, and the dependencies that were not there yet. */
struct family {
	const void *root_dynamic;
	size_t count;
	struct gmt_elf members[MAX_MEMBERS];
};

/* Opened by a name whose meaning depends on the caller, so that we could not make the call. */
static struct pending {
	const struct gmt_thread *_Atomic opener;
	char name[MAX_NAME_BYTES];
} pending[MAX_PENDING];
static atomic_uint pending_count;

GMT_UNSANITIZED static void *real_dlopen(void)
{
	static void *_Atomic slot;
	return gmt_dl_next(&slot, "dlopen");
}

/* The loader lists them one after the other, each after one that needs it. */
static int add_member(struct dl_phdr_info *info, size_t size, void *data)
{
	struct family *family = data;
	struct gmt_elf library = gmt_elf_of(info);
	bool belongs = library.dynamic == family->root_dynamic;
	(void)size;
	for (size_t i = 0; i < family->count && !belongs; i++)
		belongs = gmt_elf_needs(&family->members[i], &library);
	if (belongs)
		family->members[family->count++] = library;
	return family->count == MAX_MEMBERS || (family->count && !belongs);
}

static bool is_in_libc(const void *function)
{
	struct gmt_elf library;
	const char *file = gmt_elf_at(function, &library) ? gmt_basename(library.path) : NULL;
	return gmt_starts_with(file, "libc.so") || gmt_starts_with(file, "libdl.so") ||
	       gmt_starts_with(file, "libpthread.so");
}

/* The flag is there to pick one definition over another, so a hook goes in only if it leads to the
 * function that the library would have reached. For libc's, it may lead through later preloads. */
static void *replacement(const struct gmt_import_slot *slot, void *handle)
{
	void *own = gmt_dl_find(handle, slot->name);
	if (!own || gmt_dl_is_ours(own) || (slot->target && slot->target != own))
		return NULL;
	/* The runtime's functions have no such hook, and are seen when they reach the driver. */
	if (gmt_starts_with(slot->name, "cu")) {
		void *hook = gmt_hook_wrap(slot->name, own);
		return hook == own ? NULL : hook;
	}
	if (is_in_libc(own))
		return slot->defined;
	void *next = gmt_dl_find(RTLD_NEXT, slot->name);
	return own == (next ? next : gmt_dl_find_anywhere(slot->name)) ? slot->defined : NULL;
}

/* Apart from its callers because of its large frame. */
__attribute__((noinline)) static void patch_family(void *handle)
{
	struct link_map *root = NULL;
	struct gmt_elf ours;
	struct family family;
	if (dlinfo(handle, RTLD_DI_LINKMAP, &root) != 0 ||
	    !gmt_elf_at((const void *)patch_family, &ours))
		return;
	family.root_dynamic = root->l_ld;
	family.count = 0;
	dl_iterate_phdr(add_member, &family);
	if (family.count == MAX_MEMBERS)
		gmt_note("%s has too many dependencies, so calls from some of them are not traced",
			 gmt_basename(root->l_name));
	for (size_t i = 0; i < family.count; i++)
		gmt_imports_patch(&family.members[i], &ours, replacement, handle);
}

/* Opening it again waits for a load that is under way on another thread, and keeps it loaded. If
 * it is not there, the opener has either failed or not begun, and only the opener knows which. */
static void patch_pending(struct pending *entry)
{
	char name[MAX_NAME_BYTES];
	gmt_lock();
	const struct gmt_thread *opener = entry->opener;
	memcpy(name, entry->name, sizeof(name));
	gmt_unlock();

	void *handle = opener ? gmt_dl_loaded(name) : NULL;
	if (handle)
		patch_family(handle);
	gmt_dl_close(handle);

	gmt_lock();
	if ((handle || opener == &gmt_thread) && entry->opener == opener &&
	    strcmp(entry->name, name) == 0) {
		entry->opener = NULL;
		pending_count--;
	}
	gmt_unlock();
}

GMT_UNSANITIZED void gmt_deepbind_patch(void)
{
	if (!pending_count || gmt_thread.in_lock || !gmt_dl_loader_works())
		return;
	int saved_errno = errno;
	for (size_t i = 0; i < MAX_PENDING; i++)
		if (pending[i].opener)
			patch_pending(&pending[i]);
	errno = saved_errno;
}

static void add_pending(const char *name)
{
	gmt_lock();
	struct pending *entry = pending;
	while (entry < pending + MAX_PENDING && entry->opener)
		entry++;
	if (entry < pending + MAX_PENDING && strlen(name) < MAX_NAME_BYTES) {
		snprintf(entry->name, sizeof(entry->name), "%s", name);
		entry->opener = &gmt_thread;
		pending_count++;
	} else {
		gmt_note_locked("calls from a library opened with RTLD_DEEPBIND are not traced");
	}
	gmt_unlock();
}

static void *open_and_patch(const char *path, int flags)
{
	void *(*real)(const char *, int) = real_dlopen();
	void *handle = real(path, flags);
	int saved_errno = errno;
	if (handle)
		patch_family(handle);
	errno = saved_errno;
	return handle;
}

__attribute__((noinline)) static void *route_deep(const char *path)
{
	gmt_deepbind_patch();
	/* The flag does nothing to a library that is loaded already. */
	void *loaded = gmt_dl_loaded(path);
	gmt_dl_close(loaded);
	if (!loaded && strchr(path, '/') && !strchr(path, '$'))
		return (void *)open_and_patch;
	if (!loaded)
		add_pending(path);
	return real_dlopen();
}

/* Called by trampoline.S, which jumps to the result, so the caller's RUNPATH still applies. */
void *gmt_deepbind_route(const char *path, int flags);
GMT_UNSANITIZED void *gmt_deepbind_route(const char *path, int flags)
{
	bool is_deep = path && (flags & (RTLD_DEEPBIND | RTLD_NOLOAD)) == RTLD_DEEPBIND;
	return is_deep && !gmt_thread.in_lock ? route_deep(path) : real_dlopen();
}
