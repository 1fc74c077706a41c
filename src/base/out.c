#include "base/out.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/utf8.h"

enum { MAX_LINE_BYTES = 4000, FULL_PIPE_WAIT_MS = 2000 };

void gmt_out_init(struct gmt_out *out, int fd)
{
	out->fd = fd;
	out->error = 0;
	out->memory = NULL;
	out->room = 0;
	out->used = 0;
}

void gmt_out_init_memory(struct gmt_out *out, char *memory, size_t room)
{
	gmt_out_init(out, -1);
	out->memory = memory;
	out->room = room;
}

static void move_to_memory(struct gmt_out *out)
{
	if (out->error || out->used > out->room) {
		out->error = ENOSPC;
		return;
	}
	memcpy(out->memory, out->buffer, out->used);
	out->memory += out->used;
	out->room -= out->used;
}

/* The program may have made the descriptor non-blocking. */
static bool can_retry(int fd)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };
	return errno == EINTR || (errno == EAGAIN && poll(&writable, 1, FULL_PIPE_WAIT_MS) > 0);
}

int gmt_out_flush(struct gmt_out *out)
{
	size_t done = 0;
	if (out->memory)
		move_to_memory(out);
	while (!out->memory && done < out->used && !out->error) {
		/* In a private table of descriptors, a preload would take the number for the
		 * program's. */
		ssize_t written = syscall(SYS_write, out->fd, out->buffer + done, out->used - done);
		if (written >= 0)
			done += (size_t)written;
		else if (!can_retry(out->fd))
			out->error = errno;
	}
	out->used = 0;
	return out->error;
}

void gmt_out_bytes(struct gmt_out *out, const char *bytes, size_t length)
{
	while (length) {
		if (out->used == sizeof(out->buffer))
			gmt_out_flush(out);
		size_t part = gmt_min(length, sizeof(out->buffer) - out->used);
		memcpy(out->buffer + out->used, bytes, part);
		out->used += part;
		bytes += part;
		length -= part;
	}
}

void gmt_out_raw(struct gmt_out *out, const char *text)
{
	gmt_out_bytes(out, text, strlen(text));
}

void gmt_out_number(struct gmt_out *out, uint64_t number)
{
	char digits[20];
	size_t start = sizeof(digits);
	do {
		digits[--start] = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	gmt_out_bytes(out, digits + start, sizeof(digits) - start);
}

bool gmt_out_is_unsafe(uint32_t point)
{
	return point < 0x20 || (point >= 0x7F && point < 0xA0) || point == 0x061C ||
	       point == 0x200E || point == 0x200F || (point >= 0x2028 && point <= 0x202E) ||
	       (point >= 0x2066 && point <= 0x2069) || point == 0xFFFE || point == 0xFFFF;
}

void gmt_out_escaped(struct gmt_out *out, const char *text, const char *special,
		     const char *const *replacements)
{
	while (*text) {
		uint32_t point = 0;
		size_t length = gmt_utf8_decode(text, &point);
		const char *found = special ? strchr(special, *text) : NULL;
		if (found) {
			gmt_out_raw(out, replacements[found - special]);
			text++;
		} else if (length && !gmt_out_is_unsafe(point)) {
			gmt_out_bytes(out, text, length);
			text += length;
		} else {
			char spelt[8];
			snprintf(spelt, sizeof(spelt), "\\x%02x", (unsigned char)*text++);
			gmt_out_raw(out, spelt);
		}
	}
}

void gmt_out_vline(struct gmt_out *out, const char *format, va_list arguments)
{
	char line[MAX_LINE_BYTES + 1];
	int length = vsnprintf(line, sizeof(line), format, arguments);
	for (size_t end = strlen(line); end && line[end - 1] == ' '; end--)
		line[end - 1] = '\0';
	gmt_out_escaped(out, line, NULL, NULL);
	gmt_out_raw(out, length > MAX_LINE_BYTES ? "...\n" : "\n");
}

void gmt_out_line(struct gmt_out *out, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	gmt_out_vline(out, format, arguments);
	va_end(arguments);
}
