#include "tracer/hooks/deepbind.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

#include "tracer/core/memo.h"
#include "tracer/core/symbols.h"
#include "tracer/core/thread.h"
#include "tracer/hooks/table.h"

enum { PAGE_BYTES = 4096 };

struct library {
	size_t to_skip;
	uint64_t loads;
	uint64_t key;
	uintptr_t bias;
	uintptr_t read_only_start;
	uintptr_t read_only_end;
	char path[PATH_MAX];
};

static atomic_bool is_needed;
static _Atomic uint64_t loads_seen;

static int describe_nth(struct dl_phdr_info *info, size_t size, void *data)
{
	struct library *library = data;
	(void)size;
	if (library->to_skip--)
		return 0;
	library->loads = info->dlpi_adds;
	library->bias = info->dlpi_addr;
	/* After any unloading, an address may hold a fresh copy. */
	library->key =
		gmt_hash_word(gmt_memo_key(GMT_MEMO_PATCHED, info->dlpi_addr), info->dlpi_subs);
	snprintf(library->path, sizeof(library->path), "%s", info->dlpi_name);
	for (const ElfW(Phdr) *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		if (segment->p_type == PT_GNU_RELRO) {
			library->read_only_start =
				(library->bias + segment->p_vaddr) & -(uintptr_t)PAGE_BYTES;
			library->read_only_end =
				(library->bias + segment->p_vaddr + segment->p_memsz) &
				-(uintptr_t)PAGE_BYTES;
		}
	}
	return 1;
}

static uintptr_t dynamic_value(const struct link_map *map, int64_t tag)
{
	for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader has added the bias already, unless the section is read-only. */
static const void *dynamic_table(const struct link_map *map, int64_t tag)
{
	uintptr_t value = dynamic_value(map, tag);
	return (const void *)(value && value < map->l_addr ? value + map->l_addr : value);
}

static bool is_of_libc(const char *name)
{
	return strcmp(name, "dlsym") == 0 || strcmp(name, "ioctl") == 0 ||
	       strcmp(name, "dlclose") == 0;
}

/* What stands in for an import that the library's own dependencies provide, or NULL. An import
 * that another interposer comes first for, or that one of them has redefined, is left alone. */
static void *replacement(void *handle, const char *name)
{
	if (!is_of_libc(name) && !gmt_starts_with(name, "cu") &&
	    !gmt_starts_with(name, "_ZN3c102") &&
	    !gmt_starts_with(name, "_ZN5torch8autograd6Engine"))
		return NULL;
	void *ours = gmt_symbols_find(RTLD_DEFAULT, name);
	void *own = gmt_symbols_is_ours(ours) ? gmt_symbols_find(handle, name) : NULL;
	if (!own || gmt_symbols_is_ours(own))
		return NULL;
	if (name[0] == 'c')
		return gmt_hook_wrap(name, own);
	Dl_info info;
	if (is_of_libc(name) &&
	    !(dladdr(own, &info) && (gmt_starts_with(gmt_basename(info.dli_fname), "libc.so") ||
				     gmt_starts_with(gmt_basename(info.dli_fname), "libdl.so"))))
		return NULL;
	return ours;
}

/* Under the lock, so that no thread protects a page that another is about to write. */
static void write_slot(const struct library *library, void *_Atomic *slot, void *value)
{
	uintptr_t page = (uintptr_t)slot & -(uintptr_t)PAGE_BYTES;
	bool is_protected = page >= library->read_only_start && page < library->read_only_end;
	gmt_lock();
	if (!is_protected || mprotect((void *)page, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0)
		*slot = value;
	if (is_protected)
		mprotect((void *)page, PAGE_BYTES, PROT_READ);
	gmt_unlock();
}

static void patch_table(const struct library *library, void *handle, const struct link_map *map,
			int64_t table_tag, int64_t size_tag)
{
	const ElfW(Rela) *entries = dynamic_table(map, table_tag);
	const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
	const char *names = dynamic_table(map, DT_STRTAB);
	size_t count =
		entries && symbols && names ? dynamic_value(map, size_tag) / sizeof(*entries) : 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t type = ELF64_R_TYPE(entries[i].r_info);
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
		    symbol->st_shndx != SHN_UNDEF)
			continue;
		void *_Atomic *slot = (void *_Atomic *)(map->l_addr + entries[i].r_offset);
		void *value = gmt_symbols_is_ours(*slot)
				      ? NULL
				      : replacement(handle, names + symbol->st_name);
		if (gmt_symbols_is_ours(value))
			write_slot(library, slot, value);
	}
}

/* Opening it waits for a load that is under way on another thread, and keeps it loaded. */
static void patch_library(const struct library *library)
{
	void *handle = library->path[0] ? gmt_symbols_loaded(library->path) : NULL;
	struct link_map *map = NULL;
	if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == library->bias &&
	    !gmt_symbols_is_ours((const void *)map->l_addr)) {
		patch_table(library, handle, map, DT_JMPREL, DT_PLTRELSZ);
		patch_table(library, handle, map, DT_RELA, DT_RELASZ);
	}
	gmt_symbols_close(handle);
	gmt_lock();
	gmt_memo_put(library->key, &is_needed);
	gmt_unlock();
}

__attribute__((noinline)) static void patch_new_libraries(void)
{
	int saved_errno = errno;
	uint64_t loads = 0;
	/* dlopen inside the callback would take the loader's two locks in the wrong order. */
	for (size_t i = 0;; i++) {
		struct library library = { .to_skip = i };
		if (!dl_iterate_phdr(describe_nth, &library))
			break;
		loads = i ? loads : library.loads;
		if (loads == loads_seen)
			break;
		if (!gmt_memo_get(library.key))
			patch_library(&library);
	}
	loads_seen = loads;
	errno = saved_errno;
}

GMT_UNSANITIZED void gmt_deepbind_patch(void)
{
	if (is_needed && !gmt_thread.holds_lock)
		patch_new_libraries();
}

/* Called by trampoline.S, which jumps to the result, so the caller's RUNPATH still applies. */
void *gmt_deepbind_route(const char *path, int flags);
GMT_UNSANITIZED void *gmt_deepbind_route(const char *path, int flags)
{
	static void *_Atomic slot;
	if (path && flags & RTLD_DEEPBIND)
		is_needed = true;
	return gmt_symbols_next(&slot, "dlopen");
}
