#include "model/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "model/schema.h"

static void write_members(struct gmt_json *json, const struct gmt_record *record, const char *base,
			  bool as_row);

static bool is_default(const struct gmt_field *field, const void *value)
{
	switch (field->type) {
	case GMT_FIELD_U64:
		return *(const uint64_t *)value == 0;
	case GMT_FIELD_U32:
		return *(const uint32_t *)value == 0;
	case GMT_FIELD_OPTIONAL:
	case GMT_FIELD_INDEX:
		return *(const uint32_t *)value == GMT_NONE;
	case GMT_FIELD_BOOL:
		return !*(const bool *)value;
	case GMT_FIELD_TEXT:
		return !*(const char *const *)value;
	case GMT_FIELD_NUMBERS:
	case GMT_FIELD_RECORDS:
	case GMT_FIELD_ROWS:
		return ((const struct gmt_any_list *)value)->count == 0;
	default:
		return false;
	}
}

static void write_object(struct gmt_json *json, const char *key, const struct gmt_record *record,
			 const char *base)
{
	gmt_json_open(json, key, '{');
	write_members(json, record, base, false);
	gmt_json_close(json, '}');
}

/* Many parsers, ours included, stop at 63 bits. Only a wild pointer or size goes further. */
static void write_wide(struct gmt_json *json, const char *key, uint64_t number)
{
	gmt_json_number(json, key, gmt_min(number, INT64_MAX));
}

static void write_list(struct gmt_json *json, const struct gmt_field *field,
		       const struct gmt_any_list *list)
{
	if (field->type != GMT_FIELD_NUMBERS)
		gmt_json_break(json);
	gmt_json_open(json, field->key, '[');
	for (size_t i = 0; i < list->count; i++) {
		if (field->type == GMT_FIELD_NUMBERS) {
			write_wide(json, NULL, ((const uint64_t *)list->items)[i]);
		} else if (field->type == GMT_FIELD_ROWS) {
			write_members(json, field->record, list->items + i * field->record->size,
				      true);
		} else {
			gmt_json_break(json);
			write_object(json, NULL, field->record,
				     list->items + i * field->record->size);
		}
	}
	gmt_json_close(json, ']');
}

static void write_field(struct gmt_json *json, const char *key, const struct gmt_field *field,
			const void *value)
{
	switch (field->type) {
	case GMT_FIELD_U64:
		write_wide(json, key, *(const uint64_t *)value);
		break;
	case GMT_FIELD_U32:
		gmt_json_number(json, key, *(const uint32_t *)value);
		break;
	case GMT_FIELD_OPTIONAL:
	case GMT_FIELD_INDEX:
		gmt_json_optional(json, key, *(const uint32_t *)value);
		break;
	case GMT_FIELD_REAL:
		gmt_json_real(json, key, *(const double *)value);
		break;
	case GMT_FIELD_BOOL:
		gmt_json_bool(json, key, *(const bool *)value);
		break;
	case GMT_FIELD_TEXT:
		gmt_json_text(json, key, *(const char *const *)value);
		break;
	case GMT_FIELD_NAME:
		gmt_json_text(json, key, field->names[*(const uint32_t *)value]);
		break;
	case GMT_FIELD_RECORD:
		write_object(json, key, field->record, value);
		break;
	case GMT_FIELD_NUMBERS:
	case GMT_FIELD_RECORDS:
	case GMT_FIELD_ROWS:
		write_list(json, field, value);
		break;
	}
}

static void write_members(struct gmt_json *json, const struct gmt_record *record, const char *base,
			  bool as_row)
{
	for (const struct gmt_field *field = record->fields; field->key; field++)
		if (as_row || field->required || !is_default(field, base + field->offset))
			write_field(json, as_row ? NULL : field->key, field, base + field->offset);
}

void gmt_snapshot_write(const struct gmt_snapshot *snapshot, struct gmt_out *out)
{
	struct gmt_json json = { .out = out };
	gmt_json_open(&json, NULL, '{');
	gmt_json_text(&json, "format", GMT_FORMAT_NAME);
	gmt_json_number(&json, "version", GMT_SNAPSHOT_VERSION);
	write_members(&json, &gmt_schema_header, (const char *)snapshot, false);
	gmt_json_break(&json);
	write_members(&json, &gmt_schema_body, (const char *)snapshot, false);
	gmt_json_close(&json, '}');
	gmt_out_raw(out, "\n");
}

int gmt_write_whole(const char *path, mode_t mode, gmt_content_writer *write_content,
		    const void *data)
{
	char temporary[PATH_MAX];
	if ((size_t)snprintf(temporary, sizeof(temporary), "%s.tmp", path) >= sizeof(temporary))
		return ENAMETOOLONG;

	/* O_EXCL refuses to follow a link that someone has put under our name. */
	unlink(temporary);
	int fd = gmt_file_open(temporary, O_WRONLY | O_CREAT | O_EXCL, mode);
	if (fd < 0)
		return errno;

	struct gmt_out out;
	gmt_out_init(&out, fd);
	write_content(&out, data);
	int error = gmt_out_flush(&out);
	if (gmt_file_close(fd) != 0 && !error)
		error = errno;
	if (!error && rename(temporary, path) != 0)
		error = errno;
	if (error)
		unlink(temporary);
	return error;
}

static void write_snapshot(struct gmt_out *out, const void *snapshot)
{
	gmt_snapshot_write(snapshot, out);
}

int gmt_snapshot_save(const struct gmt_snapshot *snapshot, const char *path)
{
	return gmt_write_whole(path, 0600, write_snapshot, snapshot);
}

static void write_run_record(struct gmt_out *out, const void *record)
{
	write_object(&(struct gmt_json){ .out = out }, NULL, &gmt_schema_run_record, record);
	gmt_out_raw(out, "\n");
}

int gmt_run_record_save(const struct gmt_run_record *record, const char *path)
{
	return gmt_write_whole(path, 0600, write_run_record, record);
}

bool gmt_snapshot_name(char *path, size_t room, const char *folder,
		       const struct gmt_snapshot *snapshot, enum gmt_trigger trigger)
{
	const struct gmt_process *process = &snapshot->process;
	char host[64];
	char number[16] = "";
	snprintf(host, sizeof(host), "%s", process->host);
	for (char *slash; (slash = strchr(host, '/'));)
		*slash = '_';
	/* Each checkpoint replaces the one before. */
	if (trigger != GMT_TRIGGER_CHECKPOINT)
		snprintf(number, sizeof(number), "%" PRIu32 "-", snapshot->sequence);
	return (size_t)snprintf(path, room,
				"%s/%s-%" PRIu32 "-%" PRIx64 "-%s%s" GMT_SNAPSHOT_SUFFIX, folder,
				host, process->pid, (uint64_t)(process->start_time * 1e6), number,
				gmt_trigger_names[trigger]) < room;
}
