/* A file's text parsed as JSON, however it is spelt. Different threads may work on different
 * documents. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/log.h"

/* The file's text with a NUL after it, unpacked if it is gzipped. NULL if it cannot be read. */
const char *gmt_document_read(struct gmt_arena *arena, const char *path, size_t *length,
			      struct gmt_error *error);

/* The tree is in the arena. NULL, with an error that names the path, if the text is not JSON. */
const json_t *gmt_document_parse(struct gmt_arena *arena, const char *path, const char *text,
				 size_t length, struct gmt_error *error);
