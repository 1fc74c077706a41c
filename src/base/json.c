#include "base/json.h"

#include <stdio.h>

#include "base/utf8.h"

static bool stands_for_byte(uint32_t point)
{
	return point >= GMT_JSON_RAW_BYTE + 0x80 && point <= GMT_JSON_RAW_BYTE + 0xFF;
}

static void write_string(struct gmt_out *out, const char *text)
{
	gmt_out_raw(out, "\"");
	while (*text) {
		uint32_t point = 0;
		size_t length = gmt_utf8_decode(text, &point);
		char spelt[8];
		if (!length || stands_for_byte(point)) {
			point = GMT_JSON_RAW_BYTE + (unsigned char)*text;
			gmt_out_bytes(out, spelt, gmt_utf8_encode(point, spelt));
			length = 1;
		} else if (point == '"' || point == '\\') {
			gmt_out_raw(out, point == '"' ? "\\\"" : "\\\\");
		} else if (point < 0x20 || (point >= 0x7F && point < 0xA0)) {
			snprintf(spelt, sizeof(spelt), "\\u%04x", point);
			gmt_out_raw(out, spelt);
		} else {
			gmt_out_bytes(out, text, length);
		}
		text += length;
	}
	gmt_out_raw(out, "\"");
}

void gmt_json_restore_bytes(char *text)
{
	char *to = text;
	while (*text) {
		uint32_t point = 0;
		size_t length = gmt_utf8_decode(text, &point);
		if (length && stands_for_byte(point)) {
			*to++ = (char)(point - GMT_JSON_RAW_BYTE);
			text += length;
		} else {
			*to++ = *text++;
		}
	}
	*to = '\0';
}

static void start_member(struct gmt_json *json, const char *key)
{
	if (json->follows_value)
		gmt_out_raw(json->out, ",");
	if (json->breaks_line)
		gmt_out_raw(json->out, "\n");
	json->follows_value = true;
	json->breaks_line = false;
	if (key) {
		write_string(json->out, key);
		gmt_out_raw(json->out, ":");
	}
}

void gmt_json_open(struct gmt_json *json, const char *key, char bracket)
{
	start_member(json, key);
	gmt_out_bytes(json->out, &bracket, 1);
	json->follows_value = false;
}

void gmt_json_close(struct gmt_json *json, char bracket)
{
	gmt_out_bytes(json->out, &bracket, 1);
	json->follows_value = true;
}

void gmt_json_break(struct gmt_json *json)
{
	json->breaks_line = true;
}

void gmt_json_text(struct gmt_json *json, const char *key, const char *text)
{
	start_member(json, key);
	if (text)
		write_string(json->out, text);
	else
		gmt_out_raw(json->out, "null");
}

void gmt_json_number(struct gmt_json *json, const char *key, uint64_t number)
{
	start_member(json, key);
	gmt_out_number(json->out, number);
}

void gmt_json_signed(struct gmt_json *json, const char *key, int64_t number)
{
	start_member(json, key);
	if (number < 0)
		gmt_out_raw(json->out, "-");
	gmt_out_number(json->out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void gmt_json_optional(struct gmt_json *json, const char *key, uint32_t number)
{
	if (number == GMT_NONE)
		gmt_json_text(json, key, NULL);
	else
		gmt_json_number(json, key, number);
}

void gmt_json_real(struct gmt_json *json, const char *key, double number)
{
	if (!(number >= 0 && number < 1e18)) {
		gmt_json_text(json, key, NULL);
		return;
	}
	uint64_t whole = (uint64_t)number;
	unsigned millionths = (unsigned)((number - (double)whole) * 1e6 + 0.5);
	char decimals[16];
	snprintf(decimals, sizeof(decimals), ".%06u", millionths % 1000000);
	gmt_json_number(json, key, whole + millionths / 1000000);
	gmt_out_raw(json->out, decimals);
}

void gmt_json_bool(struct gmt_json *json, const char *key, bool value)
{
	start_member(json, key);
	gmt_out_raw(json->out, value ? "true" : "false");
}
