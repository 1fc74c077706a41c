/* Buffered output to a descriptor, with none of stdio's locks or state. A report that fits the
 * buffer leaves in one write, so that the reports of several processes do not interleave. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct gmt_out {
	int fd;
	int error;    /* errno of the first write that failed */
	char *memory; /* where the next byte goes, if not to `fd` */
	size_t room;
	size_t used;
	char buffer[16384];
};

void gmt_out_init(struct gmt_out *out, int fd);

/* Into memory instead. What does not fit gives ENOSPC. */
void gmt_out_init_memory(struct gmt_out *out, char *memory, size_t room);

void gmt_out_bytes(struct gmt_out *out, const char *bytes, size_t length);
void gmt_out_raw(struct gmt_out *out, const char *text);
void gmt_out_number(struct gmt_out *out, uint64_t number);

/* One line for a terminal, with its newline added. Control characters and bytes that are not
 * UTF-8 are spelt as \xNN, so the traced program's text cannot act on the terminal or start a
 * line of its own. Past 4,000 bytes the line is cut. */
void gmt_out_line(struct gmt_out *out, const char *format, ...) GMT_PRINTF(2, 3);
void gmt_out_vline(struct gmt_out *out, const char *format, va_list arguments) GMT_PRINTF(2, 0);

/* Text made safe in the same way. Each character of `special` is replaced by the corresponding
 * entry of `replacements`. */
void gmt_out_escaped(struct gmt_out *out, const char *text, const char *special,
		     const char *const *replacements);

/* C0 and C1 controls, the marks that reorder text, and the two that XML forbids. */
bool gmt_out_is_unsafe(uint32_t point);

/* Returns 0, or the errno of the first write that failed. */
int gmt_out_flush(struct gmt_out *out);
