#include "render/text/style.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MAX_PART_BYTES = 1024, MAX_COLUMNS = 10000 };

static enum { NEVER, ON_TERMINALS, ALWAYS } colouring;
static int given_columns;

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);
	return value && *value;
}

static bool forces(const char *variable)
{
	return is_set(variable) && !gmt_same_text(getenv(variable), "0");
}

void gmt_style_init(void)
{
	const char *columns = getenv("COLUMNS");
	long number = columns ? strtol(columns, NULL, 10) : 0;
	given_columns = number > 0 && number <= MAX_COLUMNS ? (int)number : 0;
	if (is_set("NO_COLOR"))
		colouring = NEVER;
	else if (forces("FORCE_COLOR") || forces("CLICOLOR_FORCE"))
		colouring = ALWAYS;
	else if (is_set("TERM") && !gmt_same_text(getenv("TERM"), "dumb"))
		colouring = ON_TERMINALS;
}

/* A file that --output names is neither. */
static bool is_standard(int fd)
{
	return fd == STDOUT_FILENO || fd == STDERR_FILENO;
}

bool gmt_style_applies(int fd)
{
	return is_standard(fd) &&
	       (colouring == ALWAYS || (colouring == ON_TERMINALS && isatty(fd)));
}

int gmt_style_columns(int fd)
{
	struct winsize size;
	if (!is_standard(fd))
		return 0;
	return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : given_columns;
}

/* The terminal's own first eight colours, which its owner has chosen to suit the background. */
const char *gmt_style_code(enum gmt_style style)
{
	static const char *const codes[] = {
		[GMT_STYLE_PLAIN] = "\033[0m",	  [GMT_STYLE_STRONG] = "\033[1m",
		[GMT_STYLE_FAINT] = "\033[2m",	  [GMT_STYLE_GOOD] = "\033[1;32m",
		[GMT_STYLE_DOUBT] = "\033[1;33m", [GMT_STYLE_BAD] = "\033[1;31m",
		[GMT_STYLE_LIVE] = "\033[36m",	  [GMT_STYLE_RESERVE] = "\033[33m",
		[GMT_STYLE_CONTEXT] = "\033[35m",
	};
	return codes[style];
}

void gmt_style_write(struct gmt_out *out, enum gmt_style style, const char *format, ...)
{
	char text[MAX_PART_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	bool is_styled = style != GMT_STYLE_PLAIN && *text && gmt_style_applies(out->fd);
	gmt_out_raw(out, is_styled ? gmt_style_code(style) : "");
	gmt_out_escaped(out, text, NULL, NULL);
	gmt_out_raw(out, is_styled ? gmt_style_code(GMT_STYLE_PLAIN) : "");
}
