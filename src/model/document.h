/* A file's text parsed as JSON, which is the slow half of reading a snapshot. Different threads may
 * work on different documents. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/log.h"

/* Zeroed, it is empty. */
struct gmt_document {
	struct gmt_arena arena;
	const char *path;
	const json_t *root;	/* NULL if there is none, */
	struct gmt_error error; /* for this reason */

	/* Lists of numbers, which are kept out of the tree. */
	GMT_LIST(struct gmt_numbers) lists;
	json_t *number;
};

void gmt_document_parse(struct gmt_document *document, const char *path, const char *text,
			size_t length);
void gmt_document_load(struct gmt_document *document, const char *path);
void gmt_document_finish(struct gmt_document *document);

/* To be used in place of json_array_size() and json_array_get(). An item that is a number lasts
 * until the next is asked for, and `index` must be in range. */
size_t gmt_document_count(const struct gmt_document *document, const json_t *array);
const json_t *gmt_document_item(const struct gmt_document *document, const json_t *array,
				size_t index);
