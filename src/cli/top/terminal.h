/* The terminal, taken over for a full screen. It is put back as it was on Ctrl-Z, and on every way
 * out that can be caught. */
#pragma once

#include "base/util.h"

/* A key is its character, or one of these. */
enum gmt_key {
	GMT_KEY_NONE = 0,
	GMT_KEY_ESCAPE = 27,
	GMT_KEY_UP = 256,
	GMT_KEY_DOWN,
	GMT_KEY_PAGE_UP,
	GMT_KEY_PAGE_DOWN,
	GMT_KEY_REDRAW, /* it was resized, or has been used by others meanwhile */
	GMT_KEY_HANGUP,
};

/* Whether standard input and output are a terminal that can move its cursor. */
bool gmt_terminal_is_usable(void);

void gmt_terminal_take(void);
void gmt_terminal_release(void);

/* Around the drawing of a frame, so that none of it lands on the shell's screen after a Ctrl-Z. */
void gmt_terminal_begin_frame(void);
void gmt_terminal_end_frame(void);

void gmt_terminal_size(int *rows, int *columns);

/* Waits for a key for at most that long. */
int gmt_terminal_key(int wait_ms);
