/* The few things that we do with files, none of them through stdio. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/log.h"

/* Creates a folder and those above it. Returns 0 or an errno. */
int gmt_file_make_folders(const char *path);

/* Reads at most size - 1 bytes and ends them with a NUL. Returns the count, or -1 with errno. */
ssize_t gmt_file_read_start(const char *path, char *buffer, size_t size);

/* The whole file with a NUL after it. NULL, with an error that names the file, if it cannot be
 * read or is longer than `max_bytes`. */
char *gmt_file_read(struct gmt_arena *arena, const char *path, size_t max_bytes, size_t *length,
		    struct gmt_error *error);

/* The path as seen from anywhere. The file need not exist. */
const char *gmt_file_absolute(struct gmt_arena *arena, const char *path);
