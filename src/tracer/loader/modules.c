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
#include "tracer/loader/dlsym.h"
#include "tracer/loader/elf.h"

static const struct {
	const char *prefix;
	enum gmt_module_kind kind;
	const char *library;
} known_files[] = {
	{ "libcuda.so", GMT_MODULE_DRIVER, NULL },
	{ "libcudart", GMT_MODULE_RUNTIME, NULL },
	{ "libcublas", GMT_MODULE_LIBRARY, "cuBLAS" },
	{ "libcudnn", GMT_MODULE_LIBRARY, "cuDNN" },
	{ "libcudss", GMT_MODULE_LIBRARY, "cuDSS" },
	{ "libcufft", GMT_MODULE_LIBRARY, "cuFFT" },
	{ "libcufile", GMT_MODULE_LIBRARY, "cuFile" },
	{ "libcupti", GMT_MODULE_LIBRARY, "CUPTI" },
	{ "libcurand", GMT_MODULE_LIBRARY, "cuRAND" },
	{ "libcusolver", GMT_MODULE_LIBRARY, "cuSOLVER" },
	{ "libcusparse", GMT_MODULE_LIBRARY, "cuSPARSE" },
	{ "libcutensor", GMT_MODULE_LIBRARY, "cuTENSOR" },
	{ "libnccl", GMT_MODULE_LIBRARY, "NCCL" },
	{ "libnvcuvid", GMT_MODULE_LIBRARY, "NVDEC" },
	{ "libnvidia-encode", GMT_MODULE_LIBRARY, "NVENC" },
	{ "libnvinfer", GMT_MODULE_LIBRARY, "TensorRT" },
	{ "libnvjpeg", GMT_MODULE_LIBRARY, "nvJPEG" },
	{ "libnvoptix", GMT_MODULE_LIBRARY, "OptiX" },
	{ "libnvshmem", GMT_MODULE_LIBRARY, "NVSHMEM" },
	{ "libc.so", GMT_MODULE_SYSTEM, NULL },
	{ "libc-2.", GMT_MODULE_SYSTEM, NULL },
	{ "libpthread", GMT_MODULE_SYSTEM, NULL },
	{ "libstdc++", GMT_MODULE_SYSTEM, NULL },
	{ "libpython3", GMT_MODULE_INTERPRETER, NULL },
	{ "python3", GMT_MODULE_INTERPRETER, NULL },
	{ "libjulia", GMT_MODULE_INTERPRETER, NULL },
	{ "libR.so", GMT_MODULE_INTERPRETER, NULL },
};

static struct gmt_module_record *_Atomic modules;
static GMT_HOT_DATA _Atomic uint32_t generation;

static const char *full_path(const char *name)
{
	char path[PATH_MAX] = "";
	if (name[0] == '/')
		return gmt_intern_text(name);
	if (!name[0])
		return gmt_intern_text(
			readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 ? path : "?");
	if (!strchr(name, '/') || !getcwd(path, sizeof(path)))
		return gmt_intern_text(name);
	size_t used = strlen(path);
	snprintf(path + used, sizeof(path) - used, "/%s", name);
	return gmt_intern_text(path);
}

static void assign_kind(struct gmt_module_record *module, uintptr_t pc)
{
	for (size_t i = 0; i < GMT_LENGTH(known_files); i++) {
		if (gmt_starts_with(gmt_basename(module->path), known_files[i].prefix)) {
			module->kind = known_files[i].kind;
			module->library = known_files[i].library;
		}
	}
	if (gmt_ends_with(module->path, "/bin/julia") || gmt_ends_with(module->path, "/exec/R"))
		module->kind = GMT_MODULE_INTERPRETER;
	if (gmt_dl_is_ours((const void *)pc))
		module->kind = GMT_MODULE_TRACER;
}

/* A library that is loaded again gets its old record, so its sites carry on. */
static struct gmt_module_record *add(const struct gmt_elf_mapping *mapping)
{
	char hex[GMT_BUILD_ID_BYTES];
	const char *path = full_path(mapping->elf.path);
	const char *build_id = gmt_intern_text(gmt_elf_build_id(mapping, hex));

	struct gmt_module_record *module = modules;
	while (module && (module->path != path || module->build_id != build_id ||
			  (module->start != module->end && module->start != mapping->start)))
		module = module->next;
	if (!module) {
		module = gmt_heap_alloc(sizeof(*module));
		if (!module)
			return NULL;
		*module = (struct gmt_module_record){ .path = path,
						      .build_id = build_id,
						      .next = modules };
		assign_kind(module, mapping->start);
		modules = module;
	}
	module->start = mapping->start;
	module->end = mapping->end;
	module->bias = mapping->elf.bias;
	module->dynamic = mapping->elf.dynamic;
	return module;
}

struct gmt_module_record *gmt_modules_find(uintptr_t pc)
{
	gmt_lock();
	struct gmt_module_record *module = modules;
	while (module && (pc < module->start || pc >= module->end))
		module = module->next;
	gmt_unlock();

	struct gmt_elf_mapping mapping;
	if (module || !gmt_elf_locate(pc, &mapping))
		return module;
	gmt_lock();
	module = add(&mapping);
	gmt_unlock();
	return module;
}

const char *gmt_modules_symbol(const struct gmt_module_record *module, uintptr_t pc)
{
	return gmt_elf_symbol(&(struct gmt_elf){ .bias = module->bias, .dynamic = module->dynamic },
			      pc);
}

void gmt_modules_refresh(void)
{
	for (struct gmt_module_record *module = modules; module; module = module->next) {
		gmt_lock();
		struct gmt_elf_mapping known = { .start = module->start, .end = module->end };
		gmt_unlock();

		struct gmt_elf_mapping now;
		if (known.start == known.end || (gmt_elf_locate(known.start, &now) &&
						 now.start == known.start && now.end == known.end))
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
	const struct gmt_module_record *module = modules;
	while (module && (module->path != path || module->start == module->end))
		module = module->next;
	if (module)
		*bias = module->bias;
	gmt_unlock();
	return module != NULL;
}
