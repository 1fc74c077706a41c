#pragma once

#include "analysis/frameworks/framework.h"

/* Ends with NULL. */
extern const struct gmt_framework *const gmt_frameworks[];

/* For no pool, and for one that no row describes, a framework whose members are all NULL. */
const struct gmt_framework *gmt_framework_of(const struct gmt_pool *pool);

/* Whether this is a file of a framework's installed Python package. */
bool gmt_framework_owns(const char *path);

/* Whether this is a framework's compiled code, by its library or header, or by its function. */
bool gmt_framework_has_native_file(const char *path);
bool gmt_framework_has_native_function(const char *name);
