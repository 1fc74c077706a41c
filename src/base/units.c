#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

static struct gmt_amount in_units(double value, const char *unit, double whole_from)
{
	struct gmt_amount amount;
	uint64_t tenths = (uint64_t)(value * 10 + 0.5);
	if ((double)tenths >= whole_from * 10)
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64 " %s",
			 (uint64_t)(value + 0.5), unit);
	else
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64 ".%" PRIu64 " %s",
			 tenths / 10, tenths % 10, unit);
	return amount;
}

struct gmt_amount gmt_size(uint64_t bytes)
{
	if (bytes < GMT_KIB)
		return in_units((double)bytes, "B", 0);
	if (bytes < 1000 * GMT_KIB)
		return in_units((double)bytes / GMT_KIB, "KiB", 10);
	if (bytes < 9999 * GMT_MIB)
		return in_units((double)bytes / GMT_MIB, "MiB", 10);
	return in_units((double)bytes / GMT_GIB, "GiB", 1000);
}

struct gmt_amount gmt_duration(double seconds)
{
	seconds = seconds > 0 ? seconds : 0;
	if (seconds < 120)
		return in_units(seconds, "s", 10);
	if (seconds < 2 * 3600)
		return in_units(seconds / 60, "min", 0);
	if (seconds < 2 * 86400)
		return in_units(seconds / 3600, "h", 0);
	return in_units((seconds < 1e15 ? seconds : 1e15) / 86400, "days", 0);
}

/* The length of the blank at the start of the text, no-break spaces included, or 0. */
static size_t blank_length(const char *text)
{
	if (*text && strchr(" \t\r\n", *text))
		return 1;
	if (gmt_starts_with(text, "\xC2\xA0"))
		return 2;
	return gmt_starts_with(text, "\xE2\x80\xAF") ? 3 : 0;
}

static const char *skip_blanks(const char *text)
{
	while (blank_length(text))
		text += blank_length(text);
	return text;
}

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

/* Returns how many bytes the unit is, or 0 if it is none. */
static uint64_t parse_unit(const char *text)
{
	static const char prefixes[] = "kmgt";
	static const char *const endings[] = { "ib", "i", "bytes", "byte", "b" };
	uint64_t unit = 1;
	const char *prefix = *text ? strchr(prefixes, *text | 0x20) : NULL;
	if (prefix) {
		unit <<= 10 * (prefix - prefixes + 1);
		text++;
	}
	for (size_t i = prefix ? 0 : 2; i < GMT_LENGTH(endings); i++) {
		if (strncasecmp(text, endings[i], strlen(endings[i])) == 0) {
			text += strlen(endings[i]);
			break;
		}
	}
	return *skip_blanks(text) ? 0 : unit;
}

bool gmt_size_parse(const char *text, uint64_t *bytes, struct gmt_error *error)
{
	const char *at = skip_blanks(text);
	long double value = 0;
	long double scale = 1;
	bool has_digits = false;
	bool has_point = false;
	for (; is_digit(*at) || (*at == '.' && !has_point); at++) {
		if (*at == '.') {
			has_point = true;
			continue;
		}
		has_digits = true;
		value = value * 10 + (*at - '0');
		scale *= has_point ? 10 : 1;
	}
	if (*at == ',')
		return gmt_fail(error,
				"'%s' has a comma, which could be a decimal mark or not; "
				"write it like 1.5G or 1500M",
				text);

	uint64_t unit = parse_unit(skip_blanks(at));
	if (!has_digits || !unit)
		return gmt_fail(error, "'%s' is not a size; write it like 512M, 1.5GiB or \"2 gb\"",
				text);
	value = value * (long double)unit / scale;
	if (!(value < 0x1p62L))
		return gmt_fail(error, "'%s' is too large a size", text);
	if (unit == 1 && value != (long double)(uint64_t)value)
		return gmt_fail(error, "'%s' is a fraction of a byte; add a unit, such as G", text);
	*bytes = (uint64_t)(value + 0.5L);
	return true;
}
