#include "tracer/api/first_use.h"

#include "tracer/core/table.h"

/* Parts of the names of libtorch's functions. */
static const char *const makers[] = {
	"getCurrentCUDABlasHandle",  "getCUDABlasLtWorkspace", "getNewWorkspace",
	"getNewCUDABlasLtWorkspace", "setWorkspaceForHandle",  "get_cublas_device_",
	"_cudnn_init_dropout_state", "CUDAGeneratorState",
};

enum answer { NOT_KNOWN, NO, YES };

/* By the address of a frame or a call site. Finding a symbol reads a library's whole table. */
static struct gmt_table answers;

static bool is_maker(const void *data)
{
	const struct gmt_frame_record *frame = data;
	const char *name =
		gmt_modules_symbol(frame->module, frame->module->bias + frame->offset - 1);
	for (size_t i = 0; i < GMT_LENGTH(makers); i++)
		if (gmt_contains(name, makers[i]))
			return true;
	return false;
}

static bool ask_once(bool (*question)(const void *subject), const void *subject)
{
	uint32_t *answer = gmt_table_ensure(&answers, (uintptr_t)subject, sizeof(uint64_t));
	if (answer && *answer == NOT_KNOWN)
		*answer = question(subject) ? YES : NO;
	return answer && *answer == YES;
}

static bool has_maker(const void *data)
{
	const struct gmt_callsite *callsite = data;
	for (const struct gmt_node *node = callsite->node; node; node = node->caller) {
		const struct gmt_module_record *module = node->frame->module;
		if (module && module->start != module->end &&
		    gmt_starts_with(gmt_basename(module->path), "libtorch") &&
		    ask_once(is_maker, node->frame))
			return true;
	}
	return false;
}

bool gmt_first_use_includes(const struct gmt_callsite *callsite)
{
	return ask_once(has_maker, callsite);
}
