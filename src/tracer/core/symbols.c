#include "tracer/core/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>

/* The linker's marks around this library's code. */
extern const char library_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char library_end[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

static void *(*libc_dlsym)(void *, const char *);
static void *(*next_dlsym)(void *, const char *);

/* No libc function but the loader's may be called here: sanitizers use dlsym to find the very
 * functions that their interceptors forward to. Racing threads store the same values. */
GMT_UNSANITIZED void *(*gmt_symbols_next_dlsym(void))(void *, const char *)
{
	if (!next_dlsym) {
		libc_dlsym = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
		next_dlsym = libc_dlsym(RTLD_NEXT, "dlsym");
	}
	return next_dlsym;
}

GMT_UNSANITIZED void *gmt_symbols_find(void *handle, const char *name)
{
	gmt_symbols_next_dlsym();
	int saved_errno = errno;
	void *found = libc_dlsym(handle, name);
	if (!found)
		dlerror();
	errno = saved_errno;
	return found;
}

GMT_UNSANITIZED void *gmt_symbols_next(void *_Atomic *slot, const char *name)
{
	void *found = atomic_load_explicit(slot, memory_order_relaxed);
	if (!found) {
		found = gmt_symbols_find(RTLD_NEXT, name);
		atomic_store_explicit(slot, found, memory_order_relaxed);
	}
	return found;
}

bool gmt_symbols_is_ours(const void *address)
{
	return (uintptr_t)address >= (uintptr_t)library_start &&
	       (uintptr_t)address < (uintptr_t)library_end;
}

void *gmt_symbols_loaded(const char *name)
{
	int saved_errno = errno;
	void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
	if (!handle)
		dlerror();
	errno = saved_errno;
	return handle;
}

void gmt_symbols_close(void *handle)
{
	static void *_Atomic slot;
	int (*real_dlclose)(void *) = gmt_symbols_next(&slot, "dlclose");
	if (handle)
		real_dlclose(handle);
}

static void *find_in(const char *path, const char *name, bool keep_loaded)
{
	void *handle = *path ? gmt_symbols_loaded(path) : NULL;
	void *found = handle ? gmt_symbols_find(handle, name) : NULL;
	if (gmt_symbols_is_ours(found))
		found = NULL;
	if (!(found && keep_loaded))
		gmt_symbols_close(handle);
	return found;
}

void *gmt_symbols_find_near(const void *address, const char *name)
{
	Dl_info info;
	struct link_map *map = NULL;
	if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP) || !map)
		return NULL;
	return find_in(map->l_name, name, false);
}

struct nth_library {
	size_t to_skip;
	char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data)
{
	struct nth_library *nth = data;
	(void)size;
	if (nth->to_skip--)
		return 0;
	snprintf(nth->path, sizeof(nth->path), "%s", info->dlpi_name);
	return 1;
}

void *gmt_symbols_find_anywhere(const char *name)
{
	/* dlopen inside the callback would take the loader's two locks in the wrong order. */
	for (size_t i = 0;; i++) {
		struct nth_library nth = { .to_skip = i };
		if (!dl_iterate_phdr(copy_nth_path, &nth))
			return NULL;
		void *found = find_in(nth.path, name, true);
		if (found)
			return found;
	}
}

size_t gmt_symbols_import(void *handle, const struct gmt_import *imports, size_t count, void *api)
{
	size_t missing = 0;
	for (size_t i = 0; i < count; i++) {
		void *found = gmt_symbols_find(handle, imports[i].name);
		memcpy((char *)api + imports[i].offset, &found, sizeof(found));
		missing += !found;
	}
	return missing;
}
