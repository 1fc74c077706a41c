#include "tracer/stacks/unwind.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <stdatomic.h>

#include "tracer/core/notes.h"
#include "tracer/core/probe.h"
#include "tracer/core/symbols.h"
#include "tracer/stacks/modules.h"

#define SPELL(name) #name
#define EXPANDED(name) SPELL(name)

enum { PAGE_BYTES = 4096, MAX_OWN_FRAMES = 16, RULE_CACHE_SIZE = 1024 };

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
};

static struct libgcc {
	int (*backtrace)(int (*visit)(void *frame, void *walk), void *walk);
	uintptr_t (*get_pc)(void *frame);
	uintptr_t (*get_sp)(void *frame);
} libgcc;

static const struct gmt_import libgcc_imports[] = {
	{ "_Unwind_Backtrace", offsetof(struct libgcc, backtrace) },
	{ "_Unwind_GetIP", offsetof(struct libgcc, get_pc) },
	{ "_Unwind_GetCFA", offsetof(struct libgcc, get_sp) },
};

static unw_addr_space_t space;
static bool has_libgcc;
static _Atomic uint32_t cached_generation;

struct walk {
	uintptr_t above;
	struct gmt_return *returns;
	size_t count;
	size_t max;
	size_t skipped;
	unw_context_t *context;
	uintptr_t readable_pages[32];
};

/* Returns whether to go on. */
static bool visit(struct walk *walk, uintptr_t pc, uintptr_t sp)
{
	if (!walk->count && sp <= walk->above)
		return ++walk->skipped < MAX_OWN_FRAMES;
	if (pc)
		walk->returns[walk->count++] = (struct gmt_return){ pc, sp };
	return pc && walk->count < walk->max;
}

/* libunwind's own reader tests addresses by writing them to a pipe. If the program has closed that
 * pipe and reused its numbers, the test reads and writes the program's files. Ours replaces it. */
GMT_UNSANITIZED static int read_memory(unw_addr_space_t unused, unw_word_t address,
				       unw_word_t *value, int write, void *data)
{
	struct walk *walk = data;
	uintptr_t page = address / PAGE_BYTES;
	uintptr_t *known = &walk->readable_pages[page % GMT_LENGTH(walk->readable_pages)];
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
	const struct walk *walk = data;
	(void)unused;
	if (write || number < 0 || (size_t)number >= GMT_LENGTH(in_context))
		return -UNW_EBADREG;
	*value = (unw_word_t)walk->context->uc_mcontext.gregs[in_context[number]];
	return 0;
}

static void walk_with_libunwind(struct walk *walk)
{
	uint32_t generation = gmt_modules_generation();
	if (atomic_exchange(&cached_generation, generation) != generation)
		libunwind.flush_cache(space, 0, 0);

	unw_context_t context = { 0 };
	unw_cursor_t cursor;
	unw_word_t pc;
	unw_word_t sp;
	walk->context = &context;
	bool going =
		libunwind.get_context(&context) == 0 && libunwind.init(&cursor, space, walk) == 0;
	while (going)
		going = libunwind.step(&cursor) > 0 &&
			libunwind.get_register(&cursor, UNW_REG_IP, &pc) == 0 &&
			libunwind.get_register(&cursor, UNW_REG_SP, &sp) == 0 &&
			visit(walk, pc, sp);
	walk->context = NULL;
}

static int visit_libgcc_frame(void *frame, void *walk)
{
	enum { GO_ON = 0, END_OF_STACK = 5 };
	return visit(walk, libgcc.get_pc(frame), libgcc.get_sp(frame)) ? GO_ON : END_OF_STACK;
}

size_t gmt_unwind(uintptr_t above, struct gmt_return *returns, size_t max)
{
	struct walk walk = { .above = above, .returns = returns, .max = max };
	if (space)
		walk_with_libunwind(&walk);
	else if (has_libgcc)
		libgcc.backtrace(visit_libgcc_frame, &walk);
	return walk.count;
}

static bool load(const char *file, const struct gmt_import *imports, size_t count, void *api)
{
	void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	if (!handle)
		dlerror();
	return handle && gmt_symbols_import(handle, imports, count, api) == 0;
}

/* An address space of our own shares no cache or setting with a program that uses libunwind. */
static void create_space(void)
{
	space = libunwind.create_space(libunwind.get_accessors(*libunwind.local_space), 0);
	if (!space)
		return;
	libunwind.get_accessors(space)->access_mem = read_memory;
	libunwind.get_accessors(space)->access_reg = read_register;
	libunwind.set_caching(space, UNW_CACHE_GLOBAL);
	libunwind.set_cache_size(space, RULE_CACHE_SIZE, 0);
}

void gmt_unwind_init(enum gmt_unwinder wanted)
{
	has_libgcc = load("libgcc_s.so.1", libgcc_imports, GMT_LENGTH(libgcc_imports), &libgcc);
	if (wanted == GMT_UNWINDER_AUTO && load("libunwind-x86_64.so.8", libunwind_imports,
						GMT_LENGTH(libunwind_imports), &libunwind))
		create_space();
	if (!space && !has_libgcc)
		gmt_note(
			"neither libunwind nor libgcc_s could be loaded, so there are no native frames");
}

/* libunwind takes a lock of the loader's that another thread may have held at the fork, and would
 * wait for it forever. libgcc needs none from glibc 2.35 on. */
void gmt_unwind_after_fork(void)
{
	space = NULL;
}
