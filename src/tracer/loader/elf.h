/* Reads a loaded library's own tables. dladdr would do, but it waits for the loader's lock, whose
 * holder may be running a constructor that waits for the driver's lock, which our caller holds.
 * `start` is where the library's first page is mapped. */
#pragma once

#include "base/util.h"

enum { GMT_BUILD_ID_BYTES = 129 };

/* Writes the build id in hexadecimal and returns `hex`, or NULL if there is none. */
const char *gmt_elf_build_id(uintptr_t start, uintptr_t bias, char hex[GMT_BUILD_ID_BYTES]);

/* The exported function that holds `pc`, or NULL. */
const char *gmt_elf_symbol(uintptr_t start, uintptr_t bias, uintptr_t pc);
