#include "model/scan.h"

#include "base/json.h"
#include "base/utf8.h"
#include "model/schema.h"

enum { MAX_DIGITS = 19, MAX_WHOLE_SECONDS_DIGITS = 12, MAX_FIELDS = 96 };

#define NULL_NUMBER UINT64_MAX

/* Each function returns where its value ends, or NULL. The NUL at the end stops them all. */
struct scanner {
	struct gmt_arena *arena;
	const char *end;
	/* How long each of the snapshot's lists must be for the indexes into it, by its offset. */
	uint64_t needed[sizeof(struct gmt_snapshot) / sizeof(size_t)];
};

static const char *scan_object(struct scanner *scanner, const char *at,
			       const struct gmt_field *fields, char *base);

/* A loop is quicker than a call for words this short. */
static inline const char *skip(const char *at, const char *word)
{
	for (; *word; word++, at++)
		if (*at != *word)
			return NULL;
	return at;
}

static inline const char *skip_blanks(const char *at)
{
	while (*at <= ' ' && (*at == ' ' || *at == '\n'))
		at++;
	return at;
}

static inline const char *scan_number(const char *at, uint64_t *number)
{
	const char *start = at;
	uint64_t value = 0;
	for (unsigned digit; (digit = (unsigned)(*at - '0')) < 10; at++)
		value = value * 10 + digit;
	*number = at > start ? value : NULL_NUMBER;
	if (at == start)
		return skip(at, "null");
	bool fits = at - start <= MAX_DIGITS && value <= INT64_MAX;
	return fits && (*start != '0' || at == start + 1) ? at : NULL;
}

/* For a field of any type that is absent, and for a whole number. */
static inline bool store(struct scanner *scanner, const struct gmt_field *field, uint64_t number,
			 void *value)
{
	bool may_be_none = field->type == GMT_FIELD_OPTIONAL || field->type == GMT_FIELD_INDEX;
	if (number == NULL_NUMBER) {
		if (may_be_none)
			*(uint32_t *)value = GMT_NONE;
		return !field->required;
	}
	if (field->type == GMT_FIELD_U64) {
		*(uint64_t *)value = number;
		return true;
	}
	if (field->type == GMT_FIELD_INDEX) {
		uint64_t *needed = &scanner->needed[field->target / sizeof(size_t)];
		*needed = gmt_max(*needed, number + 1);
	}
	*(uint32_t *)value = (uint32_t)number;
	return may_be_none ? number < GMT_NONE
			   : field->type == GMT_FIELD_U32 && number <= UINT32_MAX;
}

static const char *scan_real(const char *at, double *value)
{
	uint64_t whole;
	const char *point = scan_number(at, &whole);
	if (!point || whole == NULL_NUMBER || *point != '.' ||
	    point - at > MAX_WHOLE_SECONDS_DIGITS)
		return NULL;
	size_t decimals = strspn(point + 1, "0123456789");
	char *end;
	*value = strtod(at, &end);
	return decimals && end == point + 1 + decimals ? end : NULL;
}

/* The writer escapes quotes, backslashes and control characters. */
static const char *scan_escape(const char *at, uint32_t *point)
{
	*point = (unsigned char)at[1];
	if (at[1] == '"' || at[1] == '\\')
		return at + 2;
	if (!skip(at, "\\u00") || strspn(at + 4, "0123456789abcdef") < 2)
		return NULL;
	*point = (uint32_t)strtoul((char[]){ at[4], at[5], '\0' }, NULL, 16);
	return *point ? at + 6 : NULL;
}

static const char *scan_unusual_text(struct scanner *scanner, const char *at, const char **value)
{
	const char *end = at;
	while (*end && *end != '"')
		end += 1 + (*end == '\\' && end[1]);
	char *text = *end ? gmt_arena_alloc(scanner->arena, (size_t)(end - at) + 1, 1) : NULL;
	if (!text)
		return NULL;
	for (char *to = text; at < end;) {
		uint32_t point = 0;
		size_t length = gmt_utf8_decode(at, &point);
		if (!length || point < ' ' ||
		    !(at = point == '\\' ? scan_escape(at, &point) : at + length))
			return NULL;
		to += gmt_utf8_encode(point, to);
	}
	gmt_json_restore_bytes(text);
	*value = text;
	return end + 1;
}

static const char *scan_text(struct scanner *scanner, const char *at, const char **value)
{
	const char *end = *at == '"' ? strchr(++at, '"') : NULL;
	if (!end)
		return NULL;
	bool is_unusual = false;
	for (const char *each = at; each < end; each++)
		is_unusual |= ((unsigned char)(*each - ' ') >= 0x60) | (*each == '\\');
	if (is_unusual)
		return scan_unusual_text(scanner, at, value);
	char *text = gmt_arena_alloc(scanner->arena, (size_t)(end - at) + 1, 1);
	*value = text ? memcpy(text, at, (size_t)(end - at)) : NULL;
	return text ? end + 1 : NULL;
}

static const char *scan_name(const char *at, const char *const *names, uint32_t *value)
{
	for (*value = 0; *at == '"' && names[*value]; ++*value) {
		const char *end = skip(at + 1, names[*value]);
		if (end && *end == '"')
			return end + 1;
	}
	return NULL;
}

/* `at` is just inside the bracket of a list that is not empty, as for the next two. */
static const char *scan_records(struct scanner *scanner, const char *at,
				const struct gmt_field *field, struct gmt_any_list *list)
{
	for (;; at++) {
		char *item = list->count < field->max_count
				     ? gmt_arena_append(scanner->arena, &list->items, &list->count,
							field->record->size)
				     : NULL;
		at = item ? scan_object(scanner, skip_blanks(at), field->record->fields, item)
			  : NULL;
		if (!at || *at != ',')
			return at && *at == ']' ? at + 1 : NULL;
	}
}

/* Whether the next `length` bytes are as the last. It reads up to a word past them. */
static inline bool repeats(const char *at, size_t length)
{
	uint64_t now;
	uint64_t before;
	if (length > sizeof(now) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		return memcmp(at, at - length, length) == 0;
	memcpy(&now, at, sizeof(now));
	memcpy(&before, at - length, sizeof(before));
	return (now ^ before) << 8 * (sizeof(now) - length) == 0;
}

/* The most entries of this width that there may be. A number and its comma take two bytes. */
static size_t room_for(const char *at, const char *end, size_t width, const struct gmt_field *field)
{
	return end && width ? gmt_min((size_t)(end - at + 1) / 2 / width, field->max_count) : 0;
}

static const char *scan_numbers(struct scanner *scanner, const char *at,
				const struct gmt_field *field, struct gmt_any_list *list)
{
	size_t room = room_for(at, strchr(at, ']'), 1, field);
	uint64_t *items = room ? gmt_arena_alloc(scanner->arena, room, sizeof(*items)) : NULL;
	size_t count = 0;
	size_t previous_length = 0;
	for (;; at++) {
		const char *start = at;
		if (!items || count == room)
			return NULL;
		/* A history mostly repeats itself. */
		if (count && (size_t)(scanner->end - at) >= sizeof(uint64_t) + previous_length &&
		    repeats(at, previous_length)) {
			items[count] = items[count - 1];
			at += previous_length - 1;
		} else if (!(at = scan_number(skip_blanks(at), &items[count])) ||
			   items[count] == NULL_NUMBER) {
			return NULL;
		}
		previous_length = (size_t)(at - start) + 1;
		count++;
		if (*at != ',')
			break;
	}
	list->count = count;
	list->items = (char *)items;
	return *at == ']' ? at + 1 : NULL;
}

static const char *scan_rows(struct scanner *scanner, const char *at, const struct gmt_field *field,
			     struct gmt_any_list *list)
{
	const struct gmt_record *record = field->record;
	const char *end = strchr(at, ']');
	size_t width = 0;
	while (record->fields[width].key)
		width++;
	size_t room = room_for(at, end, width, field);
	char *row = room ? gmt_arena_alloc(scanner->arena, room, record->size) : NULL;
	list->items = row;
	for (size_t count = 1; row && count <= room; count++, row += record->size) {
		for (const struct gmt_field *column = record->fields; column->key; column++) {
			uint64_t number;
			at = scan_number(skip_blanks(at), &number);
			if (!at || !store(scanner, column, number, row + column->offset))
				return NULL;
			if (at == end && !column[1].key) {
				list->count = count;
				return end + 1;
			}
			if (*at++ != ',')
				return NULL;
		}
	}
	return NULL;
}

static const char *scan_value(struct scanner *scanner, const char *at,
			      const struct gmt_field *field, void *value)
{
	uint64_t number;
	switch (field->type) {
	case GMT_FIELD_U64:
	case GMT_FIELD_U32:
	case GMT_FIELD_OPTIONAL:
	case GMT_FIELD_INDEX:
		at = scan_number(at, &number);
		return at && store(scanner, field, number, value) ? at : NULL;
	case GMT_FIELD_REAL:
		return scan_real(at, value);
	case GMT_FIELD_BOOL:
		*(bool *)value = *at == 't';
		return skip(at, *at == 't' ? "true" : "false");
	case GMT_FIELD_TEXT:
		return scan_text(scanner, at, value);
	case GMT_FIELD_NAME:
		return scan_name(at, field->names, value);
	case GMT_FIELD_RECORD:
		return scan_object(scanner, at, field->record->fields, value);
	case GMT_FIELD_NUMBERS:
	case GMT_FIELD_RECORDS:
	case GMT_FIELD_ROWS:
		break;
	}
	if (*at != '[' || at[1] == ']')
		return skip(at, "[]");
	if (field->type == GMT_FIELD_RECORDS)
		return scan_records(scanner, at + 1, field, value);
	return field->type == GMT_FIELD_ROWS ? scan_rows(scanner, at + 1, field, value)
					     : scan_numbers(scanner, at + 1, field, value);
}

/* The search starts at `*index`, since members mostly come in the order of the schema. */
static const char *scan_key(const char *at, const struct gmt_field *fields, size_t *index)
{
	for (size_t rounds = 0; *at == '"' && rounds < 2; rounds++, *index = 0) {
		for (; fields[*index].key; ++*index) {
			const char *end = skip(at + 1, fields[*index].key);
			if (end && end[0] == '"' && end[1] == ':')
				return skip_blanks(end + 2);
		}
	}
	return NULL;
}

static const char *scan_object(struct scanner *scanner, const char *at,
			       const struct gmt_field *fields, char *base)
{
	bool is_seen[MAX_FIELDS] = { 0 };
	if (*at != '{')
		return NULL;
	at += at[1] == '}';
	for (size_t index = 0; *at != '}'; index++) {
		at = scan_key(skip_blanks(at + 1), fields, &index);
		if (!at || index >= MAX_FIELDS || is_seen[index])
			return NULL;
		is_seen[index] = true;
		at = scan_value(scanner, at, &fields[index], base + fields[index].offset);
		if (!at || (*at != ',' && *at != '}'))
			return NULL;
	}
	for (size_t i = 0; fields[i].key; i++)
		if (i >= MAX_FIELDS || (!is_seen[i] && !store(scanner, &fields[i], NULL_NUMBER,
							      base + fields[i].offset)))
			return NULL;
	return at + 1;
}

/* The file's one object has the members of the header and of the body. */
struct root {
	struct gmt_snapshot snapshot;
	uint32_t format;
	uint32_t version;
};

static const char *scan_root(struct scanner *scanner, const char *at, struct root *root)
{
	static const char *const formats[] = { GMT_FORMAT_NAME, NULL };
	const struct gmt_record *const parts[] = { &gmt_schema_header, &gmt_schema_body };
	struct gmt_field fields[MAX_FIELDS + 1] = {
		{ "format", offsetof(struct root, format), GMT_FIELD_NAME, .required = true,
		  .names = formats },
		{ "version", offsetof(struct root, version), GMT_FIELD_U32, .required = true },
	};
	size_t count = 2;
	for (size_t i = 0; i < GMT_LENGTH(parts); i++) {
		for (const struct gmt_field *field = parts[i]->fields; field->key; field++) {
			if (count == MAX_FIELDS)
				return NULL;
			fields[count++] = *field;
		}
	}
	return scan_object(scanner, at, fields, (char *)root);
}

bool gmt_snapshot_scan(struct gmt_arena *arena, const char *text, size_t length,
		       struct gmt_snapshot *snapshot)
{
	struct scanner scanner = { .arena = arena, .end = text + length };
	struct root root = { 0 };
	const char *end = scan_root(&scanner, text, &root);
	if (!end || skip_blanks(end) != text + length || root.version != GMT_SNAPSHOT_VERSION)
		return false;
	*snapshot = root.snapshot;
	for (size_t i = 0; i < GMT_LENGTH(scanner.needed); i++) {
		const char *list = (const char *)snapshot + i * sizeof(size_t);
		if (scanner.needed[i] &&
		    scanner.needed[i] > ((const struct gmt_any_list *)list)->count)
			return false;
	}
	return true;
}
