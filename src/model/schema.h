/* The snapshot's layout on disk, as tables that the writer and the reader both follow. */
#pragma once

#include "model/run_record.h"
#include "model/snapshot.h"

enum gmt_field_type {
	GMT_FIELD_U64,
	GMT_FIELD_U32,
	GMT_FIELD_OPTIONAL, /* uint32_t; absent means GMT_NONE */
	GMT_FIELD_INDEX,    /* the same, and an index into the snapshot's list at `target` */
	GMT_FIELD_REAL,
	GMT_FIELD_BOOL,
	GMT_FIELD_TEXT,
	GMT_FIELD_NAME,	   /* uint32_t, stored as one of `names` */
	GMT_FIELD_NUMBERS, /* list of uint64_t */
	GMT_FIELD_RECORD,
	GMT_FIELD_RECORDS, /* list, stored as an array of objects */
	GMT_FIELD_ROWS,	   /* list of all-number records, stored as one flat array */
};

struct gmt_field {
	const char *key;
	size_t offset;
	enum gmt_field_type type;
	bool required;
	size_t target;
	const char *const *names;
	const struct gmt_record *record;
	size_t max_count;
};

struct gmt_record {
	size_t size;
	const struct gmt_field *fields; /* ends with a zeroed row */
};

/* Any GMT_LIST. */
struct gmt_any_list {
	char *items;
	size_t count;
} __attribute__((may_alias));

#define GMT_FORMAT_NAME "gpumemtrace-snapshot"

/* Both describe a struct gmt_snapshot. The header is the file's first line, so that a folder can
 * be sorted into runs without reading its files whole. */
extern const struct gmt_record gmt_schema_header, gmt_schema_body;

extern const struct gmt_record gmt_schema_run_record;
