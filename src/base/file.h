/* The few things that we do with files, none of them through stdio. */
#pragma once

#include <errno.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/log.h"

/* As open(2), with O_CLOEXEC, and close(2). They go straight to the kernel, so they are no
 * cancellation points, and neither a sanitizer nor another preload takes the descriptor for one of
 * the program's. */
int gmt_file_open(const char *path, int flags, mode_t mode);
int gmt_file_close(int fd);

/* Creates a folder and those above it, but follows no link that a stranger has put on the way.
 * Returns 0, an errno or GMT_FOREIGN_LINK. */
#define GMT_FOREIGN_LINK EREMOTE
int gmt_file_make_folders(const char *path);

/* strerror() for such a result. */
const char *gmt_file_reason(int error);

/* Reads at most size - 1 bytes and ends them with a NUL. Returns the count, or -1 with errno. */
ssize_t gmt_file_read_start(const char *path, char *buffer, size_t size);

/* The whole file with a NUL after it. NULL, with an error that names the file, if it cannot be
 * read or is longer than `max_bytes`. */
char *gmt_file_read(struct gmt_arena *arena, const char *path, size_t max_bytes, size_t *length,
		    struct gmt_error *error);

/* The path as seen from anywhere. The file need not exist. */
const char *gmt_file_absolute(struct gmt_arena *arena, const char *path);
