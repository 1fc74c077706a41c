/* The one reader of loaded libraries' own tables. It stands in for dladdr and dlsym, which wait for
 * the loader's lock: its holder may be running a constructor that waits for the driver's lock,
 * which our caller holds. The caller keeps the library loaded. */
#pragma once

#include <link.h>

#include "base/util.h"

enum { GMT_BUILD_ID_BYTES = 129 };

struct gmt_elf {
	const char *path;
	uintptr_t bias;
	const ElfW(Dyn) * dynamic;
	const ElfW(Phdr) * segments; /* may be unknown, unless it came from dl_iterate_phdr() */
	size_t segment_count;
};

struct gmt_elf gmt_elf_of(const struct dl_phdr_info *info);
struct gmt_elf gmt_elf_of_map(const struct link_map *map);

/* False if the address is in no library. Takes the lock of dl_iterate_phdr(). */
bool gmt_elf_at(const void *address, struct gmt_elf *elf);

/* Where a library is mapped. */
struct gmt_elf_mapping {
	struct gmt_elf elf;
	uintptr_t start;
	uintptr_t end;
	const void *frame_index; /* .eh_frame_hdr, or NULL */
};

/* From glibc 2.35 on, and after gmt_elf_init(), this takes no lock. */
bool gmt_elf_locate(uintptr_t pc, struct gmt_elf_mapping *mapping);
void gmt_elf_init(void);

/* The first of this type, that holds the address if one is given. */
const ElfW(Phdr) * gmt_elf_segment(const struct gmt_elf *elf, uint32_t type, const void *address);

/* A number from the dynamic section, or the table that it points at. 0 if there is none. */
uintptr_t gmt_elf_value(const struct gmt_elf *elf, int64_t tag);
const void *gmt_elf_table(const struct gmt_elf *elf, int64_t tag);

const char *gmt_elf_soname(const struct gmt_elf *elf);

/* Whether it names the other as a dependency. */
bool gmt_elf_needs(const struct gmt_elf *elf, const struct gmt_elf *other);

/* What it exports under this name, in the default version, or NULL. */
void *gmt_elf_find(const struct gmt_elf *elf, const char *name);

/* The exported function that holds `pc`, or NULL. Reads the whole symbol table. */
const char *gmt_elf_symbol(const struct gmt_elf *elf, uintptr_t pc);

/* Writes the build id in hexadecimal and returns `hex`, or NULL if there is none. */
const char *gmt_elf_build_id(const struct gmt_elf_mapping *mapping, char hex[GMT_BUILD_ID_BYTES]);
