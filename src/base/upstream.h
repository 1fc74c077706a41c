/* The rows of upstream.def. */
#pragma once

#include "base/util.h"

struct gmt_upstream {
	const char *package;
	const char *library;
	const char *loss;
	const char *symbols[4]; /* in one release or another, up to a NULL */
};

static const struct gmt_upstream gmt_upstreams[] = {
#define GMT_UPSTREAM(package, library, loss, ...) { package, library, loss, { __VA_ARGS__ } },
#include "base/upstream.def"
#undef GMT_UPSTREAM
};
