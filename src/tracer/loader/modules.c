#include "tracer/loader/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/core/thread.h"
#include "tracer/loader/dlsym.h"
#include "tracer/loader/elf.h"

static const struct {
	const char *prefix;
	enum gmt_role role;
	const char *library;
} known_files[] = {
	{ "libcuda.so", GMT_ROLE_DRIVER, NULL },
	{ "libcudart", GMT_ROLE_RUNTIME, NULL },
	{ "libcublas", GMT_ROLE_LIBRARY, "cuBLAS" },
	{ "libcudnn", GMT_ROLE_LIBRARY, "cuDNN" },
	{ "libcudss", GMT_ROLE_LIBRARY, "cuDSS" },
	{ "libcufft", GMT_ROLE_LIBRARY, "cuFFT" },
	{ "libcufile", GMT_ROLE_LIBRARY, "cuFile" },
	{ "libcupti", GMT_ROLE_LIBRARY, "CUPTI" },
	{ "libcurand", GMT_ROLE_LIBRARY, "cuRAND" },
	{ "libcusolver", GMT_ROLE_LIBRARY, "cuSOLVER" },
	{ "libcusparse", GMT_ROLE_LIBRARY, "cuSPARSE" },
	{ "libcutensor", GMT_ROLE_LIBRARY, "cuTENSOR" },
	{ "libnccl", GMT_ROLE_LIBRARY, "NCCL" },
	{ "libnvcuvid", GMT_ROLE_LIBRARY, "NVDEC" },
	{ "libnvidia-encode", GMT_ROLE_LIBRARY, "NVENC" },
	{ "libnvinfer", GMT_ROLE_LIBRARY, "TensorRT" },
	{ "libnvjpeg", GMT_ROLE_LIBRARY, "nvJPEG" },
	{ "libnvoptix", GMT_ROLE_LIBRARY, "OptiX" },
	{ "libnvshmem", GMT_ROLE_LIBRARY, "NVSHMEM" },
	{ "libc.so", GMT_ROLE_SYSTEM, NULL },
	{ "libc-2.", GMT_ROLE_SYSTEM, NULL },
	{ "libpthread", GMT_ROLE_SYSTEM, NULL },
	{ "libstdc++", GMT_ROLE_SYSTEM, NULL },
	{ "libpython3", GMT_ROLE_INTERPRETER, NULL },
	{ "python3", GMT_ROLE_INTERPRETER, NULL },
	{ "libjulia", GMT_ROLE_INTERPRETER, NULL },
	{ "libR.so", GMT_ROLE_INTERPRETER, NULL },
};

struct extent {
	uintptr_t pc;
	uintptr_t start;
	uintptr_t end;
	uintptr_t bias;
	const char *name;
};

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
	uint64_t flags;
	uintptr_t start;
	uintptr_t end;
	const struct link_map *map;
	uint64_t rest[16];
};

static int (*_Atomic find_object)(uintptr_t pc, struct found_object *found);
static struct gmt_loaded *_Atomic modules;
static GMT_HOT_DATA _Atomic uint32_t generation;

void gmt_modules_init(void)
{
	find_object = gmt_symbols_find(RTLD_DEFAULT, "_dl_find_object");
}

static int match_extent(struct dl_phdr_info *info, size_t size, void *data)
{
	struct extent *extent = data;
	(void)size;
	extent->start = UINTPTR_MAX;
	extent->end = 0;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD)
			extent->start = gmt_min(extent->start, start);
		/* An old loader has a hole of 2 MiB after its code, where other libraries go. */
		bool is_loader = info->dlpi_addr && info->dlpi_addr == getauxval(AT_BASE);
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X || !is_loader))
			extent->end = gmt_max(extent->end, start + segment->p_memsz);
	}
	extent->bias = info->dlpi_addr;
	extent->name = info->dlpi_name;
	return extent->pc >= extent->start && extent->pc < extent->end;
}

static bool locate(uintptr_t pc, struct extent *extent)
{
	struct found_object found;
	extent->pc = pc;
	if (!find_object)
		return gmt_symbols_loader_works() && dl_iterate_phdr(match_extent, extent);
	if (find_object(pc, &found) != 0)
		return false;
	*extent =
		(struct extent){ pc, found.start, found.end, found.map->l_addr, found.map->l_name };
	return true;
}

static const char *full_path(const char *name)
{
	char path[PATH_MAX] = "";
	if (name[0] == '/')
		return gmt_memo_text(name);
	if (!name[0])
		return gmt_memo_text(readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 ? path
											    : "?");
	if (!strchr(name, '/') || !getcwd(path, sizeof(path)))
		return gmt_memo_text(name);
	size_t used = strlen(path);
	snprintf(path + used, sizeof(path) - used, "/%s", name);
	return gmt_memo_text(path);
}

static void assign_role(struct gmt_loaded *module, uintptr_t pc)
{
	for (size_t i = 0; i < GMT_LENGTH(known_files); i++) {
		if (gmt_starts_with(gmt_basename(module->path), known_files[i].prefix)) {
			module->role = known_files[i].role;
			module->library = known_files[i].library;
		}
	}
	if (gmt_ends_with(module->path, "/bin/julia") || gmt_ends_with(module->path, "/exec/R"))
		module->role = GMT_ROLE_INTERPRETER;
	if (gmt_symbols_is_ours((const void *)pc))
		module->role = GMT_ROLE_TRACER;
}

/* A library that is loaded again gets its old record, so its sites carry on. */
static struct gmt_loaded *add(const struct extent *extent)
{
	char hex[GMT_BUILD_ID_BYTES];
	const char *path = full_path(extent->name);
	const char *build_id = gmt_memo_text(gmt_elf_build_id(extent->start, extent->bias, hex));

	struct gmt_loaded *module = modules;
	while (module && (module->path != path || module->build_id != build_id ||
			  (module->start != module->end && module->start != extent->start)))
		module = module->next;
	if (!module) {
		module = gmt_heap_alloc(sizeof(*module));
		if (!module)
			return NULL;
		*module =
			(struct gmt_loaded){ .path = path, .build_id = build_id, .next = modules };
		assign_role(module, extent->pc);
		modules = module;
	}
	module->start = extent->start;
	module->end = extent->end;
	module->bias = extent->bias;
	return module;
}

struct gmt_loaded *gmt_modules_find(uintptr_t pc)
{
	gmt_lock();
	struct gmt_loaded *module = modules;
	while (module && (pc < module->start || pc >= module->end))
		module = module->next;
	gmt_unlock();

	struct extent extent;
	if (module || !locate(pc, &extent))
		return module;
	gmt_lock();
	module = add(&extent);
	gmt_unlock();
	return module;
}

const char *gmt_modules_symbol(const struct gmt_loaded *module, uintptr_t pc)
{
	return gmt_elf_symbol(module->start, module->bias, pc);
}

void gmt_modules_refresh(void)
{
	for (struct gmt_loaded *module = modules; module; module = module->next) {
		gmt_lock();
		struct extent known = { .start = module->start, .end = module->end };
		gmt_unlock();

		struct extent now;
		if (known.start == known.end ||
		    (locate(known.start, &now) && now.start == known.start && now.end == known.end))
			continue;
		gmt_lock();
		module->end = module->start;
		gmt_unlock();
		atomic_fetch_add(&generation, 1);
	}
}

GMT_HOT uint32_t gmt_modules_generation(void)
{
	return atomic_load_explicit(&generation, memory_order_relaxed);
}

bool gmt_modules_bias(const char *path, uintptr_t *bias)
{
	gmt_lock();
	const struct gmt_loaded *module = modules;
	while (module && (module->path != path || module->start == module->end))
		module = module->next;
	if (module)
		*bias = module->bias;
	gmt_unlock();
	return module != NULL;
}
