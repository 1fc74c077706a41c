#include "tracer/loader/dlsym.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "tracer/core/fork.h"
#include "tracer/core/spawn.h"
#include "tracer/loader/exports.h"

/* The linker's marks around this library's code. */
extern const char library_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char library_end[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif

enum loader_state { WORKS, IN_DOUBT, BEING_TRIED, STUCK };
enum { LOADER_WAIT_MS = 1000 };

static _Atomic uint32_t loader_state;
static atomic_bool is_finalizing;
static ptrdiff_t dlerror_offset;

static void *(*libc_dlsym)(void *, const char *);
static void *(*next_dlsym)(void *, const char *);

/* No libc function but the loader's may be called here: sanitizers use dlsym to find the very
 * functions that their interceptors forward to. Racing threads store the same values. */
GMT_UNSANITIZED void *(*gmt_dl_next_dlsym(void))(void *, const char *)
{
	if (!next_dlsym) {
		libc_dlsym = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
		next_dlsym = libc_dlsym(RTLD_NEXT, "dlsym");
	}
	return next_dlsym;
}

/* Every call of the loader's discards the error that the program has yet to read, and frees the
 * text of the one that it has read. From 2.34 on, glibc keeps both behind one thread-local pointer,
 * which is put aside meanwhile. */
struct errors {
	int number;
	void **slot;
	void *of_loader;
};

void gmt_dl_init(void)
{
	char *slot = dlvsym(RTLD_NEXT, "__libc_dlerror_result", "GLIBC_PRIVATE");
	if (slot)
		dlerror_offset = slot - (char *)&gmt_thread;
	else
		dlerror();
}

GMT_UNSANITIZED static struct errors put_errors_aside(void)
{
	struct errors errors = { .number = errno };
	if (dlerror_offset) {
		errors.slot = (void **)((uintptr_t)&gmt_thread + (uintptr_t)dlerror_offset);
		errors.of_loader = *errors.slot;
		*errors.slot = NULL;
	}
	return errors;
}

GMT_UNSANITIZED static void *put_errors_back(const struct errors *errors, void *result)
{
	/* The second call frees what the first returned. */
	while (!result && dlerror())
		;
	if (errors->slot)
		*errors->slot = errors->of_loader;
	errno = errors->number;
	return result;
}

GMT_UNSANITIZED void *gmt_dl_find(void *handle, const char *name)
{
	gmt_dl_next_dlsym();
	struct errors errors = put_errors_aside();
	return put_errors_back(&errors, libc_dlsym(handle, name));
}

GMT_UNSANITIZED void *gmt_dl_next(void *_Atomic *slot, const char *name)
{
	void *found = atomic_load_explicit(slot, memory_order_relaxed);
	if (!found) {
		found = gmt_dl_find(RTLD_NEXT, name);
		atomic_store_explicit(slot, found, memory_order_relaxed);
	}
	return found;
}

bool gmt_dl_is_ours(const void *address)
{
	return (uintptr_t)address >= (uintptr_t)library_start &&
	       (uintptr_t)address < (uintptr_t)library_end;
}

static const struct link_map *map_of(const void *address)
{
	Dl_info info;
	struct link_map *map = NULL;
	return dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP) ? map : NULL;
}

bool gmt_dl_is_earlier(const void *address)
{
	const struct link_map *map = address ? map_of(address) : NULL;
	const struct link_map *earlier = map ? map_of(library_start) : NULL;
	while (earlier && (earlier = earlier->l_prev) && earlier != map)
		;
	return earlier != NULL;
}

static int stop_at_once(struct dl_phdr_info *info, size_t size, void *data)
{
	(void)info;
	(void)size;
	(void)data;
	return 1;
}

static void try_loader(struct gmt_task *task)
{
	(void)task;
	dl_iterate_phdr(stop_at_once, NULL);
	loader_state = WORKS;
	gmt_futex_wake(&loader_state);
}

static struct gmt_task try_loader_task = { try_loader };

/* The lock cannot be tried without waiting for it, so a thread that can be spared does that. */
bool gmt_dl_loader_works(void)
{
	uint32_t state = IN_DOUBT;
	if (loader_state == WORKS)
		return true;
	int saved_errno = errno;
	if (atomic_compare_exchange_strong(&loader_state, &state, BEING_TRIED) &&
	    !gmt_spawn(&try_loader_task))
		loader_state = WORKS;
	for (uint64_t since = gmt_clock_ms();
	     loader_state == BEING_TRIED && gmt_clock_ms() - since < LOADER_WAIT_MS;)
		gmt_futex_wait(&loader_state, BEING_TRIED, LOADER_WAIT_MS);
	state = BEING_TRIED;
	atomic_compare_exchange_strong(&loader_state, &state, STUCK);
	errno = saved_errno;
	return loader_state == WORKS;
}

GMT_AFTER_FORK(reset)
{
	loader_state = IN_DOUBT;
}

static void *open_library(const char *name, int flags)
{
	struct errors errors = put_errors_aside();
	return put_errors_back(&errors, dlopen(name, flags));
}

void *gmt_dl_loaded(const char *name)
{
	return open_library(name, RTLD_LAZY | RTLD_NOLOAD);
}

bool gmt_dl_load(const char *name, const struct gmt_import *imports, size_t count, void *api)
{
	void *handle = gmt_dl_loader_works() ? open_library(name, RTLD_NOW | RTLD_LOCAL) : NULL;
	return handle && gmt_dl_import(handle, imports, count, api) == 0;
}

void gmt_dl_close(void *handle)
{
	static void *_Atomic slot;
	int (*real_dlclose)(void *) = gmt_dl_next(&slot, "dlclose");
	if (handle) {
		struct errors errors = put_errors_aside();
		put_errors_back(&errors, real_dlclose(handle) == 0 ? handle : NULL);
	}
}

/* Ours is the first library whose destructors run. From then on none may be opened. */
__attribute__((destructor)) static void begin_finalizing(void)
{
	is_finalizing = true;
}

static void *find_in(const char *path, const char *name, bool keep_loaded)
{
	void *handle = *path ? gmt_dl_loaded(path) : NULL;
	void *found = handle ? gmt_dl_find(handle, name) : NULL;
	if (gmt_dl_is_ours(found) || gmt_dl_is_earlier(found))
		found = NULL;
	if (!(found && keep_loaded))
		gmt_dl_close(handle);
	return found;
}

void *gmt_dl_find_near(const void *address, const char *name)
{
	const struct link_map *map = map_of(address);
	if (!map)
		return NULL;
	return is_finalizing ? gmt_exports_find(map, name) : find_in(map->l_name, name, false);
}

struct nth_library {
	size_t to_skip;
	char path[PATH_MAX];
};

/* Byte by byte, since ThreadSanitizer knows nothing of the lock that guards the name. */
GMT_UNSANITIZED static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data)
{
	struct nth_library *nth = data;
	(void)size;
	if (nth->to_skip--)
		return 0;
	const volatile char *name = info->dlpi_name;
	for (size_t i = 0; name[i] && i + 1 < sizeof(nth->path); i++)
		nth->path[i] = name[i];
	return 1;
}

void *gmt_dl_find_anywhere(const char *name)
{
	if (is_finalizing)
		return gmt_exports_find(NULL, name);
	/* dlopen inside the callback would take the loader's two locks in the wrong order. */
	for (size_t i = 0;; i++) {
		struct nth_library nth = { .to_skip = i };
		if (!gmt_dl_loader_works() || !dl_iterate_phdr(copy_nth_path, &nth))
			return NULL;
		void *found = find_in(nth.path, name, true);
		if (found)
			return found;
	}
}

size_t gmt_dl_import(void *handle, const struct gmt_import *imports, size_t count, void *api)
{
	size_t missing = 0;
	for (size_t i = 0; i < count; i++) {
		void *found = gmt_dl_find(handle, imports[i].name);
		memcpy((char *)api + imports[i].offset, &found, sizeof(found));
		missing += !found;
	}
	return missing;
}

struct gmt_code gmt_code_at(const void *start)
{
	Dl_info info;
	const ElfW(Sym) *symbol = NULL;
	bool is_known = start && dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol;
	return (struct gmt_code){ (uintptr_t)start, is_known ? symbol->st_size : 0 };
}
