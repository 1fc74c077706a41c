/* Finds functions by reading the loaded libraries' own tables. Opening a library for dlsym, even
 * with RTLD_NOLOAD, runs its constructors if they have not run yet, and again once its destructors
 * have begun. Only libraries after ours in the loader's list are searched. */
#pragma once

#include <link.h>

#include "base/util.h"

/* In `library` or in one that it names as needed. With NULL, in any. */
void *gmt_exports_find(const struct link_map *library, const char *name);

bool gmt_exports_has_library(const char *soname);
/* Whether the library with this dynamic section is one of those that are searched. */
bool gmt_exports_come_after_ours(const void *dynamic);

/* In the library with this soname. */
void *gmt_exports_find_in(const char *soname, const char *name);
