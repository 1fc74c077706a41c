/* Reads and rewrites the places where the loader has put the addresses of functions in a library.
 * The caller keeps the library loaded. */
#pragma once

#include "tracer/loader/elf.h"

struct gmt_import_slot {
	const char *name;
	void *target;  /* NULL if it is to be bound at the first call */
	void *defined; /* by the library that `among` is */
};

/* Asks `replace` about each slot whose name `among` exports, and stores what it
 * returns, unless that is NULL. Takes the lock. */
void gmt_imports_patch(const struct gmt_elf *library, const struct gmt_elf *among,
		       void *(*replace)(const struct gmt_import_slot *slot, void *data),
		       void *data);
