#include "tracer/lang/r_paths.h"

#include <inttypes.h>

#include "tracer/lang/r_native.h"
#include "tracer/lang/r_tensors.h"
#include "tracer/lang/r_words.h"

struct path {
	struct gmt_walk *walk;
	struct gmt_array *array;
	size_t count;
	uint32_t chain[GMT_WALK_MAX_CHAIN];
};

static const struct gmt_step_to *step_at(const struct path *path, size_t index)
{
	return index < path->count && path->chain[index] != GMT_NONE
		       ? &path->walk->steps.items[path->chain[index]]
		       : NULL;
}

static void wrap(struct gmt_array *array, const char *before, const char *after)
{
	struct gmt_array inner = *array;
	array->path[0] = '\0';
	gmt_array_put(array, "%s%s%s", before, inner.path, after);
}

/* Of the edge from this step to the next. */
static enum gmt_r_edge read_edge(const struct path *path, size_t index, char name[GMT_R_NAME_BYTES])
{
	const struct gmt_step_to *at = step_at(path, index);
	uint64_t edge = step_at(path, index + 1)->edge;
	enum gmt_r_edge kind = edge & ((1U << GMT_R_EDGE_BITS) - 1);
	if (kind == GMT_R_EDGE_ITEM)
		gmt_r_walk_attribute(path->walk, at->object, "names", edge >> GMT_R_EDGE_BITS,
				     name);
	else
		gmt_r_walk_name(path->walk,
				at->type == GMT_R_SYMBOL ? at->object : edge >> GMT_R_EDGE_BITS,
				name);
	return kind;
}

static bool needs_quotes(const char *name)
{
	return strchr("0123456789_", name[0]) || strpbrk(name, " !\"#$%&'()*+,-/:;<=>?@[\\]^{|}~");
}

static void put_edge(const struct path *path, size_t index)
{
	char name[GMT_R_NAME_BYTES];
	struct gmt_array *array = path->array;
	const struct gmt_step_to *at = step_at(path, index);
	enum gmt_r_edge kind = read_edge(path, index, name);
	if (at->type == GMT_R_SYMBOL || (kind == GMT_R_EDGE_VARIABLE && at->from == GMT_NONE)) {
		array->path[0] = '\0';
		gmt_array_put(array, "%s%s", at->round == GMT_R_ROUND_CALLS ? "(a call)$" : "",
			      name);
	} else if (kind == GMT_R_EDGE_ATTRIBUTE) {
		wrap(array, "attr(", ", ");
		gmt_array_put(array, "\"%s\")", name);
	} else if (kind == GMT_R_EDGE_CLOSURE) {
		wrap(array, "environment(", ")");
	} else if (kind == GMT_R_EDGE_SILENT) {
		if (at->type == GMT_R_ENVIRONMENT)
			wrap(array, "parent.env(", ")");
	} else if (kind == GMT_R_EDGE_ITEM && (!name[0] || gmt_starts_with(name, "0x"))) {
		/* An optimizer names its states by their parameters' addresses. */
		gmt_array_put(array, "[[%" PRIu64 "]]",
			      (step_at(path, index + 1)->edge >> GMT_R_EDGE_BITS) + 1);
	} else {
		gmt_array_put(array, needs_quotes(name) ? "$`%s`" : "$%s", name[0] ? name : "?");
	}
}

/* A module's `$` finds what is several steps inside it. Gives the step that it would search. */
static size_t skip_insides(const struct path *path, size_t index)
{
	char name[GMT_R_NAME_BYTES];
	size_t searched = index;
	if (!gmt_r_walk_inherits(path->walk, step_at(path, index)->object, "nn_module") &&
	    !gmt_r_walk_inherits(path->walk, step_at(path, index)->object, "nn_Module"))
		return index;
	for (; step_at(path, index + 1) && step_at(path, index + 2); index++) {
		bool is_closure = read_edge(path, index, name) == GMT_R_EDGE_CLOSURE;
		if (GMT_ANY_OF(gmt_same_text, name, "modules_", "parameters_", "buffers_"))
			return index + 1;
		if (GMT_ANY_OF(gmt_same_text, name, "module", "self"))
			searched = index + 1;
		else if (!is_closure &&
			 !GMT_ANY_OF(gmt_same_text, name, ".__enclos_env__", "private"))
			break;
	}
	return searched;
}

static void put_objects(struct gmt_walk *walk, uint32_t step, struct gmt_array *array)
{
	struct path path = { .walk = walk, .array = array };
	path.count = gmt_walk_chain(walk, step, path.chain);
	uint8_t round = step_at(&path, 0)->round;
	gmt_array_put(array, "%s",
		      round == GMT_R_ROUND_GLOBAL      ? ".GlobalEnv"
		      : round == GMT_R_ROUND_STACKS    ? "(an unfinished call)"
		      : round == GMT_R_ROUND_PRESERVED ? "(kept by C++)"
						       : "(a call)");
	for (size_t i = 0; i + 1 < path.count; i++) {
		if (!step_at(&path, i))
			gmt_array_put(array, "...");
		else if (step_at(&path, i + 1))
			put_edge(&path, i = skip_insides(&path, i));
	}
}

void gmt_r_path_describe(struct gmt_walk *walk, const struct gmt_wanted *wanted,
			 struct gmt_array *array)
{
	/* Back to the external pointer. The first step from there is its own tensor. */
	const struct gmt_step_to *steps = walk->steps.items;
	uint32_t pointer = wanted->step;
	uint8_t second_type = 0;
	size_t hops = 0;
	for (; steps[pointer].type >= GMT_R_NATIVE_UNKNOWN; hops++) {
		if (steps[steps[pointer].from].type >= GMT_R_NATIVE_UNKNOWN)
			second_type = steps[pointer].type;
		pointer = steps[pointer].from;
	}
	put_objects(walk, pointer, array);
	if (second_type == GMT_R_NATIVE_GRADIENT && hops == 2)
		gmt_array_put(array, "$grad");
	else if (second_type == GMT_R_NATIVE_NODE)
		wrap(array, "the autograd graph of ", "");
	else if (hops)
		gmt_array_put(array, ", inside libtorch");
	if (wanted->edge)
		gmt_r_tensor_describe(walk, wanted->edge, array);
}
