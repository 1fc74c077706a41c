/* The rows of upstream.def. */
#pragma once

#include "base/util.h"

struct gmt_upstream {
	const char *package;
	const char *library;
	const char *loss;
	const char *symbol;
	const char *other_symbol; /* or NULL */
};

static const struct gmt_upstream gmt_upstreams[] = {
#define GMT_UPSTREAM(...) { __VA_ARGS__ },
#include "base/upstream.def"
#undef GMT_UPSTREAM
};
