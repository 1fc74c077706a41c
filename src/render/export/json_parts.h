#pragma once

#include "base/json.h"
#include "model/snapshot.h"

/* An array of frames, innermost first. */
void gmt_json_stack(struct gmt_json *json, const char *key, const struct gmt_snapshot *snapshot,
		    uint32_t stack);

/* One frame, or null. */
void gmt_json_frame(struct gmt_json *json, const char *key, const struct gmt_location *location);
