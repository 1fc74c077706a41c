#include "driver/code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/graph.h"
#include "driver/handle.h"
#include "driver/space.h"
#include "driver/stream.h"

enum { NAME_BYTES = 4096, MAX_IMAGE_BYTES = 1 << 14 };

struct load {
	CUcontext context;
	struct sim_object *pages;
	struct load *next;
};

struct code {
	bool is_library;
	uint64_t eager_bytes;
	size_t deepest_stack_bytes;
	struct load *loads;
};

struct function {
	struct code *code;
	size_t stack_bytes;
	bool uses_heap;
	char name[NAME_BYTES];
	struct sim_signature takes;
};

static void parse_parameters(struct function *function, char *text)
{
	size_t end = 0;
	while (*text == ' ' && function->takes.count < SIM_MAX_PARAMETERS) {
		size_t bytes = strtoul(text, &text, 10);
		size_t alignment = bytes % 8 ? 4 : 8;
		size_t offset = (end + alignment - 1) / alignment * alignment;
		end = offset + bytes;
		if (!bytes || end > SIM_MAX_ARGUMENT_BYTES)
			return;
		function->takes.parameters[function->takes.count].offset = offset;
		function->takes.parameters[function->takes.count++].bytes = bytes;
	}
}

static void parse_kernel(struct code *code, const char *line)
{
	struct function *function = sim_handle_create(SIM_FUNCTION, sizeof(*function));
	size_t length = strcspn(line, " \n");
	char *rest;
	snprintf(function->name, sizeof(function->name), "%.*s", (int)length, line);
	function->code = code;
	function->stack_bytes = strtoul(line + length, &rest, 10);
	function->uses_heap = strncmp(rest, " heap", strlen(" heap")) == 0;
	rest += function->uses_heap ? strlen(" heap") : 0;
	if (strncmp(rest, " takes", strlen(" takes")) == 0)
		parse_parameters(function, rest + strlen(" takes"));
	if (function->stack_bytes > code->deepest_stack_bytes)
		code->deepest_stack_bytes = function->stack_bytes;
}

static void add_compiled(void *code, const char *name, const struct sim_signature *takes)
{
	struct function *function = sim_handle_create(SIM_FUNCTION, sizeof(*function));
	snprintf(function->name, sizeof(function->name), "%s", name);
	function->code = code;
	function->takes = *takes;
}

static struct code *parse(const char *image)
{
	struct code *code = sim_handle_create(SIM_MODULE, sizeof(*code));
	code->eager_bytes = SIM_PAGE_BYTES;
	if (sim_cubin_read(image, add_compiled, code))
		return code;
	for (const char *line = image; *line; line += *line == '\n') {
		if (strncmp(line, "code ", strlen("code ")) == 0)
			code->eager_bytes = strtoul(line + strlen("code "), NULL, 10) * SIM_MIB;
		else if (strncmp(line, "kernel ", strlen("kernel ")) == 0)
			parse_kernel(code, line + strlen("kernel "));
		line += strcspn(line, "\n");
	}
	return code;
}

static bool is_eager(void)
{
	return sim_setting_is("CUDA_MODULE_LOADING", "EAGER");
}

/* From every context if none is given. */
static void unload(struct code *code, CUcontext context)
{
	for (struct load **link = &code->loads; *link;) {
		struct load *load = *link;
		if (context && load->context != context) {
			link = &load->next;
			continue;
		}
		while (load->pages) {
			struct sim_object *page = load->pages;
			load->pages = page->next;
			sim_object_destroy(page);
		}
		*link = load->next;
		free(load);
	}
}

static bool ensure_loaded(struct code *code, CUcontext context)
{
	for (const struct load *load = code->loads; load; load = load->next)
		if (load->context == context)
			return true;
	struct load *load = sim_new(sizeof(*load));
	*load = (struct load){ .context = context, .next = code->loads };
	code->loads = load;

	uint64_t bytes = is_eager() ? code->eager_bytes : SIM_PAGE_BYTES;
	for (uint64_t loaded = 0; loaded < bytes; loaded += SIM_PAGE_BYTES) {
		struct sim_object *page = sim_object_create(context->gpu, SIM_PAGE_BYTES);
		if (!page) {
			unload(code, context);
			return false;
		}
		page->next = load->pages;
		load->pages = page;
	}
	return true;
}

static bool ensure_stack(CUcontext context, size_t stack_bytes)
{
	return stack_bytes <= context->stack_bytes || sim_context_set_stack(context, stack_bytes);
}

bool sim_code_load_eagerly(CUcontext context)
{
	for (size_t i = 0; is_eager() && i < sim_handle_count(SIM_MODULE); i++) {
		struct code *code = sim_handle_at(SIM_MODULE, i);
		if (code->is_library && !(ensure_loaded(code, context) &&
					  ensure_stack(context, code->deepest_stack_bytes)))
			return false;
	}
	return true;
}

void sim_code_sweep(CUcontext context)
{
	for (size_t i = 0; i < sim_handle_count(SIM_MODULE); i++)
		unload(sim_handle_at(SIM_MODULE, i), context);
}

CUresult sim_module_load(void **module, const char *image)
{
	struct code *code = parse(image);
	if (!ensure_loaded(code, sim_context())) {
		sim_code_unload(code);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*module = code;
	return CUDA_SUCCESS;
}

CUresult sim_module_load_file(void **module, const char *path)
{
	char image[MAX_IMAGE_BYTES];
	FILE *file = fopen(path, "re");
	if (!file)
		return CUDA_ERROR_FILE_NOT_FOUND;
	image[fread(image, 1, sizeof(image) - 1, file)] = '\0';
	fclose(file);
	return sim_module_load(module, image);
}

CUresult sim_library_load(void **library, const char *image)
{
	struct code *code = parse(image);
	code->is_library = true;
	*library = code;
	return CUDA_SUCCESS;
}

CUresult sim_code_unload(void *code)
{
	if (!sim_handle_is(SIM_MODULE, code))
		return CUDA_ERROR_INVALID_HANDLE;
	unload(code, NULL);
	for (size_t i = sim_handle_count(SIM_FUNCTION); i-- > 0;) {
		struct function *function = sim_handle_at(SIM_FUNCTION, i);
		if (function->code == code)
			sim_handle_destroy(SIM_FUNCTION, function);
	}
	sim_handle_destroy(SIM_MODULE, code);
	return CUDA_SUCCESS;
}

CUresult sim_code_find(void **function, void *code, const char *name)
{
	for (size_t i = 0; i < sim_handle_count(SIM_FUNCTION); i++) {
		struct function *candidate = sim_handle_at(SIM_FUNCTION, i);
		if (candidate->code == code && strcmp(candidate->name, name) == 0) {
			*function = candidate;
			return CUDA_SUCCESS;
		}
	}
	return CUDA_ERROR_NOT_FOUND;
}

CUresult sim_code_name(const char **name, void *function, bool of_library)
{
	const struct function *known = function;
	if (!sim_handle_is(SIM_FUNCTION, function) || known->code->is_library != of_library)
		return CUDA_ERROR_INVALID_HANDLE;
	*name = known->name;
	return CUDA_SUCCESS;
}

CUresult sim_code_parameter(void *function, bool of_library, size_t index, size_t *offset,
			    size_t *bytes)
{
	const struct function *known = function;
	if (!sim_handle_is(SIM_FUNCTION, function) || known->code->is_library != of_library)
		return CUDA_ERROR_INVALID_HANDLE;
	if (index >= known->takes.count)
		return CUDA_ERROR_INVALID_VALUE;
	*offset = known->takes.parameters[index].offset;
	*bytes = known->takes.parameters[index].bytes;
	return CUDA_SUCCESS;
}

CUresult sim_code_occupancy(int *blocks, int *threads, void *function, int most_threads)
{
	if (!sim_handle_is(SIM_FUNCTION, function))
		return CUDA_ERROR_INVALID_HANDLE;
	*threads = most_threads > 0 && most_threads < SIM_BLOCK_THREADS ? most_threads
									: SIM_BLOCK_THREADS;
	*blocks = SIM_PROCESSORS * (SIM_PROCESSOR_THREADS / SIM_BLOCK_THREADS);
	return CUDA_SUCCESS;
}

void sim_code_keep(struct sim_arguments *kept, void *function, void **pointers, void **extra)
{
	const struct function *known = function;
	const char *buffer = NULL;
	for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
		buffer = *extra == CU_LAUNCH_PARAM_BUFFER_POINTER ? extra[1] : buffer;
	for (size_t i = 0; i < known->takes.count; i++) {
		size_t offset = known->takes.parameters[i].offset;
		kept->pointers[i] = kept->bytes + offset;
		if (pointers || buffer)
			memcpy(kept->pointers[i], pointers ? pointers[i] : buffer + offset,
			       known->takes.parameters[i].bytes);
	}
}

static CUresult capture(CUgraph graph, void *function, void **pointers, void **extra)
{
	CUgraphNode node;
	struct sim_node_parameters parameters = {
		.type = CU_GRAPH_NODE_TYPE_KERNEL,
		.kernel = { .func = function, .kernelParams = pointers, .extra = extra },
	};
	return sim_graph_add(&node, graph, &parameters);
}

CUresult sim_launch(void *function, CUstream stream, void **pointers, void **extra)
{
	const struct function *known = function;
	CUcontext context = sim_context();
	stream = sim_stream(stream);
	if (!stream || !sim_handle_is(SIM_FUNCTION, function))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!ensure_loaded(known->code, context) || !ensure_stack(context, known->stack_bytes))
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (known->uses_heap && !context->has_heap) {
		context->has_heap = sim_context_grow(context, context->heap_bytes + SIM_PAGE_BYTES);
		if (!context->has_heap)
			return CUDA_ERROR_OUT_OF_MEMORY;
	}
	return stream->capture ? capture(stream->capture, function, pointers, extra) : CUDA_SUCCESS;
}
