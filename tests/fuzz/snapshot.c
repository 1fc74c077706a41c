/* The snapshot reader, and all that is done with a snapshot that it accepts. */
#include "analysis/gate.h"
#include "model/reader.h"
#include "model/writer.h"
#include "own_json.h"
#include "render/formats.h"
#include "target.h"

static char output[16 << 20];
static struct gmt_out out;

static void start_output(void)
{
	gmt_out_init_memory(&out, output, sizeof(output));
}

/* Its length, or 0 if it did not fit. */
static size_t finish_output(void)
{
	return gmt_out_flush(&out) ? 0 : sizeof(output) - out.room;
}

static void check_output(const char *format)
{
	size_t length = finish_output();
	if (length && strcmp(format, "json") == 0) {
		struct json_memory readers = begin_own_json();
		json_t *parsed = json_loadb(output, length, JSON_DECODE_INT_AS_REAL, NULL);
		PROMISE(parsed != NULL);
		json_decref(parsed);
		end_own_json(readers);
	}
	for (size_t i = 0; i < length && strcmp(format, "text") == 0; i++)
		PROMISE((unsigned char)output[i] >= ' ' || output[i] == '\n');
}

static void judge(struct gmt_arena *arena, struct gmt_job *job, const struct gmt_snapshot *first,
		  const struct gmt_snapshot *second)
{
	PROMISE(gmt_job_add(arena, job, first));
	for (size_t i = 0; second && i < 2; i++)
		PROMISE(gmt_job_add(arena, job, second));
	gmt_job_name_apart(arena, job);
	PROMISE(gmt_gate_judge(arena, job));
	gmt_job_missing_ranks(arena, job);
}

static void render(struct gmt_rendering rendering, const struct gmt_diff *diff)
{
	for (const struct gmt_format *format = gmt_formats; format->name; format++) {
		start_output();
		format->render(&rendering);
		check_output(format->name);
		if (diff && format->render_diff) {
			start_output();
			format->render_diff(&rendering, diff);
			check_output(format->name);
		}
	}
	start_output();
	gmt_render_gate(&rendering);
	gmt_render_github(&rendering, "/");
	check_output("text");
}

/* The same process at another moment, or another rank: every other site holds less. */
static void make_variant(struct gmt_arena *arena, struct gmt_snapshot *variant)
{
	variant->process.rank++;
	GMT_EACH(site, variant->sites)
		if ((site - variant->sites.items) % 2)
			site->bytes /= 2;
	PROMISE(gmt_snapshot_locate(arena, variant));
}

static void use(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	struct gmt_snapshot variant;
	struct gmt_error error;
	start_output();
	gmt_snapshot_write(snapshot, &out);
	PROMISE(gmt_snapshot_parse(arena, "copy", output, finish_output(), &variant, &error));
	make_variant(arena, &variant);
	PROMISE(gmt_snapshot_locate(arena, snapshot));

	struct gmt_job alone = { 0 };
	gmt_options_init(&alone.options);
	judge(arena, &alone, snapshot, NULL);
	render((struct gmt_rendering){ .arena = arena, .out = &out, .job = &alone }, NULL);

	struct gmt_job ranks = { .options = alone.options, .baseline = &alone };
	ranks.options.max_peak_bytes = ranks.options.max_context_bytes = GMT_GIB;
	ranks.options.max_growth_bytes = GMT_MIB;
	judge(arena, &ranks, snapshot, &variant);
	struct gmt_diff diff = { .by_line = snapshot->sequence % 2 };
	gmt_diff_add(arena, &diff, snapshot, GMT_DIFF_BEFORE);
	gmt_diff_add(arena, &diff, &variant, GMT_DIFF_AFTER);
	gmt_diff_finish(&diff);
	render((struct gmt_rendering){ .arena = arena,
				       .out = &out,
				       .job = &ranks,
				       .earlier_job = &alone,
				       .all = true,
				       .buffers = true },
	       &diff);
}

/* A tab in front keeps a text from the reader's quick way, which must make no difference. */
static void compare_with_general_way(struct gmt_arena *arena, const uint8_t *data, size_t size,
				     const struct gmt_snapshot *snapshot)
{
	struct gmt_snapshot general;
	struct gmt_error error;
	char *tabbed = gmt_arena_alloc(arena, size + 1, 1);
	tabbed[0] = '\t';
	memcpy(tabbed + 1, data, size);
	PROMISE(gmt_snapshot_parse(arena, "input", tabbed, size + 1, &general, &error));
	start_output();
	gmt_snapshot_write(&general, &out);
	size_t length = finish_output();
	const char *expected = memcpy(gmt_arena_alloc(arena, length, 1), output, length);
	start_output();
	gmt_snapshot_write(snapshot, &out);
	PROMISE(finish_output() == length && memcmp(output, expected, length) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct gmt_arena arena = { 0 };
	struct gmt_snapshot snapshot;
	struct gmt_error error;
	bool valid =
		gmt_snapshot_parse(&arena, "input", (const char *)data, size, &snapshot, &error);
	if (valid && data[0] == '{')
		compare_with_general_way(&arena, data, size, &snapshot);
	if (valid)
		use(&arena, &snapshot);
	else
		PROMISE(gmt_starts_with(error.text, "input: "));
	gmt_arena_finish(&arena);
	return 0;
}
