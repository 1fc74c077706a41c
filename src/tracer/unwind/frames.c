#include "tracer/unwind/frames.h"

#include "tracer/core/intern.h"
#include "tracer/core/thread.h"

struct gmt_frame_record *gmt_frame_intern(const struct gmt_frame_record *frame)
{
	uint64_t key = gmt_intern_key(GMT_INTERN_FRAME, (uintptr_t)frame->module);
	key = gmt_hash_word(gmt_hash_word(key, frame->offset), (uintptr_t)frame->function);
	key = gmt_hash_word(gmt_hash_word(key, (uintptr_t)frame->file), frame->line);
	return gmt_intern_copy(key, frame, sizeof(*frame));
}

struct gmt_frame_record *gmt_frame_of_language(const char *function, const char *file,
					       uint32_t line)
{
	gmt_lock();
	struct gmt_frame_record *frame =
		gmt_frame_intern(&(struct gmt_frame_record){ .function = gmt_intern_text(function),
							     .file = gmt_intern_text(file),
							     .line = line });
	gmt_unlock();
	return frame;
}

void gmt_raw_stack_add(struct gmt_raw_stack *raw, size_t position, struct gmt_frame_record *frame)
{
	size_t at = raw->added_count;
	while (at && raw->added[at - 1].position > position)
		at--;
	if (at == GMT_LENGTH(raw->added))
		return;
	raw->added_count = gmt_min(raw->added_count + 1, GMT_LENGTH(raw->added));
	memmove(&raw->added[at + 1], &raw->added[at],
		(raw->added_count - 1 - at) * sizeof(raw->added[0]));
	raw->added[at] = (struct gmt_added_frame){ frame, position };
}
