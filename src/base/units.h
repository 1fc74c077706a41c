/* Sizes and durations as people read and type them, whatever the locale. */
#pragma once

#include "base/log.h"

/* Returned by value, so that `gmt_size(n).text` can be an argument of printf. */
struct gmt_amount {
	char text[32];
};

/* "512 B", "4.0 MiB", "956 MiB", "41.3 GiB". MiB go up to 9999, as nvidia-smi counts in them. */
struct gmt_amount gmt_size(uint64_t bytes);

/* "0.4 s", "35 s", "12 min", "5 h", "9 days". */
struct gmt_amount gmt_duration(double seconds);

/* Reads "512M", "1.5GiB", "2 gb" or a count of bytes. Every unit is a power of 1024. */
bool gmt_size_parse(const char *text, uint64_t *bytes, struct gmt_error *error);
