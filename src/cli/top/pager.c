#include "cli/top/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/utf8.h"

static int spawn_dump(struct gmt_pager *pager, int output)
{
	char pid[32];
	char *const arguments[] = { "gpumemtrace", "dump", pid, NULL };
	posix_spawn_file_actions_t actions;
	snprintf(pid, sizeof(pid), "%ld", pager->pid);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	int cause =
		posix_spawn(&pager->child, "/proc/self/exe", &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

void gmt_pager_open(struct gmt_pager *pager, long pid, int columns)
{
	char width[16];
	int ends[2];
	snprintf(width, sizeof(width), "%d", columns);
	setenv("COLUMNS", width, 1);
	/* Its colour codes would be shown as text. */
	setenv("NO_COLOR", "1", 1);
	*pager = (struct gmt_pager){ .pid = pid };
	int cause = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? 0 : errno;
	if (!cause) {
		pager->fd = ends[0];
		cause = spawn_dump(pager, ends[1]);
		close(ends[1]);
		if (cause)
			close(ends[0]);
	}
	if (cause) {
		pager->child = 0;
		snprintf(pager->text, sizeof(pager->text), "cannot run gpumemtrace dump: %s\n",
			 strerror(cause));
	}
}

bool gmt_pager_update(struct gmt_pager *pager)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	while (pager->child) {
		ssize_t got = read(pager->fd, pager->text + pager->length,
				   sizeof(pager->text) - 1 - pager->length);
		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (got <= 0) {
			close(pager->fd);
			pager->child = 0;
			return true;
		}
		pager->length += (size_t)got;
	}
	return false;
}

/* Copies as much of the line as fits on one row, and returns what follows. */
static const char *next_row(const char *text, int columns, char *row, size_t room)
{
	size_t used = 0;
	for (int width = 0; *text && *text != '\n' && used + GMT_UTF8_MAX_BYTES < room;) {
		uint32_t point;
		size_t length = gmt_max(gmt_utf8_decode(text, &point), 1);
		memcpy(row + used, text, length);
		row[used + length] = '\0';
		width += gmt_screen_width(row + used);
		if (width > columns && used)
			break;
		used += length;
		text += length;
	}
	row[used] = '\0';
	return text + (*text == '\n');
}

void gmt_pager_draw(struct gmt_pager *pager, struct gmt_screen *screen, int rows)
{
	char row[2048];
	int count = 0;
	for (const char *text = pager->text; *text; count++)
		text = next_row(text, screen->columns, row, sizeof(row));
	if (pager->first_line > count - rows)
		pager->first_line = count - rows;
	if (pager->first_line < 0)
		pager->first_line = 0;

	const char *text = pager->text;
	for (int line = 0; *text && screen->row < rows; line++) {
		text = next_row(text, screen->columns, row, sizeof(row));
		if (line < pager->first_line)
			continue;
		gmt_screen_put(screen, GMT_STYLE_PLAIN, "%s", row);
		gmt_screen_end_line(screen);
	}
}

void gmt_pager_close(struct gmt_pager *pager)
{
	if (pager->child)
		close(pager->fd);
	pager->child = 0;
	pager->pid = 0;
}
