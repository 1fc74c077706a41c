/* Whatever the writer is given, the reader gives back. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/reader.h"
#include "model/scan.h"
#include "model/schema.h"
#include "model/writer.h"
#include "support/random.h"
#include "support/text.h"

/* Every list that is indexed has this many entries, so any smaller index is valid. */
enum { ENTRIES = 3 };

static void fill_record(const struct gmt_record *record, char *base);

static void fill_list(const struct gmt_field *field, struct gmt_any_list *list)
{
	size_t size = field->record ? field->record->size : sizeof(uint64_t);
	*list = (struct gmt_any_list){ gmt_arena_alloc(&arena, ENTRIES, size), ENTRIES };
	for (size_t i = 0; i < ENTRIES; i++) {
		if (field->record)
			fill_record(field->record, list->items + i * size);
		else
			((uint64_t *)list->items)[i] = random_word() >> 1;
	}
}

static void fill_field(const struct gmt_field *field, void *value)
{
	bool omitted = !field->required && random_one_in(4);
	size_t names = 0;
	switch (field->type) {
	case GMT_FIELD_U64:
		*(uint64_t *)value = omitted ? 0 : random_word() >> random_between(1, 63);
		break;
	case GMT_FIELD_U32:
		*(uint32_t *)value = omitted ? 0 : random_scale(1, UINT32_MAX - 1);
		break;
	case GMT_FIELD_OPTIONAL:
	case GMT_FIELD_INDEX:
		*(uint32_t *)value = omitted ? GMT_NONE : random_between(0, ENTRIES - 1);
		break;
	case GMT_FIELD_REAL:
		*(double *)value = (double)random_between(0, UINT64_C(1) << 37) / 64;
		break;
	case GMT_FIELD_BOOL:
		*(bool *)value = random_one_in(2);
		break;
	case GMT_FIELD_TEXT:
		*(const char **)value = omitted ? NULL : random_text(20);
		break;
	case GMT_FIELD_NAME:
		while (field->names[names + 1])
			names++;
		*(uint32_t *)value = random_between(0, names);
		break;
	case GMT_FIELD_RECORD:
		fill_record(field->record, value);
		break;
	default:
		fill_list(field, value);
	}
}

static void fill_record(const struct gmt_record *record, char *base)
{
	for (const struct gmt_field *field = record->fields; field->key; field++)
		fill_field(field, base + field->offset);
}

static struct gmt_snapshot random_snapshot(uint64_t seed)
{
	struct gmt_snapshot snapshot = { 0 };
	random_seed(seed);
	fill_record(&gmt_schema_header, (char *)&snapshot);
	fill_record(&gmt_schema_body, (char *)&snapshot);
	snapshot.window_events |= 1;
	for (uint32_t i = 0; i < snapshot.stacks.count; i++)
		if (snapshot.stacks.items[i].caller >= i)
			snapshot.stacks.items[i].caller = GMT_NONE;
	return snapshot;
}

static const char *difference(const struct gmt_record *record, const void *first,
			      const void *second);

static bool same_list(const struct gmt_record *record, const struct gmt_any_list *a,
		      const struct gmt_any_list *b)
{
	if (a->count != b->count)
		return false;
	if (!record)
		return memcmp(a->items, b->items, a->count * sizeof(uint64_t)) == 0;
	for (size_t at = 0; at < a->count * record->size; at += record->size)
		if (difference(record, a->items + at, b->items + at))
			return false;
	return true;
}

static bool same_field(const struct gmt_field *field, const void *a, const void *b)
{
	switch (field->type) {
	case GMT_FIELD_U64:
	case GMT_FIELD_REAL:
		return memcmp(a, b, sizeof(uint64_t)) == 0;
	case GMT_FIELD_BOOL:
		return *(const bool *)a == *(const bool *)b;
	case GMT_FIELD_TEXT:
		return gmt_same_text(*(const char *const *)a, *(const char *const *)b);
	case GMT_FIELD_RECORD:
		return !difference(field->record, a, b);
	case GMT_FIELD_NUMBERS:
	case GMT_FIELD_RECORDS:
	case GMT_FIELD_ROWS:
		return same_list(field->record, a, b);
	default:
		return *(const uint32_t *)a == *(const uint32_t *)b;
	}
}

/* The key of the first field that differs, or NULL. */
static const char *difference(const struct gmt_record *record, const void *first,
			      const void *second)
{
	for (const struct gmt_field *field = record->fields; field->key; field++)
		if (!same_field(field, (const char *)first + field->offset,
				(const char *)second + field->offset))
			return field->key;
	return NULL;
}

static struct gmt_snapshot round_trip(const struct gmt_snapshot *snapshot)
{
	struct gmt_snapshot copy;
	struct gmt_error error = { "" };
	gmt_snapshot_write(snapshot, capture_start());
	const char *text = capture_end();
	cr_assert(gmt_snapshot_scan(&arena, text, strlen(text), &copy),
		  "the reader's quick way does not take what the writer writes");
	cr_assert(gmt_snapshot_parse(&arena, "copy", text, strlen(text), &copy, &error), "%s",
		  error.text);
	return copy;
}

Test(snapshot, every_field_survives_a_round_trip)
{
	for (uint64_t seed = 1; seed <= random_rounds(300); seed++) {
		struct gmt_snapshot snapshot = random_snapshot(seed);
		struct gmt_snapshot copy = round_trip(&snapshot);
		const char *key = difference(&gmt_schema_header, &snapshot, &copy);
		key = key ? key : difference(&gmt_schema_body, &snapshot, &copy);
		cr_assert_null(key, "seed %lu: %s", seed, key);
		gmt_arena_finish(&arena);
	}
}

Test(snapshot, values_past_the_formats_limits_leave_the_file_readable)
{
	struct gmt_snapshot snapshot = random_snapshot(1);
	snapshot.bad_frees.items[0].address = UINT64_MAX;
	snapshot.sites.items[0].floors.items[0] = UINT64_MAX;
	snapshot.frames.items[0].line = UINT32_MAX;
	struct gmt_snapshot copy = round_trip(&snapshot);
	cr_expect_eq(copy.bad_frees.items[0].address, INT64_MAX);
	cr_expect_eq(copy.sites.items[0].floors.items[0], INT64_MAX);
	cr_expect_eq(copy.frames.items[0].line, UINT32_MAX);
}

static char folder[] = "/tmp/gpumemtrace-unit-XXXXXX";
static const char *path;

static void make_folder(void)
{
	cr_assert_not_null(mkdtemp(folder));
	path = gmt_arena_printf(&arena, "%s/1" GMT_SNAPSHOT_SUFFIX, folder);
}

static void remove_folder(void)
{
	unlink(path);
	rmdir(folder);
}

TestSuite(snapshot_file, .init = make_folder, .fini = remove_folder);

Test(snapshot_file, is_private_and_replaces_the_previous_one)
{
	struct gmt_snapshot first = random_snapshot(1), second = random_snapshot(2), loaded;
	struct gmt_error error;
	struct stat status;
	cr_assert_eq(gmt_snapshot_save(&first, path), 0);
	cr_assert_eq(gmt_snapshot_save(&second, path), 0);
	cr_assert(gmt_snapshot_load(&arena, path, &loaded, &error));
	cr_expect_null(difference(&gmt_schema_body, &second, &loaded));
	cr_expect_str_eq(loaded.path, path);
	cr_assert_eq(stat(path, &status), 0);
	cr_expect_eq(status.st_mode & 077, 0);
	cr_expect_neq(access(gmt_arena_printf(&arena, "%s.tmp", path), F_OK), 0);
}

Test(snapshot_file, header_can_be_read_without_the_body)
{
	struct gmt_snapshot snapshot = random_snapshot(1), header;
	struct gmt_error error;
	struct stat status;
	cr_assert_eq(gmt_snapshot_save(&snapshot, path), 0);
	cr_assert(stat(path, &status) == 0 && truncate(path, status.st_size - 100) == 0);
	cr_assert(gmt_snapshot_peek(&arena, path, &header, &error));
	cr_expect_null(difference(&gmt_schema_header, &snapshot, &header));
	cr_expect_not(gmt_snapshot_load(&arena, path, &header, &error));
}

Test(snapshot_file, header_may_hold_a_very_long_command)
{
	struct gmt_snapshot snapshot = random_snapshot(1), header;
	struct gmt_error error;
	snapshot.process.command = gmt_arena_printf(&arena, "%100000s", "x");
	cr_assert_eq(gmt_snapshot_save(&snapshot, path), 0);
	cr_assert(gmt_snapshot_peek(&arena, path, &header, &error));
	cr_expect_null(difference(&gmt_schema_header, &snapshot, &header));
}

Test(snapshot_file, errors_give_the_systems_reason)
{
	struct gmt_snapshot snapshot = random_snapshot(1);
	struct gmt_error error;
	cr_expect_eq(gmt_snapshot_save(&snapshot, gmt_arena_printf(&arena, "%s/a/b", folder)),
		     ENOENT);
	cr_assert_not(gmt_snapshot_load(&arena, path, &snapshot, &error));
	cr_expect_str_eq(error.text, gmt_arena_printf(&arena, "%s: %s", path, strerror(ENOENT)));
	cr_assert_not(gmt_snapshot_peek(&arena, folder, &snapshot, &error));
	cr_expect_str_eq(error.text, gmt_arena_printf(&arena, "%s: %s", folder, strerror(EISDIR)));
}
