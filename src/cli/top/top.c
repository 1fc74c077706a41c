#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/common/jobs.h"
#include "cli/common/progress.h"
#include "cli/top/frame.h"
#include "cli/top/pager.h"
#include "cli/top/terminal.h"

enum { ROUND_MS = 50, FIRST_ANSWER_MS = 10000, PRINTED_COLUMNS = 200 };

struct top {
	struct gmt_watch watch;
	struct gmt_pager pager;
	long chosen_pid;
};

/* Once the chosen one has gone, its neighbour. */
static struct gmt_watched *find_chosen(const struct top *top)
{
	for (struct gmt_watched *each = top->watch.first; each; each = each->next)
		if (each->process.pid >= top->chosen_pid || !each->next)
			return each;
	return NULL;
}

static void move_choice(struct top *top, int steps)
{
	const struct gmt_watched *chosen = find_chosen(top);
	int index = steps;
	for (const struct gmt_watched *each = top->watch.first; each != chosen; each = each->next)
		index++;
	for (const struct gmt_watched *each = top->watch.first; each; each = each->next) {
		top->chosen_pid = each->process.pid;
		if (index-- <= 0)
			break;
	}
}

static bool shows_report(const struct top *top)
{
	return top->pager.pid && !top->pager.child;
}

static int draw(struct top *top)
{
	struct gmt_screen screen;
	int rows;
	int columns;
	gmt_terminal_begin_frame();
	gmt_terminal_size(&rows, &columns);
	gmt_screen_begin(&screen, true, rows, columns);
	int body_rows = rows > 3 ? rows - 1 : rows;
	if (shows_report(top))
		gmt_pager_draw(&top->pager, &screen, body_rows);
	else
		gmt_frame_draw(&screen, body_rows, &top->watch, find_chosen(top));

	gmt_screen_skip_to(&screen, body_rows);
	if (shows_report(top))
		gmt_screen_put(&screen, GMT_STYLE_FAINT, "q back   up/down scroll");
	else if (top->pager.pid)
		gmt_screen_put(&screen, GMT_STYLE_DOUBT, "taking a dump of pid %ld",
			       top->pager.pid);
	else
		gmt_screen_put(&screen, GMT_STYLE_FAINT,
			       "q quit   d dump, and see what holds a leak   up/down choose");
	int cause = gmt_screen_finish(&screen);
	gmt_terminal_end_frame();
	return cause;
}

static int steps_of(int key, int page)
{
	if (key == GMT_KEY_UP || key == 'k')
		return -1;
	if (key == GMT_KEY_DOWN || key == 'j')
		return 1;
	if (key == GMT_KEY_PAGE_UP)
		return -page;
	return key == GMT_KEY_PAGE_DOWN || key == ' ' ? page : 0;
}

/* Returns whether to go on. */
static bool obey(struct top *top, int key)
{
	const struct gmt_watched *chosen = find_chosen(top);
	int rows;
	int columns;
	gmt_terminal_size(&rows, &columns);
	int steps = steps_of(key, (rows + 1) / 2);
	if (key == GMT_KEY_HANGUP || (key == 'q' && !shows_report(top)))
		return false;
	if (key == 'q' || key == GMT_KEY_ESCAPE)
		gmt_pager_close(&top->pager);
	else if (shows_report(top))
		top->pager.first_line += steps;
	else if (steps)
		move_choice(top, steps);
	else if (key == 'd' && chosen && !chosen->ended_ms && !top->pager.pid)
		gmt_pager_open(&top->pager, chosen->process.pid, columns);
	return true;
}

static bool has_root_ended(const struct top *top)
{
	if (!top->watch.root || top->watch.found.count || top->pager.pid)
		return false;
	char state = gmt_proc_stat(top->watch.root).state;
	return !state || state == 'Z';
}

static int show(struct top *top)
{
	bool has_ended = false;
	gmt_progress_forbid();
	gmt_terminal_take();
	for (int key = GMT_KEY_REDRAW; obey(top, key); key = gmt_terminal_key(ROUND_MS)) {
		bool has_changed = gmt_watch_update(&top->watch);
		has_changed |= gmt_pager_update(&top->pager);
		/* A process that turns up does not take the place of the one being looked at. */
		move_choice(top, 0);
		has_ended = has_root_ended(top);
		if (has_ended || ((has_changed || key != GMT_KEY_NONE) && draw(top) != 0))
			break;
	}
	gmt_terminal_release();
	if (has_ended)
		gmt_log("pid %ld has ended", top->watch.root);
	return GMT_STATUS_FINE;
}

static bool awaits_picture(const struct gmt_watch *watch)
{
	for (const struct gmt_watched *each = watch->first; each; each = each->next)
		if (!each->member && !each->trouble)
			return true;
	return false;
}

static uint64_t weight_of(const struct gmt_watched *watched)
{
	const struct gmt_member *member = watched->member;
	bool fails = member && gmt_member_fails(member);
	return member ? (uint64_t)fails << 63 | member->sum.total_bytes : 0;
}

/* The details are of the largest process, among those with a leak if any has one. */
static int print_once(struct gmt_watch *watch)
{
	uint64_t deadline_ms = gmt_clock_ms() + FIRST_ANSWER_MS;
	for (gmt_watch_update(watch); awaits_picture(watch) && gmt_clock_ms() < deadline_ms;
	     gmt_watch_update(watch))
		gmt_clock_sleep_ms(ROUND_MS / 5);
	if (!watch->first && watch->root)
		gmt_running_explain(watch->root);
	else if (!watch->first)
		gmt_log("no traced process of yours is using CUDA. Start one with gpumemtrace run -- COMMAND.");
	if (!watch->first)
		return GMT_STATUS_INCOMPLETE;

	const struct gmt_watched *chosen = watch->first;
	bool is_whole = true;
	for (const struct gmt_watched *each = watch->first; each; each = each->next) {
		chosen = weight_of(each) > weight_of(chosen) ? each : chosen;
		is_whole &= each->member != NULL;
	}
	struct gmt_screen screen;
	int columns = gmt_style_columns(STDOUT_FILENO);
	gmt_screen_begin(&screen, false, INT_MAX, columns ? columns : PRINTED_COLUMNS);
	gmt_frame_draw(&screen, INT_MAX, watch, chosen);
	int cause = gmt_screen_finish(&screen);
	if (cause) {
		gmt_log("cannot write the view: %s", strerror(cause));
		return GMT_STATUS_BAD_INPUT;
	}
	return is_whole ? GMT_STATUS_FINE : GMT_STATUS_INCOMPLETE;
}

static bool parse_interval(const char *text, uint64_t *ms, struct gmt_error *error)
{
	char *end;
	double seconds = strtod(text, &end);
	if (*end || !(seconds >= 0.1 && seconds <= 3600))
		return gmt_fail(error,
				"--interval: '%s' is not a number of seconds from 0.1 to 3600",
				text);
	*ms = (uint64_t)(seconds * 1000);
	return true;
}

static int run_top(struct gmt_invocation *invocation)
{
	static struct top top;
	static struct gmt_job rules;
	struct gmt_watch *watch = &top.watch;
	struct gmt_error error;
	if (!parse_interval(invocation->interval ? invocation->interval : "1", &watch->interval_ms,
			    &error) ||
	    (invocation->operand_count &&
	     (!gmt_running_parse_pid(invocation->operands[0], &watch->root, &error) ||
	      !gmt_running_is_ours(watch->root, &error))) ||
	    !gmt_jobs_prepare(invocation, &rules, &error))
		return gmt_refuse(&error);
	watch->rules = &rules;
	setlocale(LC_CTYPE, "");
	if (!invocation->once && gmt_terminal_is_usable())
		return show(&top);
	watch->interval_ms = FIRST_ANSWER_MS;
	return print_once(watch);
}

const struct gmt_command gmt_command_top = {
	.name = "top",
	.operands = "[PID]",
	.summary = "Watch your traced processes as they run",
	.takes = GMT_TAKES_WATCHING,
	.most_operands = 1,
	.run = run_top,
};
