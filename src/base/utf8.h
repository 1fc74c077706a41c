#pragma once

#include "base/util.h"

enum { GMT_UTF8_MAX_BYTES = 4 };

/* Reads the first character of a C string. Returns its length, or 0 if it is not valid UTF-8. */
size_t gmt_utf8_decode(const char *text, uint32_t *point);

/* Writes one character and returns its length. */
size_t gmt_utf8_encode(uint32_t point, char *bytes);
