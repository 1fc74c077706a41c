#include "model/reader.h"

#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "model/document.h"
#include "model/scan.h"
#include "model/schema.h"

enum { MAX_HEADER_BYTES = 16 << 10 };

/* Every real number is a time. In microseconds it must still fit 63 bits. */
#define MAX_SECONDS 9e12

struct snapshot_reader {
	struct gmt_arena *arena;
	struct gmt_snapshot *snapshot;
	const json_t *root;
	struct gmt_error cause;
};

static bool read_object(struct snapshot_reader *reader, const struct gmt_record *record,
			const json_t *json, char *base);
static bool read_field(struct snapshot_reader *reader, const struct gmt_field *field,
		       const json_t *json, void *value);

static size_t field_count(const struct gmt_record *record)
{
	size_t count = 0;
	while (record->fields[count].key)
		count++;
	return count;
}

static size_t list_length(const struct gmt_field *field, const json_t *json)
{
	size_t width = field->type == GMT_FIELD_ROWS ? field_count(field->record) : 1;
	return width ? json_array_size(json) / width : 0;
}

static struct gmt_any_list *list_at(struct gmt_snapshot *snapshot, size_t offset)
{
	return (struct gmt_any_list *)((char *)snapshot + offset);
}

static bool read_number(struct snapshot_reader *reader, const json_t *json, uint64_t limit,
			uint64_t *number)
{
	if (!json_is_integer(json) || json_integer_value(json) < 0)
		return gmt_fail(&reader->cause, " is not a whole number from 0 up");
	*number = (uint64_t)json_integer_value(json);
	return *number < limit || gmt_fail(&reader->cause, " is out of range");
}

static bool read_small(struct snapshot_reader *reader, const struct gmt_field *field,
		       const json_t *json, uint32_t *value)
{
	uint64_t limit = field->type == GMT_FIELD_U32 ? UINT64_C(1) << 32 : GMT_NONE;
	if (field->type == GMT_FIELD_INDEX)
		limit = list_at(reader->snapshot, field->target)->count;
	uint64_t number = 0;
	bool valid = read_number(reader, json, limit, &number);
	*value = (uint32_t)number;
	return valid;
}

static bool read_text(struct snapshot_reader *reader, const json_t *json, const char **value)
{
	if (!json_is_string(json))
		return gmt_fail(&reader->cause, " is not a string");
	char *copy = gmt_arena_alloc(reader->arena, json_string_length(json) + 1, 1);
	if (!copy)
		return gmt_fail(&reader->cause, " does not fit in memory");
	memcpy(copy, json_string_value(json), json_string_length(json));
	gmt_json_restore_bytes(copy);
	*value = copy;
	return true;
}

static bool read_name(struct snapshot_reader *reader, const char *const *names, const json_t *json,
		      uint32_t *value)
{
	for (*value = 0; names[*value]; ++*value)
		if (gmt_same_text(names[*value], json_string_value(json)))
			return true;
	return gmt_fail(&reader->cause, " has a value that this version does not know");
}

/* Puts one step of the path to the faulty value in front of the message. */
static bool within(struct snapshot_reader *reader, const char *key, size_t index)
{
	struct gmt_error inner = reader->cause;
	if (key)
		return gmt_fail(&reader->cause, ".%s%s", key, inner.text);
	return gmt_fail(&reader->cause, "[%zu]%s", index, inner.text);
}

static bool read_item(struct snapshot_reader *reader, const struct gmt_field *list,
		      const json_t *array, size_t index, char *item)
{
	if (!list->record)
		return read_number(reader, json_array_get(array, index), UINT64_MAX,
				   (uint64_t *)item);
	if (list->type == GMT_FIELD_RECORDS)
		return read_object(reader, list->record, json_array_get(array, index), item);

	size_t at = index * field_count(list->record);
	for (const struct gmt_field *field = list->record->fields; field->key; field++)
		if (!read_field(reader, field, json_array_get(array, at++), item + field->offset))
			return within(reader, field->key, 0);
	return true;
}

static bool read_list(struct snapshot_reader *reader, const struct gmt_field *field,
		      const json_t *json, struct gmt_any_list *list)
{
	if (!json_is_array(json))
		return gmt_fail(&reader->cause, " is not an array");
	size_t count = list_length(field, json);
	if (field->type == GMT_FIELD_ROWS &&
	    count * field_count(field->record) != json_array_size(json))
		return gmt_fail(&reader->cause, " ends in the middle of a row");
	if (count > field->max_count)
		return gmt_fail(&reader->cause, " has more than the limit of %zu entries",
				field->max_count);

	size_t size = field->record ? field->record->size : sizeof(uint64_t);
	list->items = gmt_arena_alloc(reader->arena, count, size);
	list->count = count;
	if (!list->items)
		return gmt_fail(&reader->cause, " does not fit in memory");
	for (size_t i = 0; i < count; i++)
		if (!read_item(reader, field, json, i, list->items + i * size))
			return within(reader, NULL, i);
	return true;
}

static bool read_field(struct snapshot_reader *reader, const struct gmt_field *field,
		       const json_t *json, void *value)
{
	if (!json || json_is_null(json)) {
		if (field->type == GMT_FIELD_OPTIONAL || field->type == GMT_FIELD_INDEX)
			*(uint32_t *)value = GMT_NONE;
		return !field->required || gmt_fail(&reader->cause, " is missing");
	}
	switch (field->type) {
	case GMT_FIELD_U64:
		return read_number(reader, json, UINT64_MAX, value);
	case GMT_FIELD_U32:
	case GMT_FIELD_OPTIONAL:
	case GMT_FIELD_INDEX:
		return read_small(reader, field, json, value);
	case GMT_FIELD_REAL:
		*(double *)value = json_number_value(json);
		if (!json_is_number(json))
			return gmt_fail(&reader->cause, " is not a number");
		return (*(double *)value >= 0 && *(double *)value < MAX_SECONDS) ||
		       gmt_fail(&reader->cause, " is out of range");
	case GMT_FIELD_BOOL:
		*(bool *)value = json_is_true(json);
		return json_is_boolean(json) || gmt_fail(&reader->cause, " is not true or false");
	case GMT_FIELD_TEXT:
		return read_text(reader, json, value);
	case GMT_FIELD_NAME:
		return read_name(reader, field->names, json, value);
	case GMT_FIELD_RECORD:
		return read_object(reader, field->record, json, value);
	default:
		return read_list(reader, field, json, value);
	}
}

static bool read_object(struct snapshot_reader *reader, const struct gmt_record *record,
			const json_t *json, char *base)
{
	if (!json_is_object(json))
		return gmt_fail(&reader->cause, " is not an object");
	for (const struct gmt_field *field = record->fields; field->key; field++)
		if (!read_field(reader, field, json_object_get(json, field->key),
				base + field->offset))
			return within(reader, field->key, 0);
	return true;
}

static bool check_stacks(struct snapshot_reader *reader)
{
	for (size_t i = 0; i < reader->snapshot->stacks.count; i++) {
		uint32_t caller = reader->snapshot->stacks.items[i].caller;
		if (caller != GMT_NONE && caller >= i)
			return gmt_fail(&reader->cause,
					".stacks[%zu].caller is not an earlier stack", i);
	}
	return true;
}

static bool check_history(struct snapshot_reader *reader)
{
	const struct gmt_snapshot *snapshot = reader->snapshot;
	GMT_EACH(site, snapshot->sites) {
		if (site->floors.count && site->floors.count != snapshot->window_ms.count)
			return gmt_fail(&reader->cause,
					".sites[%td].floors differs in length from window_ms",
					site - snapshot->sites.items);
	}
	GMT_EACH(device, snapshot->devices) {
		size_t count = device->total_highs.count;
		if ((count && count != snapshot->window_ms.count) ||
		    device->live_highs.count != count || device->context_highs.count != count)
			return gmt_fail(
				&reader->cause,
				".devices[%td] has highs that differ in length from window_ms",
				device - snapshot->devices.items);
	}
	return !snapshot->window_ms.count || snapshot->window_events ||
	       gmt_fail(&reader->cause, ".window_events is missing");
}

static bool read_body(struct snapshot_reader *reader)
{
	/* Lengths first, so that an index can be checked before its list has been read. */
	for (const struct gmt_field *field = gmt_schema_body.fields; field->key; field++)
		if (field->record)
			list_at(reader->snapshot, field->offset)->count =
				list_length(field, json_object_get(reader->root, field->key));
	return read_object(reader, &gmt_schema_body, reader->root, (char *)reader->snapshot) &&
	       check_stacks(reader) && check_history(reader);
}

static bool read_root(struct snapshot_reader *reader, const char *path, bool whole,
		      struct gmt_error *error)
{
	const json_t *version = json_object_get(reader->root, "version");
	if (!gmt_same_text(json_string_value(json_object_get(reader->root, "format")),
			   GMT_FORMAT_NAME))
		return gmt_fail(error, "%s: not a gpumemtrace snapshot%s", path,
				json_object_get(reader->root, "processes")
					? " (it looks like a JSON report, which is made from one)"
					: "");
	if (json_integer_value(version) < 1)
		return gmt_fail(error, "%s: damaged snapshot: it has no format version", path);
	if (json_integer_value(version) > GMT_SNAPSHOT_VERSION)
		return gmt_fail(error,
				"%s: snapshot format version %lld is newer than this "
				"gpumemtrace, which reads up to %d",
				path, json_integer_value(version), GMT_SNAPSHOT_VERSION);

	*reader->snapshot = (struct gmt_snapshot){ .path = gmt_arena_copy(reader->arena, path) };
	if (read_object(reader, &gmt_schema_header, reader->root, (char *)reader->snapshot) &&
	    (!whole || read_body(reader)))
		return true;
	return gmt_fail(error, "%s: damaged snapshot: %s", path, reader->cause.text + 1);
}

static bool read_any_spelling(struct gmt_arena *arena, const char *path, const char *text,
			      size_t length, bool whole, struct gmt_snapshot *snapshot,
			      struct gmt_error *error)
{
	struct gmt_arena scratch = { 0 };
	struct snapshot_reader reader = {
		.arena = arena,
		.snapshot = snapshot,
		.root = gmt_document_parse(&scratch, path, text, length, error),
	};
	bool valid = reader.root && read_root(&reader, path, whole, error);
	gmt_arena_finish(&scratch);
	return valid;
}

/* `text` has a NUL after its `length` bytes. */
static bool read_whole(struct gmt_arena *arena, const char *path, const char *text, size_t length,
		       struct gmt_snapshot *snapshot, struct gmt_error *error)
{
	struct snapshot_reader reader = { .snapshot = snapshot };
	if (!gmt_snapshot_scan(arena, text, length, snapshot) || !check_stacks(&reader) ||
	    !check_history(&reader))
		return read_any_spelling(arena, path, text, length, true, snapshot, error);
	snapshot->path = gmt_arena_copy(arena, path);
	return true;
}

bool gmt_snapshot_parse(struct gmt_arena *arena, const char *path, const char *text, size_t length,
			struct gmt_snapshot *snapshot, struct gmt_error *error)
{
	struct gmt_arena scratch = { 0 };
	char *copy = gmt_arena_alloc(&scratch, length + 1, 1);
	bool valid =
		copy ? read_whole(arena, path, memcpy(copy, text, length), length, snapshot, error)
		     : gmt_fail(error, "%s: does not fit in memory", path);
	gmt_arena_finish(&scratch);
	return valid;
}

bool gmt_snapshot_load(struct gmt_arena *arena, const char *path, struct gmt_snapshot *snapshot,
		       struct gmt_error *error)
{
	size_t length = 0;
	const char *text = gmt_document_read(arena, path, &length, error);
	return text && read_whole(arena, path, text, length, snapshot, error);
}

bool gmt_run_record_load(struct gmt_arena *arena, const char *path, struct gmt_run_record *record,
			 struct gmt_error *error)
{
	struct gmt_arena scratch = { 0 };
	struct snapshot_reader reader = { .arena = arena };
	size_t length = 0;
	const char *text = gmt_document_read(&scratch, path, &length, error);
	const json_t *root = text ? gmt_document_parse(&scratch, path, text, length, error) : NULL;
	*record = (struct gmt_run_record){ 0 };
	bool valid = root && (read_object(&reader, &gmt_schema_run_record, root, (char *)record) ||
			      gmt_fail(error, "%s: damaged record of a run: %s", path,
				       reader.cause.text + 1));
	gmt_arena_finish(&scratch);
	return valid;
}

static bool read_first_line(struct gmt_arena *arena, const char *path, const char *text,
			    struct gmt_snapshot *snapshot, struct gmt_error *error)
{
	char line[MAX_HEADER_BYTES];
	const char *end = memmem(text, strnlen(text, sizeof(line)), ",\n", 2);
	size_t length = end ? (size_t)(end - text) : 0;
	memcpy(line, text, length);
	line[length] = '}';
	return end && read_any_spelling(arena, path, line, length + 1, false, snapshot, error);
}

bool gmt_snapshot_peek(struct gmt_arena *arena, const char *path, struct gmt_snapshot *snapshot,
		       struct gmt_error *error)
{
	char start[MAX_HEADER_BYTES];
	gmt_file_read_start(path, start, sizeof(start));
	if (read_first_line(arena, path, start, snapshot, error))
		return true;

	struct gmt_arena scratch = { 0 };
	size_t length = 0;
	const char *text = gmt_document_read(&scratch, path, &length, error);
	bool valid = text && (read_first_line(arena, path, text, snapshot, error) ||
			      read_any_spelling(arena, path, text, length, false, snapshot, error));
	gmt_arena_finish(&scratch);
	return valid;
}
