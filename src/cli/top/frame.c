#include "cli/top/frame.h"

#include <inttypes.h>

#include "analysis/common/roles.h"
#include "base/units.h"
#include "render/text/parts.h"

enum { MAX_GROWING = 5, MAX_FINDINGS = 2, MAX_BAR = 100, MAX_PRINTED = 10 };
/* The screens from which each part is worth its room. */
enum { SPLIT_COLUMNS = 76, PEAK_COLUMNS = 110, ROOMY_ROWS = 18 };

static const struct {
	const char *name;
	char fill;
	enum gmt_style style;
} parts[] = {
	[GMT_CATEGORY_LIVE] = { "live", '#', GMT_STYLE_LIVE },
	[GMT_CATEGORY_POOL_RESERVE] = { "reserve", '=', GMT_STYLE_RESERVE },
	[GMT_CATEGORY_CONTEXT] = { "context", ':', GMT_STYLE_CONTEXT },
	[GMT_CATEGORY_UNCHARGED] = { "outside", ' ', GMT_STYLE_FAINT },
};

struct frame {
	struct gmt_screen *screen;
	struct gmt_arena arena;
	int rows;
};

static int rows_left(const struct frame *frame)
{
	return frame->rows - frame->screen->row;
}

static void leave_gap(const struct frame *frame)
{
	if (frame->rows >= ROOMY_ROWS && rows_left(frame) > 0)
		gmt_screen_end_line(frame->screen);
}

static void draw_title(struct frame *frame, const struct gmt_watch *watch)
{
	size_t count = 0;
	uint64_t bytes = 0;
	bool is_simulated = false;
	for (const struct gmt_watched *each = watch->first; each; each = each->next) {
		count += !each->ended_ms;
		bytes += each->member && !each->ended_ms ? each->member->sum.total_bytes : 0;
		is_simulated |= each->member && each->member->snapshot->process.simulated;
	}
	gmt_screen_put(frame->screen, GMT_STYLE_STRONG, "gpumemtrace top:");
	gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, " %zu process%s, %s%s", count,
		       count == 1 ? "" : "es", gmt_size(bytes).text,
		       is_simulated ? ", on a simulated GPU" : "");
	gmt_screen_end_line(frame->screen);
}

static const char *list_gpus(struct gmt_arena *arena, const struct gmt_snapshot *snapshot)
{
	const struct gmt_device *devices = snapshot->devices.items;
	if (snapshot->devices.count > 1)
		return gmt_arena_printf(arena, "x%zu", snapshot->devices.count);
	return snapshot->devices.count && devices->ordinal != GMT_NONE
		       ? gmt_arena_printf(arena, "%" PRIu32, devices->ordinal)
		       : "-";
}

static void draw_figures(struct frame *frame, enum gmt_style style, const char *gpu,
			 const char *const figures[5])
{
	struct gmt_screen *screen = frame->screen;
	if (screen->columns >= SPLIT_COLUMNS)
		gmt_screen_put(screen, style, " %3s %9s %9s %9s %9s", gpu, figures[0], figures[1],
			       figures[2], figures[3]);
	else
		gmt_screen_put(screen, style, " %9s", figures[0]);
	if (screen->columns >= PEAK_COLUMNS)
		gmt_screen_put(screen, style, " %9s", figures[4]);
	gmt_screen_put(screen, style, "  ");
}

static void draw_state(struct frame *frame, const struct gmt_watched *watched)
{
	const struct gmt_member *member = watched->member;
	const struct gmt_finding *finding =
		member && member->verdict.findings.count ? member->verdict.findings.items : NULL;
	if (watched->trouble || !member)
		gmt_screen_cell(frame->screen, GMT_STYLE_DOUBT, 9,
				watched->trouble ? watched->trouble : "asked");
	else if (finding)
		gmt_screen_cell(frame->screen, gmt_text_tone(finding), 9,
				finding->kind->short_tag && !finding->excused_by
					? finding->kind->short_tag
					: gmt_words_tag(finding));
	else
		gmt_screen_cell(frame->screen, GMT_STYLE_GOOD, 9, "ok");
}

/* Where it does not fit, the script says more than its interpreter. */
static const char *fit_command(struct frame *frame, const char *command)
{
	const char *text = gmt_words_command(&frame->arena, command);
	const char *rest = text + strcspn(text, " ");
	bool has_script = *rest && rest[1] != '-' && memchr(rest, '.', 1 + strcspn(rest + 1, " "));
	return has_script && gmt_screen_width(text) > frame->screen->columns - frame->screen->column
		       ? rest + 1
		       : text;
}

static void draw_process(struct frame *frame, const struct gmt_watched *watched, bool is_chosen)
{
	enum gmt_style style = is_chosen ? GMT_STYLE_STRONG : GMT_STYLE_PLAIN;
	const struct gmt_member *member = watched->member;
	gmt_screen_put(frame->screen, style, "%c%7ld", is_chosen ? '>' : ' ', watched->process.pid);
	if (member) {
		const struct gmt_process *process = &member->snapshot->process;
		uint64_t peak_bytes = 0;
		GMT_EACH(device, member->snapshot->devices)
			peak_bytes += device->peak_total_bytes;
		draw_figures(frame, style, list_gpus(&frame->arena, member->snapshot),
			     (const char *[]){ gmt_size(member->sum.total_bytes).text,
					       gmt_size(member->sum.live_bytes).text,
					       gmt_size(member->sum.reserve_bytes).text,
					       gmt_size(member->sum.context_bytes).text,
					       gmt_size(peak_bytes).text });
		draw_state(frame, watched);
		if (process->rank != GMT_NONE)
			gmt_screen_put(frame->screen, style, "rank %" PRIu32 ": ", process->rank);
		gmt_screen_put(frame->screen, style, "%s", fit_command(frame, process->command));
	} else {
		draw_figures(frame, style, "", (const char *[]){ "", "", "", "", "" });
		draw_state(frame, watched);
	}
	gmt_screen_end_line(frame->screen);
}

/* A long table gets two fifths of the screen, and scrolls to keep the chosen process in sight. */
static void draw_table(struct frame *frame, const struct gmt_watch *watch,
		       const struct gmt_watched *chosen)
{
	int count = 0;
	int chosen_at = 0;
	for (const struct gmt_watched *each = watch->first; each; each = each->next, count++)
		chosen_at = each == chosen ? count : chosen_at;
	int room = frame->rows / 5 * 2 > 1 ? frame->rows / 5 * 2 : 1;
	int skipped = chosen_at >= room ? chosen_at - room + 1 : 0;

	if (rows_left(frame) > 1) {
		gmt_screen_put(frame->screen, GMT_STYLE_FAINT, "%8s", "PID");
		draw_figures(frame, GMT_STYLE_FAINT, "GPU",
			     (const char *[]){ "TOTAL", "LIVE", "RESERVE", "CONTEXT", "PEAK" });
		gmt_screen_put(frame->screen, GMT_STYLE_FAINT, "%-9s%s", "STATE", "COMMAND");
		gmt_screen_end_line(frame->screen);
	}
	int index = 0;
	for (const struct gmt_watched *each = watch->first; each; each = each->next, index++)
		if (index >= skipped && index < skipped + room)
			draw_process(frame, each, each == chosen);
	if (count > room && rows_left(frame) > 0) {
		gmt_screen_put(frame->screen, GMT_STYLE_FAINT, "%8s %d to %d of %d", "",
			       skipped + 1, skipped + room, count);
		gmt_screen_end_line(frame->screen);
	}
}

static void draw_gpu(struct frame *frame, const struct gmt_member *member)
{
	const struct gmt_snapshot *snapshot = member->snapshot;
	const struct gmt_device *device = snapshot->devices.items;
	gmt_screen_put(frame->screen, GMT_STYLE_STRONG, "%s", member->name);
	if (snapshot->devices.count == 1)
		gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, " on %s, %s: %s of %s%s, peak %s",
			       gmt_device_label(&frame->arena, device),
			       device->name ? device->name : "unnamed",
			       gmt_size(device->total_bytes).text,
			       gmt_size(device->capacity_bytes).text,
			       device->source == GMT_SOURCE_KERNEL ? "" : " (an estimate)",
			       gmt_size(device->peak_total_bytes).text);
	else
		GMT_EACH(each, snapshot->devices)
			gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, "%s %s %s",
				       each == device ? " on" : ",",
				       gmt_device_label(&frame->arena, each),
				       gmt_size(each->total_bytes).text);
	gmt_screen_end_line(frame->screen);
}

static void draw_split(struct frame *frame, const struct gmt_breakdown *sum)
{
	struct gmt_screen *screen = frame->screen;
	const uint64_t bytes[] = { sum->live_bytes, sum->reserve_bytes, sum->context_bytes };
	double whole =
		(double)gmt_max(gmt_max(sum->total_bytes, 1), bytes[0] + bytes[1] + bytes[2]);
	int width = screen->columns < MAX_BAR ? screen->columns : MAX_BAR;
	double before = 0;
	for (size_t i = 0; i < GMT_LENGTH(bytes); i++) {
		char bar[MAX_BAR];
		before += (double)bytes[i];
		memset(bar, parts[i].fill, sizeof(bar));
		int length = (int)(before / whole * width + 0.5) - screen->column;
		gmt_screen_put(screen, parts[i].style, "%.*s", length > 0 ? length : 0, bar);
	}
	gmt_screen_end_line(screen);
	for (size_t i = 0; i < GMT_LENGTH(bytes); i++)
		gmt_screen_put(screen, parts[i].style, "%s%c %s %s", i ? "   " : "", parts[i].fill,
			       parts[i].name, gmt_size(bytes[i]).text);
	if (sum->unexplained_bytes > 0)
		gmt_screen_put(screen, GMT_STYLE_PLAIN, "   unexplained %s",
			       gmt_size((uint64_t)sum->unexplained_bytes).text);
	gmt_screen_end_line(screen);
}

/* The largest first, since a narrow screen cuts the line. Nothing if no role is known. */
static void draw_roles(struct frame *frame, const struct gmt_member *member)
{
	struct gmt_screen *screen = frame->screen;
	struct gmt_roles roles = gmt_roles_of_device(member->snapshot, GMT_NONE, false);
	if (roles.bytes[GMT_ROLE_OTHER] == member->sum.live_bytes)
		return;
	gmt_screen_put(screen, GMT_STYLE_LIVE, "live:");
	for (const char *before = " ";; before = ", ") {
		enum gmt_role role = gmt_roles_largest(&roles);
		const char *text =
			gmt_arena_printf(&frame->arena, "%s%s %s", before, gmt_role_words(role),
					 gmt_size(roles.bytes[role]).text);
		if (!roles.bytes[role] || gmt_screen_width(text) > screen->columns - screen->column)
			break;
		gmt_screen_put(screen, GMT_STYLE_PLAIN, "%s", text);
		roles.bytes[role] = 0;
	}
	gmt_screen_end_line(screen);
}

static void draw_findings(struct frame *frame, const struct gmt_member *member)
{
	size_t count = gmt_min(member->verdict.findings.count, MAX_FINDINGS);
	for (size_t i = 0; i < count && rows_left(frame) > 0; i++) {
		const struct gmt_finding *finding = &member->verdict.findings.items[i];
		struct gmt_merged merged = { .member = member, .finding = finding };
		gmt_screen_put(frame->screen, gmt_text_tone(finding), "%s", gmt_words_tag(finding));
		gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, "  %s",
			       gmt_words_sentence(&frame->arena, &merged));
		gmt_screen_end_line(frame->screen);
	}
	if (count)
		leave_gap(frame);
}

static const char *spell_rate(struct gmt_arena *arena, double bytes_per_second)
{
	bool is_slow = bytes_per_second < (double)GMT_KIB;
	double bytes = is_slow ? bytes_per_second * 3600 : bytes_per_second;
	return gmt_arena_printf(arena, "+%s/%s", gmt_size(bytes < 1e18 ? (uint64_t)bytes : 0).text,
				is_slow ? "h" : "s");
}

static void draw_holdings(struct frame *frame, const struct gmt_snapshot *snapshot,
			  const struct gmt_top_row *const *holdings, int count, bool with_rates)
{
	struct gmt_screen *screen = frame->screen;
	int where_width = 0;
	for (int i = 0; i < count; i++) {
		int width = gmt_screen_width(holdings[i]->where);
		where_width = width > where_width ? width : where_width;
	}
	if (where_width > screen->columns * 2 / 5)
		where_width = screen->columns * 2 / 5;
	for (int i = 0; i < count; i++) {
		const struct gmt_top_row *holding = holdings[i];
		if (with_rates)
			gmt_screen_put(
				screen,
				holding->growth ? gmt_text_tone(holding->growth) : GMT_STYLE_DOUBT,
				"%12s", spell_rate(&frame->arena, holding->bytes_per_second));
		gmt_screen_put(screen, GMT_STYLE_PLAIN, "%10s  ", gmt_size(holding->bytes).text);
		if (screen->columns >= SPLIT_COLUMNS)
			gmt_screen_cell(screen, parts[holding->category].style, 9,
					parts[holding->category].name);
		if (snapshot->devices.count > 1)
			gmt_screen_cell(
				screen, GMT_STYLE_PLAIN, 7,
				gmt_device_label(&frame->arena,
						 &snapshot->devices.items[holding->device]));
		gmt_screen_cell(screen, GMT_STYLE_PLAIN, where_width, holding->where);
		gmt_screen_put(screen, GMT_STYLE_PLAIN, "  %s", holding->what);
		gmt_screen_end_line(screen);
	}
}

/* A pool's reserve rises whenever live memory falls, so it is left out. */
static int choose_fastest(const struct gmt_watched *watched, const struct gmt_top_row **fastest,
			  int room)
{
	int count = 0;
	GMT_EACH(holding, watched->holdings) {
		if (holding->bytes_per_second <= 0 ||
		    holding->category == GMT_CATEGORY_POOL_RESERVE)
			continue;
		int at = count;
		count += count < room;
		for (; at > 0 && fastest[at - 1]->bytes_per_second < holding->bytes_per_second;
		     at--)
			if (at < room)
				fastest[at] = fastest[at - 1];
		if (at < room)
			fastest[at] = holding;
	}
	return count;
}

static void draw_growing(struct frame *frame, const struct gmt_watched *watched)
{
	const struct gmt_top_row *fastest[MAX_GROWING];
	int room = (rows_left(frame) - 2) / 2;
	int count = choose_fastest(watched, fastest, room < MAX_GROWING ? room : MAX_GROWING);
	double seconds = gmt_trends_span(&watched->trends);
	if (room < 1 || (!count && !frame->screen->is_full))
		return;
	gmt_screen_put(frame->screen, GMT_STYLE_STRONG, "Growing fastest");
	if (!count && seconds > 0)
		gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, ": nothing in the last %s",
			       gmt_duration(seconds).text);
	else if (!count)
		gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, ": too soon to say");
	gmt_screen_end_line(frame->screen);
	draw_holdings(frame, watched->member->snapshot, fastest, count, true);
	leave_gap(frame);
}

static void draw_largest(struct frame *frame, const struct gmt_watched *watched)
{
	int room = frame->screen->is_full ? rows_left(frame) - 1 : MAX_PRINTED;
	size_t count = gmt_min(watched->holdings.count, room > 0 ? (size_t)room : 0);
	const struct gmt_top_row **largest = gmt_arena_alloc(&frame->arena, count, sizeof(void *));
	if (!count || !largest)
		return;
	for (size_t i = 0; i < count; i++)
		largest[i] = &watched->holdings.items[i];
	gmt_screen_put(frame->screen, GMT_STYLE_STRONG, "Largest");
	gmt_screen_end_line(frame->screen);
	draw_holdings(frame, watched->member->snapshot, largest, (int)count, false);
}

static void draw_details(struct frame *frame, const struct gmt_watched *watched)
{
	leave_gap(frame);
	if (frame->rows >= ROOMY_ROWS)
		draw_gpu(frame, watched->member);
	if (rows_left(frame) >= 2)
		draw_split(frame, &watched->member->sum);
	if (frame->rows >= ROOMY_ROWS && rows_left(frame) > 0)
		draw_roles(frame, watched->member);
	leave_gap(frame);
	draw_findings(frame, watched->member);
	draw_growing(frame, watched);
	draw_largest(frame, watched);
}

static void draw_waiting(struct frame *frame, const struct gmt_watch *watch)
{
	const char *const lines[] = {
		watch->root
			? gmt_arena_printf(
				  &frame->arena,
				  "Waiting for pid %ld, or a process under it, to be traced and use CUDA.",
				  watch->root)
			: "Waiting for a traced process of yours to use CUDA.",
		"Start one with: gpumemtrace run -- COMMAND",
	};
	for (size_t i = 0; i < GMT_LENGTH(lines) && rows_left(frame) > 0; i++) {
		gmt_screen_put(frame->screen, GMT_STYLE_PLAIN, "%s", lines[i]);
		gmt_screen_end_line(frame->screen);
	}
}

void gmt_frame_draw(struct gmt_screen *screen, int rows, const struct gmt_watch *watch,
		    const struct gmt_watched *chosen)
{
	struct frame frame = { .screen = screen, .rows = rows };
	if (rows > 2)
		draw_title(&frame, watch);
	leave_gap(&frame);
	if (chosen)
		draw_table(&frame, watch, chosen);
	else
		draw_waiting(&frame, watch);
	if (chosen && chosen->member)
		draw_details(&frame, chosen);
	gmt_arena_finish(&frame.arena);
}
