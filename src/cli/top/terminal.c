#include "cli/top/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping at the edge. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"

enum { SEQUENCE_WAIT_MS = 50, USUAL_ROWS = 24, USUAL_COLUMNS = 80 };

static struct termios original;
static volatile sig_atomic_t is_taken;
static volatile sig_atomic_t wants_redraw;

static bool send_sequence(const char *sequence)
{
	return write(STDOUT_FILENO, sequence, strlen(sequence)) > 0;
}

bool gmt_terminal_is_usable(void)
{
	const char *kind = getenv("TERM");
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && kind && *kind &&
	       strcmp(kind, "dumb") != 0;
}

/* After SIGSTOP it still counts as taken, though the shell has had it. In the background, tcdrain()
 * stops us until the modes to be saved are no longer those of the shell's line editor. */
static void enter(void)
{
	while (tcdrain(STDIN_FILENO) != 0 && errno == EINTR)
		continue;
	if (!is_taken && tcgetattr(STDIN_FILENO, &original) != 0)
		return;
	struct termios modes = original;
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_iflag &= ~(tcflag_t)IXON;
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	is_taken = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	send_sequence(ENTER);
}

/* Safe in a signal handler. */
void gmt_terminal_release(void)
{
	if (!is_taken)
		return;
	/* In the background, the terminal is someone else's by now. */
	pid_t owner = tcgetpgrp(STDIN_FILENO);
	if (owner < 0 || owner == getpgrp()) {
		send_sequence(LEAVE);
		tcsetattr(STDIN_FILENO, TCSANOW, &original);
	}
	is_taken = false;
}

static void catch_signal(int number, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	struct sigaction previous;
	if (sigaction(number, NULL, &previous) == 0 && previous.sa_handler != SIG_IGN)
		sigaction(number, &action, NULL);
}

/* Lets the signal do what it would have: end us, or stop us until further notice. */
static void give_way(int number)
{
	int saved_errno = errno;
	gmt_terminal_release();
	catch_signal(number, SIG_DFL, 0);
	raise(number);
	catch_signal(number, give_way, SA_NODEFER | SA_RESTART);
	wants_redraw = true;
	errno = saved_errno;
}

static void note_change(int number)
{
	(void)number;
	wants_redraw = true;
}

void gmt_terminal_take(void)
{
	static const int fatal[] = {
		SIGHUP,	 SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
		SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU
	};
	for (size_t i = 0; i < GMT_LENGTH(fatal); i++)
		catch_signal(fatal[i], give_way, SA_NODEFER);
	catch_signal(SIGTSTP, give_way, SA_NODEFER | SA_RESTART);
	catch_signal(SIGCONT, note_change, SA_RESTART);
	catch_signal(SIGWINCH, note_change, SA_RESTART);
	atexit(gmt_terminal_release);
	enter();
}

static void mask_stop(int how)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	sigprocmask(how, &set, NULL);
}

void gmt_terminal_begin_frame(void)
{
	mask_stop(SIG_BLOCK);
	if (wants_redraw) {
		wants_redraw = false;
		enter();
	}
}

void gmt_terminal_end_frame(void)
{
	mask_stop(SIG_UNBLOCK);
}

void gmt_terminal_size(int *rows, int *columns)
{
	struct winsize size = { 0 };
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	*rows = size.ws_row ? size.ws_row : USUAL_ROWS;
	*columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

static int read_byte(int wait_ms)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	unsigned char byte;
	if (poll(&input, 1, wait_ms) <= 0)
		return GMT_KEY_NONE;
	ssize_t got = read(STDIN_FILENO, &byte, 1);
	if (got < 0 && (errno == EINTR || errno == EAGAIN))
		return GMT_KEY_NONE;
	return got == 1 ? byte : GMT_KEY_HANGUP;
}

/* Reads all of a sequence that it does not know, so that its letters do not count as keys. */
static int read_sequence(void)
{
	int byte = read_byte(SEQUENCE_WAIT_MS);
	if (byte != '[' && byte != 'O')
		return byte == GMT_KEY_NONE ? GMT_KEY_ESCAPE : GMT_KEY_NONE;
	int first = byte = read_byte(SEQUENCE_WAIT_MS);
	while (byte >= ' ' && byte < '@')
		byte = read_byte(SEQUENCE_WAIT_MS);
	if (byte == 'A' || byte == 'B')
		return byte == 'A' ? GMT_KEY_UP : GMT_KEY_DOWN;
	if (byte == '~' && (first == '5' || first == '6'))
		return first == '5' ? GMT_KEY_PAGE_UP : GMT_KEY_PAGE_DOWN;
	return GMT_KEY_NONE;
}

int gmt_terminal_key(int wait_ms)
{
	if (wants_redraw)
		return GMT_KEY_REDRAW;
	int byte = read_byte(wait_ms);
	if (byte == ('L' & 0x1F))
		return GMT_KEY_REDRAW;
	return byte == GMT_KEY_ESCAPE ? read_sequence() : byte;
}
