/* One binary's symbol table and DWARF, through libdw. */
#pragma once

#include <elfutils/libdwfl.h>

#include "model/snapshot.h"

struct gmt_address {
	uint64_t pc;
	const char *symbol;
	GMT_LIST(struct gmt_location) locations;
};

/* Sets each address's symbol, and sorts the array. One pass over the table serves them all: libdw's
 * own lookup makes a pass for each, which takes seconds in libtorch. */
void gmt_debuginfo_find_functions(Dwfl_Module *module, struct gmt_address **addresses,
				  size_t count);

/* Sets the locations, demangled; with lines, one for each inlined function too. */
void gmt_debuginfo_locate(struct gmt_arena *arena, Dwfl_Module *module, struct gmt_address *address,
			  bool with_lines);
