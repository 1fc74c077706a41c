/* What the reader makes of files that the writer did not write. */
#include "analysis/findings/verdict.h"
#include "model/reader.h"
#include "model/scan.h"
#include "model/sharing.h"
#include "model/writer.h"
#include "support/random.h"
#include "support/text.h"

/* Spelt out, so that a change to the schema that would orphan existing files is noticed. */
static const char sample[] =
	"{\"format\":\"gpumemtrace-snapshot\",\"version\":1,\"process\":{\"pid\":41,\"host\":\"node\",\n"
	"\"run\":\"r\",\"rank\":0,\"command\":\"python tr\xC3\xA9in.py\",\"language\":\"python\"},\"time\":1.5,\n"
	"\"trigger\":\"exit\",\"ending\":\"exit\",\"events\":64,\"window_events\":8,\n"
	"\"window_ms\":[0,1,2,3,4,5,6,7],\n"
	"\"devices\":[{\"uuid\":\"GPU-1\",\"source\":\"kernel\",\"total_bytes\":9000000,\"peak_stack\":1}],\n"
	"\"pools\":[{\"name\":\"torch\",\"kind\":\"cache\",\"device\":0,\"reserved_bytes\":8000000}],\n"
	"\"sites\":[{\"kind\":\"tensor\",\"device\":0,\"pool\":0,\"stack\":1,\"own\":true,\"bytes\":7000000,\n"
	"\"count\":7,\"allocations\":7,\"occasions\":7,\"last_event\":63,\n"
	"\"floors\":[0,1000000,2000000,3000000,4000000,5000000,6000000,7000000]}],\n"
	"\"bad_frees\":[{\"misuse\":\"double\",\"address\":512,\"stack\":0,\"allocation_stack\":1}],\n"
	"\"failures\":[{\"device\":0,\"examined\":true,\"shares\":[{\"site\":0,\"bytes\":5}]}],\n"
	"\"modules\":[{\"path\":\"/lib/libc10.so\"}],\n"
	"\"frames\":[{\"function\":\"main\",\"file\":\"train.py\",\"line\":31},{\"module\":0,\"offset\":16}],\n"
	"\"stacks\":[0,null,1,0],\n"
	"\"buffers\":[4096,512,3,0]}";

static struct gmt_snapshot snapshot;
static struct gmt_error error;

/* With no NUL after it, so that AddressSanitizer sees a read past the end. */
static bool parse_bytes(const char *text, size_t length)
{
	char *exact = memcpy(gmt_arena_alloc(&arena, length, 1), text, length);
	error.text[0] = '\0';
	return gmt_snapshot_parse(&arena, "a.json", exact, length, &snapshot, &error);
}

static bool parse(const char *text)
{
	return parse_bytes(text, strlen(text));
}

static void expect_refusal(const char *text, const char *cause)
{
	const char *expected = gmt_arena_printf(&arena, "a.json: %s", cause);
	cr_expect(!parse(text) && gmt_starts_with(error.text, expected), "'%s' is not '%s'",
		  error.text, expected);
}

Test(reader, reads_version_1)
{
	struct gmt_trace trace;
	cr_assert(parse(sample), "%s", error.text);
	cr_expect(snapshot.process.pid == 41 && snapshot.process.rank == 0);
	cr_expect_eq(snapshot.process.world_size, GMT_NONE);
	cr_expect_eq(snapshot.sites.items[0].floors.items[7], 7000000);
	cr_expect_eq(snapshot.bad_frees.items[0].first_free_stack, GMT_NONE);
	cr_expect_eq(snapshot.buffers.items[0].age_ms, 3);

	cr_assert(gmt_snapshot_locate(&arena, &snapshot));
	gmt_snapshot_trace(&snapshot, snapshot.sites.items[0].stack, &trace);
	cr_assert_eq(trace.count, 2);
	cr_expect_str_eq(trace.items[0]->module, "/lib/libc10.so");
	cr_expect_eq(trace.items[1]->line, 31);
}

Test(reader, accepts_what_an_editor_or_a_later_release_adds)
{
	cr_expect(parse(replace(sample, "{", "\xEF\xBB\xBF{")), "%s", error.text);
	cr_expect(parse(replace(sample, "{", " {\r\n\t")), "%s", error.text);
	cr_expect(parse(replace(sample, "\"own\"", "\"new\":[{}],\"own\"")), "%s", error.text);
}

Test(reader, says_what_a_foreign_file_is)
{
	expect_refusal("", "the file is empty");
	expect_refusal("\x7F"
		       "ELF",
		       "not a gpumemtrace snapshot (it is not valid JSON)");
	expect_refusal("[1, 2]", "not a gpumemtrace snapshot");
	expect_refusal("{\"format\":\"other\",\"version\":1}", "not a gpumemtrace snapshot");
	expect_refusal("{\"processes\":[]}",
		       "not a gpumemtrace snapshot (it looks like a JSON report");
}

Test(reader, names_the_damaged_value)
{
	static const char *const damages[][3] = {
		{ "\"version\":1", "\"version\":2",
		  "snapshot format version 2 is newer than this gpumemtrace, which reads up to 1" },
		{ "\"version\":1,", "", "damaged snapshot: it has no format version" },
		{ "\"pid\":41,", "", "damaged snapshot: process.pid is missing" },
		{ "\"pid\":41", "\"pid\":-41",
		  "damaged snapshot: process.pid is not a whole number from 0 up" },
		{ "\"pid\":41", "\"pid\":4294967296",
		  "damaged snapshot: process.pid is out of range" },
		{ "\"rank\":0", "\"rank\":4294967295",
		  "damaged snapshot: process.rank is out of range" },
		{ "\"node\"", "7", "damaged snapshot: process.host is not a string" },
		{ "1.5", "\"1.5\"", "damaged snapshot: time is not a number" },
		{ "\"own\":true", "\"own\":1",
		  "damaged snapshot: sites[0].own is not true or false" },
		{ "\"tensor\"", "\"tensors\"",
		  "damaged snapshot: sites[0].kind has a value that this version does not know" },
		{ "\"pool\":0", "\"pool\":1", "damaged snapshot: sites[0].pool is out of range" },
		{ "\"site\":0", "\"site\":1",
		  "damaged snapshot: failures[0].shares[0].site is out of range" },
		{ "[{\"path\":\"/lib/libc10.so\"}]", "[7]",
		  "damaged snapshot: modules[0] is not an object" },
		{ "[4096,512,3,0]", "{}", "damaged snapshot: buffers is not an array" },
		{ "[4096,512,3,0]", "[4096,512,3]",
		  "damaged snapshot: buffers ends in the middle of a row" },
		{ "[0,null,1,0]", "[0,null,2,0]",
		  "damaged snapshot: stacks[1].frame is out of range" },
		{ "[0,null,1,0]", "[0,1,1,0]",
		  "damaged snapshot: stacks[0].caller is not an earlier stack" },
		{ "[0,null,1,0]", "[0,null,1,1]",
		  "damaged snapshot: stacks[1].caller is not an earlier stack" },
		{ "[0,1000000,", "[",
		  "damaged snapshot: sites[0].floors differs in length from window_ms" },
		{ "\"window_events\":8,", "", "damaged snapshot: window_events is missing" },
		{ "\"pools\":", "\"pools\"", "damaged snapshot: line 6: " },
		{ "3,0]}", "3,0]}{}", "damaged snapshot: line 15: " },
	};
	for (size_t i = 0; i < GMT_LENGTH(damages); i++)
		expect_refusal(replace(sample, damages[i][0], damages[i][1]), damages[i][2]);
}

Test(reader, refuses_more_windows_than_there_can_be)
{
	const char *text = sample;
	for (size_t windows = 8; windows <= GMT_MAX_WINDOWS; windows++)
		text = replace(text, "\"window_ms\":[", "\"window_ms\":[0,");
	expect_refusal(text, "damaged snapshot: window_ms has more than the limit of 64 entries");
}

Test(reader, calls_a_file_cut_wherever_it_was_cut)
{
	for (size_t length = 1; length < strlen(sample); length++)
		cr_assert(!parse_bytes(sample, length) && gmt_contains(error.text, "is cut short"),
			  "after %zu bytes: %s", length, error.text);
}

static bool is_index(uint32_t index, size_t count)
{
	return index == GMT_NONE || index < count;
}

static bool is_safe_to_follow(void)
{
	bool safe = true;
	GMT_EACH(site, snapshot.sites)
		safe &= site->device < snapshot.devices.count && site->kind <= GMT_KIND_IMPORTED &&
			is_index(site->pool, snapshot.pools.count) &&
			is_index(site->stack, snapshot.stacks.count) &&
			(!site->floors.count || site->floors.count == snapshot.window_ms.count);
	GMT_EACH(stack, snapshot.stacks)
		safe &= stack->frame < snapshot.frames.count &&
			is_index(stack->caller, (size_t)(stack - snapshot.stacks.items));
	GMT_EACH(frame, snapshot.frames)
		safe &= is_index(frame->module, snapshot.modules.count);
	GMT_EACH(buffer, snapshot.buffers)
		safe &= buffer->site < snapshot.sites.count;
	return safe;
}

static const char *spelt_out(const struct gmt_snapshot *any)
{
	gmt_snapshot_write(any, capture_start());
	return capture_end();
}

/* A tab in front keeps a text from the quick way. */
Test(reader, quick_way_agrees_with_the_general_one)
{
	const char *text = replace(sample, "\"main\"", "\"a\\\"\\\\\\u001b\xF4\x8F\xBB\xBF\"");
	uint64_t rounds = random_rounds(20000), scanned = 0;
	text = strdup(replace(text, "[0,1,2,", "[7,7,7,"));
	cr_assert(gmt_snapshot_scan(&arena, text, strlen(text), &snapshot));
	for (uint64_t seed = 1; seed <= rounds; seed++) {
		size_t length = strlen(text);
		random_seed(seed);
		const char *mutant = mutate(text, &length);
		char *tabbed = gmt_arena_alloc(&arena, length + 1, 1);
		tabbed[0] = '\t';
		memcpy(tabbed + 1, mutant, length);
		scanned += gmt_snapshot_scan(&arena, mutant, length, &snapshot);
		const char *quick = parse_bytes(mutant, length) ? spelt_out(&snapshot) : "";
		const char *general = parse_bytes(tabbed, length + 1) ? spelt_out(&snapshot) : "";
		cr_assert_str_eq(quick, general, "seed %lu", seed);
		gmt_arena_finish(&arena);
	}
	free((char *)text);
	cr_expect(scanned > rounds / 100, "%lu were scanned", scanned);
}

Test(reader, snapshots_share_what_is_equal_and_outlive_their_arena)
{
	const char *texts[] = { sample, sample, replace(sample, "\"line\":31", "\"line\":32") };
	struct gmt_snapshot shared[GMT_LENGTH(texts)];
	struct gmt_sharing sharing = { .arena = &arena };
	for (size_t i = 0; i < GMT_LENGTH(texts); i++) {
		struct gmt_arena scratch = { 0 };
		cr_assert(gmt_snapshot_parse(&scratch, "a.json", texts[i], strlen(texts[i]),
					     &shared[i], &error));
		gmt_sharing_take(&sharing, &shared[i]);
		cr_assert(gmt_snapshot_locate(&scratch, &shared[i]));
		gmt_sharing_take_frames(&sharing, &shared[i]);
		gmt_arena_finish(&scratch);
		cr_assert(parse(texts[i]) && gmt_snapshot_locate(&arena, &snapshot));
		cr_expect_str_eq(spelt_out(&shared[i]), spelt_out(&snapshot));
	}
	gmt_sharing_finish(&sharing);
	cr_expect_eq(shared[0].frames.items, shared[1].frames.items);
	cr_expect_neq(shared[0].frames.items, shared[2].frames.items);
	cr_expect_eq(shared[0].stacks.items, shared[2].stacks.items);
}

Test(reader, mutated_file_is_refused_by_name_or_can_be_judged)
{
	uint64_t rounds = random_rounds(10000), accepted = 0;
	for (uint64_t seed = 1; seed <= rounds; seed++) {
		struct gmt_verdict verdict = { 0 };
		size_t length = strlen(sample);
		random_seed(seed);
		const char *text = mutate(sample, &length);
		bool valid = parse_bytes(text, length);
		accepted += valid;
		cr_assert(valid ? is_safe_to_follow() && gmt_snapshot_locate(&arena, &snapshot) &&
					  gmt_findings_judge(&arena, &snapshot, &verdict)
				: gmt_starts_with(error.text, "a.json: "),
			  "seed %lu", seed);
		gmt_arena_finish(&arena);
	}
	cr_expect(accepted > rounds / 20 && accepted < rounds / 2, "%lu were accepted", accepted);
}
