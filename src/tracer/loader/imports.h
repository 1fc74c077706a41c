/* Reads and rewrites the places where the loader has put the addresses of functions in a library.
 * The caller keeps the library loaded. */
#pragma once

#include <link.h>

#include "base/util.h"

struct gmt_library {
	const char *path;
	uintptr_t bias;
	const ElfW(Phdr) * segments;
	size_t segment_count;
};

struct gmt_library gmt_library_of(const struct dl_phdr_info *info);

/* False if the address is in no library. Takes the loader's lock. */
bool gmt_library_at(const void *address, struct gmt_library *library);

bool gmt_library_holds(const struct gmt_library *library, const void *address);

bool gmt_library_exports(const struct gmt_library *library, const char *name);

/* Whether it names the other as a dependency. */
bool gmt_library_needs(const struct gmt_library *library, const struct gmt_library *other);

struct gmt_import_slot {
	const char *name;
	void *target;  /* NULL if it is to be bound at the first call */
	void *defined; /* by the library that `among` is */
};

/* Asks `replace` about each slot whose name `among` exports, and stores what it
 * returns, unless that is NULL. Takes the lock. */
void gmt_imports_patch(const struct gmt_library *library, const struct gmt_library *among,
		       void *(*replace)(const struct gmt_import_slot *slot, void *data),
		       void *data);
