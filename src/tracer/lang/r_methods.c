#include "tracer/lang/r_methods.h"

enum { MAX_CLASSES = 16 };

static const struct method {
	const char *class;
	const char *member;
	const char *name;
	const char *name_for_state;
} methods[] = {
	{ "nn_Module", "forward", "(forward pass)", NULL },
	{ "nn_Module", "initialize", "(making a module)", NULL },
	{ "nn_Module", ".apply", "(moving a module)", NULL },
	{ "torch_optimizer", "initialize", "(optimizer state)", NULL },
	{ "torch_optimizer", "load_state_dict", "(optimizer state)", NULL },
	{ "torch_optimizer", "step", "(optimizer step)", "(optimizer state)" },
};

static bool inherits(struct gmt_r_reader *reader, const void *object, const char *class)
{
	size_t count;
	const void *classes = gmt_r_attribute(reader, object, "class");
	gmt_r_items(reader, classes, GMT_R_STRINGS, &count);
	for (size_t i = gmt_excess(count, MAX_CLASSES); i < count; i++)
		if (gmt_r_is_named(reader, gmt_r_element(reader, classes, GMT_R_STRINGS, i), class))
			return true;
	return false;
}

const char *gmt_r_method_name(struct gmt_r_reader *reader, const void *function, bool makes_state)
{
	/* R6 puts each method in an environment that has the object. */
	const void *self = gmt_r_variable(
		reader, gmt_r_part(reader, function, GMT_R_CLOSURE, GMT_R_TAG), "self");
	if (gmt_r_type(reader, self) != GMT_R_ENVIRONMENT)
		return NULL;
	/* What users call is a copy of forward() that has the object as an attribute. */
	if (gmt_r_attribute(reader, function, "module") == self)
		return methods[0].name;
	for (const struct method *row = methods; row < methods + GMT_LENGTH(methods); row++)
		if (gmt_r_variable(reader, self, row->member) == function &&
		    inherits(reader, self, row->class))
			return makes_state && row->name_for_state ? row->name_for_state : row->name;
	return NULL;
}

bool gmt_r_makes_state(const char *function)
{
	return GMT_ANY_OF(gmt_ends_with, function, "torch_zeros_like", "torch_full_like",
			  "torch_clone", "torch_scalar_tensor");
}
