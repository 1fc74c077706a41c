#include "model/snapshot.h"

const char *const gmt_trigger_names[] = {
	"exit", "signal", "request", "out-of-memory", "checkpoint", NULL,
};
const char *const gmt_ending_names[] = { "none", "exit", "_exit", "SIGTERM", NULL };
const char *const gmt_kind_names[] = {
	"tensor",  "buffer", "segment", "context", "module",   "local-memory", "stream",
	"library", "other",  "pinned",	"managed", "imported", NULL,
};
const char *const gmt_category_names[] = { "live", "pool_reserve", "context", "uncharged", NULL };
const char *const gmt_pool_kind_names[] = {
	"driver", "cache", "stream-ordered", "graph", "opaque", "arena", "queue", NULL,
};
const char *const gmt_role_names[] = {
	"other",       "weights",   "gradients",   "optimizer", "kv-cache",
	"activations", "workspace", "temporaries", NULL,
};
const char *const gmt_hold_names[] = { "cache",	       "dead-stream",	 "graph",
				       "private-pool", "failed-capture", NULL };
const char *const gmt_misuse_names[] = {
	"unknown", "double", "interior", "swept", "wrong-call", NULL,
};

void gmt_snapshot_trace(const struct gmt_snapshot *snapshot, uint32_t stack,
			struct gmt_trace *trace)
{
	trace->count = 0;
	for (; stack != GMT_NONE; stack = snapshot->stacks.items[stack].caller) {
		const struct gmt_frame *frame =
			&snapshot->frames.items[snapshot->stacks.items[stack].frame];
		GMT_EACH(location, frame->locations) {
			if (trace->count == GMT_MAX_DEPTH)
				return;
			trace->items[trace->count++] = location;
		}
	}
}

bool gmt_snapshot_locate(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	GMT_EACH(frame, snapshot->frames) {
		if (!frame->locations.count) {
			if (!GMT_RESERVE(arena, frame->locations, 1))
				return false;
			frame->locations.items[frame->locations.count++] =
				(struct gmt_location){ .function = frame->function,
						       .file = frame->file,
						       .line = frame->line };
		}
		GMT_EACH(location, frame->locations) {
			location->offset = frame->offset;
			if (frame->module != GMT_NONE)
				location->module = snapshot->modules.items[frame->module].path;
		}
	}
	return true;
}

void gmt_snapshot_unlocate(struct gmt_snapshot *snapshot)
{
	GMT_EACH(frame, snapshot->frames)
		frame->locations.count = 0;
}
