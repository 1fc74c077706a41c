#include "tracer/stacks/tree.h"

#include "tracer/core/intern.h"

struct gmt_node *gmt_tree_push(struct gmt_node *caller, struct gmt_frame_record *frame)
{
	struct gmt_node node = { .frame = frame, .caller = caller };
	uint64_t key =
		gmt_hash_word(gmt_intern_key(GMT_INTERN_NODE, (uintptr_t)caller), (uintptr_t)frame);
	return frame ? gmt_intern_copy(key, &node, sizeof(node)) : NULL;
}

/* An interpreter's own frames vary as it specialises code, and would split one line into many
 * sites. The name of the call stands for the driver's. */
static bool is_shown(const struct gmt_raw_stack *raw, size_t index)
{
	enum gmt_module_kind kind =
		raw->modules[index] ? raw->modules[index]->kind : GMT_MODULE_OTHER;
	return !raw->hidden[index] && kind != GMT_MODULE_TRACER && kind != GMT_MODULE_DRIVER &&
	       (kind != GMT_MODULE_INTERPRETER || !raw->added_count);
}

static struct gmt_frame_record *native_frame(const struct gmt_raw_stack *raw, size_t index)
{
	struct gmt_module_record *module = raw->modules[index];
	if (!module)
		return gmt_frame_intern(
			&(struct gmt_frame_record){ .function = "(generated code)" });
	return gmt_frame_intern(&(struct gmt_frame_record){
		.module = module, .offset = raw->native.pcs[index] - module->bias });
}

bool gmt_tree_merge(const struct gmt_raw_stack *raw, struct gmt_node *caller, struct gmt_node **top)
{
	size_t added = raw->added_count;
	*top = caller;
	for (size_t i = raw->native.depth + 1; i-- > 0;) {
		if (i < raw->native.depth && is_shown(raw, i) &&
		    !(*top = gmt_tree_push(*top, native_frame(raw, i))))
			return false;
		for (; added && raw->added[added - 1].position >= i; added--)
			if (!(*top = gmt_tree_push(*top, raw->added[added - 1].frame)))
				return false;
	}
	return true;
}
