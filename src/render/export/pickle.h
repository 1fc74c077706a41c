/* A writer of Python pickles, with only those opcodes that PyTorch's viewer also reads. Nothing
 * that it writes can import or call anything. */
#pragma once

#include "base/out.h"

enum gmt_pickle_container { GMT_PICKLE_LIST, GMT_PICKLE_DICT };

struct gmt_pickle {
	struct gmt_out *out;
	uint32_t kept_count;
};

void gmt_pickle_start(struct gmt_pickle *pickle, struct gmt_out *out);
void gmt_pickle_finish(struct gmt_pickle *pickle);

/* `key` is NULL outside dicts. Text must be valid UTF-8. */
void gmt_pickle_open(struct gmt_pickle *pickle, const char *key, enum gmt_pickle_container kind);
void gmt_pickle_close(struct gmt_pickle *pickle, enum gmt_pickle_container kind);
void gmt_pickle_text(struct gmt_pickle *pickle, const char *key, const char *text);
void gmt_pickle_number(struct gmt_pickle *pickle, const char *key, uint64_t number);
void gmt_pickle_pair(struct gmt_pickle *pickle, const char *key, uint64_t first, uint64_t second);

/* Returns a ticket, never 0, with which the value just written can be repeated. */
uint32_t gmt_pickle_keep(struct gmt_pickle *pickle);
void gmt_pickle_repeat(struct gmt_pickle *pickle, const char *key, uint32_t ticket);
