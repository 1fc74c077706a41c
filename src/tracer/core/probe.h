#pragma once

#include "base/util.h"

/* Whether these bytes, at most a page of them, can be read without a fault. May change errno. */
bool gmt_probe_readable(const void *start, size_t bytes);
