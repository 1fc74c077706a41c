/* libunwind, loaded privately, with the parts of it that can harm a program replaced. */
#include "tracer/unwind/walk.h"

#if GMT_WITH_LIBUNWIND

#include <dlfcn.h>
#include <fpu_control.h>
#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tracer/core/identity.h"
#include "tracer/core/probe.h"
#include "tracer/core/settings.h"
#include "tracer/loader/dlsym.h"
#include "tracer/loader/elf.h"
#include "tracer/loader/modules.h"

#define SPELL(name) #name
#define EXPANDED(name) SPELL(name)

/* Beside the library. */
#define BUNDLED_FILE "gpumemtrace/libgmt-unwind.so"
#define SYSTEM_FILE "libunwind-" EXPANDED(UNW_TARGET) ".so.8"

enum { PAGE_BYTES = 4096, RULE_CACHE_SIZE = 1024 };

static struct libunwind {
	unw_addr_space_t *local_space;
	__typeof__(&unw_get_accessors) get_accessors;
	__typeof__(&unw_create_addr_space) create_space;
	__typeof__(&unw_set_caching_policy) set_caching;
	__typeof__(&unw_set_cache_size) set_cache_size;
	__typeof__(&unw_flush_cache) flush_cache;
	__typeof__(&unw_init_remote) init;
	__typeof__(&unw_step) step;
	__typeof__(&unw_get_reg) get_register;
	int (*get_context)(unw_context_t *);
	int (*search_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
			    unw_proc_info_t *found, int need_rules, void *data);
} libunwind;

static const struct gmt_import libunwind_imports[] = {
	{ EXPANDED(unw_local_addr_space), offsetof(struct libunwind, local_space) },
	{ EXPANDED(unw_get_accessors), offsetof(struct libunwind, get_accessors) },
	{ EXPANDED(unw_create_addr_space), offsetof(struct libunwind, create_space) },
	{ EXPANDED(unw_set_caching_policy), offsetof(struct libunwind, set_caching) },
	{ EXPANDED(unw_set_cache_size), offsetof(struct libunwind, set_cache_size) },
	{ EXPANDED(unw_flush_cache), offsetof(struct libunwind, flush_cache) },
	{ EXPANDED(unw_init_remote), offsetof(struct libunwind, init) },
	{ EXPANDED(unw_step), offsetof(struct libunwind, step) },
	{ EXPANDED(unw_get_reg), offsetof(struct libunwind, get_register) },
	{ EXPANDED(unw_tdep_getcontext), offsetof(struct libunwind, get_context) },
	{ EXPANDED(UNW_OBJ(dwarf_search_unwind_table)), offsetof(struct libunwind, search_table) },
};

/* The section .eh_frame_hdr, in the encodings that linkers use. */
struct frame_index {
	uint8_t version_and_encodings[4];
	int32_t frames;
	uint32_t count;
	int32_t entries[][2];
};

struct reading {
	unw_context_t context;
	uintptr_t readable_pages[32];
};

static unw_addr_space_t space;
static _Atomic uint32_t cached_generation;

/* libunwind's own reader tests addresses by writing them to a pipe. If the program has closed that
 * pipe and reused its numbers, the test reads and writes the program's files. Ours replaces it. */
GMT_UNSANITIZED static int read_memory(unw_addr_space_t unused, unw_word_t address,
				       unw_word_t *value, int write, void *data)
{
	struct reading *reading = data;
	uintptr_t page = address / PAGE_BYTES;
	uintptr_t *known = &reading->readable_pages[page % GMT_LENGTH(reading->readable_pages)];
	(void)unused;
	if (write || !page || address % sizeof(*value))
		return -UNW_EINVAL;
	if (*known != page && !gmt_probe_readable((const void *)address, sizeof(*value)))
		return -UNW_EINVAL;
	*known = page;
	*value = *(const unw_word_t *)address;
	return 0;
}

static int read_register(unw_addr_space_t unused, unw_regnum_t number, unw_word_t *value, int write,
			 void *data)
{
	static const int in_context[] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	const struct reading *reading = data;
	(void)unused;
	if (write || number < 0 || (size_t)number >= GMT_LENGTH(in_context))
		return -UNW_EBADREG;
	*value = (unw_word_t)reading->context.uc_mcontext.gregs[in_context[number]];
	return 0;
}

/* libunwind's own search takes a lock of the loader's. Its holder may be waiting for a lock that
 * the allocating thread has, such as Python's, or may have been lost in a fork. From version 1.8
 * it also calls a null pointer in any address space but the default one. */
static int find_procedure(unw_addr_space_t own_space, unw_word_t pc, unw_proc_info_t *found,
			  int need_rules, void *data)
{
	static const uint8_t usual[] = { 1, 0x1B, 0x03, 0x3B };
	struct gmt_elf_mapping object;
	const struct frame_index *index = gmt_elf_locate(pc, &object) ? object.frame_index : NULL;
	if (!index || memcmp(index->version_and_encodings, usual, sizeof(usual)) != 0)
		return -UNW_ENOINFO;
	unw_dyn_info_t table = {
		.start_ip = object.start,
		.end_ip = object.end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = {
			.segbase = (uintptr_t)index,
			.table_data = (uintptr_t)index->entries,
			.table_len = index->count * sizeof(index->entries[0]) /
				     sizeof(unw_word_t),
		},
	};
	return libunwind.search_table(own_space, pc, &table, found, need_rules, data);
}

void gmt_libunwind_walk(struct gmt_walk *walk)
{
	uint32_t generation = gmt_modules_generation();
	if (atomic_exchange(&cached_generation, generation) != generation)
		libunwind.flush_cache(space, 0, 0);

	struct reading reading = { 0 };
	unw_cursor_t cursor;
	unw_word_t pc;
	unw_word_t sp;
	/* Some versions leave every trap of the x87 unit masked when they save its state. */
	fpu_control_t control;
	_FPU_GETCW(control);
	bool has_context = libunwind.get_context(&reading.context) == 0;
	_FPU_SETCW(control);
	bool going = has_context && libunwind.init(&cursor, space, &reading) == 0;
	while (going)
		going = libunwind.step(&cursor) > 0 &&
			libunwind.get_register(&cursor, UNW_REG_IP, &pc) == 0 &&
			libunwind.get_register(&cursor, UNW_REG_SP, &sp) == 0 &&
			gmt_walk_visit(walk, pc, sp);
}

/* A package brings its own, whose symbols have a prefix so as not to meet the program's. */
static bool load_bundled(void)
{
	char path[PATH_MAX];
	char names[GMT_LENGTH(libunwind_imports)][64];
	struct gmt_import imports[GMT_LENGTH(libunwind_imports)];
	const char *library = gmt_identity_library();
	for (size_t i = 0; i < GMT_LENGTH(imports); i++) {
		snprintf(names[i], sizeof(names[i]), "gmt%s", libunwind_imports[i].name);
		imports[i] = (struct gmt_import){ names[i], libunwind_imports[i].offset };
	}
	return (size_t)snprintf(path, sizeof(path), "%s%.*s" BUNDLED_FILE,
				library[0] == '/' ? "" : gmt_settings()->directory,
				(int)(gmt_basename(library) - library), library) < sizeof(path) &&
	       gmt_dl_load(path, imports, GMT_LENGTH(imports), &libunwind);
}

/* An address space of our own shares no cache or setting with a program that uses libunwind. */
bool gmt_libunwind_load(void)
{
	if (load_bundled() ||
	    gmt_dl_load(SYSTEM_FILE, libunwind_imports, GMT_LENGTH(libunwind_imports), &libunwind))
		space = libunwind.create_space(libunwind.get_accessors(*libunwind.local_space), 0);
	if (!space)
		return false;
	unw_accessors_t *accessors = libunwind.get_accessors(space);
	accessors->access_mem = read_memory;
	accessors->access_reg = read_register;
	accessors->find_proc_info = find_procedure;
	libunwind.set_caching(space, UNW_CACHE_GLOBAL);
	libunwind.set_cache_size(space, RULE_CACHE_SIZE, 0);
	return true;
}

#else

bool gmt_libunwind_load(void)
{
	return false;
}

void gmt_libunwind_walk(struct gmt_walk *walk)
{
	(void)walk;
}

#endif
