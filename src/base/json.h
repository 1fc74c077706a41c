/* A streaming JSON writer, independent of the locale. It is our own because the traced process
 * may load no JSON library. `key` is NULL inside arrays and at the top. */
#pragma once

#include "base/out.h"

/* Paths and arguments are any bytes, and JSON is Unicode. A byte that is not valid UTF-8 is
 * written as this private-use code point plus the byte, so it can be restored. */
enum { GMT_JSON_RAW_BYTE = 0x10FE00 };

struct gmt_json {
	struct gmt_out *out;
	bool follows_value;
	bool breaks_line;
};

/* `bracket` is one of { [ and } ]. */
void gmt_json_open(struct gmt_json *json, const char *key, char bracket);
void gmt_json_close(struct gmt_json *json, char bracket);

/* Puts the next member on a new line. */
void gmt_json_break(struct gmt_json *json);

/* NULL is written as null. */
void gmt_json_text(struct gmt_json *json, const char *key, const char *text);
void gmt_json_number(struct gmt_json *json, const char *key, uint64_t number);
void gmt_json_signed(struct gmt_json *json, const char *key, int64_t number);
/* GMT_NONE is written as null. */
void gmt_json_optional(struct gmt_json *json, const char *key, uint32_t number);
/* With six decimals. A negative or enormous value is written as null. */
void gmt_json_real(struct gmt_json *json, const char *key, double number);
void gmt_json_bool(struct gmt_json *json, const char *key, bool value);

/* Restores, in place, the raw bytes of a string that was parsed from our JSON. */
void gmt_json_restore_bytes(char *text);
