#include "tracer/unwind/frames.h"

#include "tracer/core/intern.h"
#include "tracer/core/thread.h"

struct gmt_tree_frame *gmt_draft_frame(const char *function, const char *file, uint32_t line)
{
	gmt_lock();
	struct gmt_tree_frame *frame = gmt_tree_intern(&(struct gmt_tree_frame){
		.function = gmt_memo_text(function), .file = gmt_memo_text(file), .line = line });
	gmt_unlock();
	return frame;
}

void gmt_draft_add(struct gmt_draft *draft, size_t position, struct gmt_tree_frame *frame)
{
	size_t at = draft->added_count;
	while (at && draft->added[at - 1].position > position)
		at--;
	if (at == GMT_LENGTH(draft->added))
		return;
	draft->added_count = gmt_min(draft->added_count + 1, GMT_LENGTH(draft->added));
	memmove(&draft->added[at + 1], &draft->added[at],
		(draft->added_count - 1 - at) * sizeof(draft->added[0]));
	draft->added[at] = (struct gmt_added_frame){ frame, position };
}

/* An interpreter's own frames vary as it specialises code, and would split one line into many
 * sites. The name of the call stands for the driver's. */
static bool is_shown(const struct gmt_draft *draft, size_t index)
{
	enum gmt_role role = draft->modules[index] ? draft->modules[index]->role : GMT_ROLE_OTHER;
	return !draft->hidden[index] && role != GMT_ROLE_TRACER && role != GMT_ROLE_DRIVER &&
	       (role != GMT_ROLE_INTERPRETER || !draft->added_count);
}

static struct gmt_tree_frame *native_frame(const struct gmt_draft *draft, size_t index)
{
	struct gmt_loaded *module = draft->modules[index];
	if (!module)
		return gmt_tree_intern(&(struct gmt_tree_frame){ .function = "(generated code)" });
	return gmt_tree_intern(&(struct gmt_tree_frame){
		.module = module, .offset = draft->native.pcs[index] - module->bias });
}

bool gmt_draft_intern(const struct gmt_draft *draft, struct gmt_node *caller, struct gmt_node **top)
{
	size_t added = draft->added_count;
	*top = caller;
	for (size_t i = draft->native.depth + 1; i-- > 0;) {
		if (i < draft->native.depth && is_shown(draft, i) &&
		    !(*top = gmt_tree_push(*top, native_frame(draft, i))))
			return false;
		for (; added && draft->added[added - 1].position >= i; added--)
			if (!(*top = gmt_tree_push(*top, draft->added[added - 1].frame)))
				return false;
	}
	return true;
}
