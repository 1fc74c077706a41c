#include "tracer/loader/elf.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "tracer/core/probe.h"
#include "tracer/loader/dlsym.h"

enum { VERSION_IS_HIDDEN = 0x8000, PAGE_BYTES = 4096 };
enum { BUCKET_COUNT, FIRST_HASHED, FILTER_WORDS, GNU_HEADER_WORDS = 4 };

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
	uint64_t flags;
	uintptr_t start;
	uintptr_t end;
	const struct link_map *map;
	const void *frame_index;
	uint64_t rest[16];
};

typedef int finder_fn(uintptr_t pc, struct found_object *found);
static finder_fn *_Atomic find_object;

void gmt_elf_init(void)
{
	find_object = gmt_dl_find(RTLD_DEFAULT, "_dl_find_object");
}

const ElfW(Phdr) * gmt_elf_segment(const struct gmt_elf *elf, uint32_t type, const void *address)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const ElfW(Phdr) *segment = &elf->segments[i];
		if (segment->p_type == type &&
		    (!address ||
		     (uintptr_t)address - elf->bias - segment->p_vaddr < segment->p_memsz))
			return segment;
	}
	return NULL;
}

static const void *start_of(const struct gmt_elf *elf, uint32_t type)
{
	const ElfW(Phdr) *segment = gmt_elf_segment(elf, type, NULL);
	return segment ? (const void *)(elf->bias + segment->p_vaddr) : NULL;
}

struct gmt_elf gmt_elf_of(const struct dl_phdr_info *info)
{
	struct gmt_elf elf = { info->dlpi_name, info->dlpi_addr, NULL, info->dlpi_phdr,
			       info->dlpi_phnum };
	elf.dynamic = start_of(&elf, PT_DYNAMIC);
	return elf;
}

GMT_UNSANITIZED struct gmt_elf gmt_elf_of_map(const struct link_map *map)
{
	return (struct gmt_elf){ .path = map->l_name, .bias = map->l_addr, .dynamic = map->l_ld };
}

struct search {
	const void *address;
	struct gmt_elf *elf;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *data)
{
	struct search *search = data;
	(void)size;
	*search->elf = gmt_elf_of(info);
	return gmt_elf_segment(search->elf, PT_LOAD, search->address) != NULL;
}

bool gmt_elf_at(const void *address, struct gmt_elf *elf)
{
	return address && dl_iterate_phdr(match_address, &(struct search){ address, elf });
}

static bool locate_under_lock(uintptr_t pc, struct gmt_elf_mapping *mapping)
{
	struct gmt_elf elf;
	if (!gmt_dl_loader_works() || !gmt_elf_at((const void *)pc, &elf))
		return false;
	*mapping = (struct gmt_elf_mapping){ elf, UINTPTR_MAX, 0, start_of(&elf, PT_GNU_EH_FRAME) };
	/* An old loader has a hole of 2 MiB after its code, where other libraries go. */
	bool is_loader = elf.bias && elf.bias == getauxval(AT_BASE);
	for (const ElfW(Phdr) *part = elf.segments; part < elf.segments + elf.segment_count;
	     part++) {
		if (part->p_type == PT_LOAD)
			mapping->start = gmt_min(mapping->start, elf.bias + part->p_vaddr);
		if (part->p_type == PT_LOAD && (part->p_flags & PF_X || !is_loader))
			mapping->end =
				gmt_max(mapping->end, elf.bias + part->p_vaddr + part->p_memsz);
	}
	return pc < mapping->end;
}

bool gmt_elf_locate(uintptr_t pc, struct gmt_elf_mapping *mapping)
{
	struct found_object found;
	/* GCC makes a plain read of an atomic pointer that is called in place. */
	finder_fn *find = atomic_load(&find_object);
	if (!find)
		return locate_under_lock(pc, mapping);
	if (find(pc, &found) != 0)
		return false;
	*mapping = (struct gmt_elf_mapping){ gmt_elf_of_map(found.map), found.start, found.end,
					     found.frame_index };
	return true;
}

GMT_UNSANITIZED static const ElfW(Dyn) * next_entry(const ElfW(Dyn) * entry, int64_t tag)
{
	while (entry && entry->d_tag != tag && entry->d_tag != DT_NULL)
		entry++;
	return entry && entry->d_tag == tag ? entry : NULL;
}

GMT_UNSANITIZED uintptr_t gmt_elf_value(const struct gmt_elf *elf, int64_t tag)
{
	const ElfW(Dyn) *entry = next_entry(elf->dynamic, tag);
	return entry ? entry->d_un.d_val : 0;
}

/* The loader has added the bias already, unless the section is read-only. */
const void *gmt_elf_table(const struct gmt_elf *elf, int64_t tag)
{
	uintptr_t value = gmt_elf_value(elf, tag);
	return (const void *)(value && value < elf->bias ? value + elf->bias : value);
}

const char *gmt_elf_soname(const struct gmt_elf *elf)
{
	const char *names = gmt_elf_table(elf, DT_STRTAB);
	uintptr_t offset = gmt_elf_value(elf, DT_SONAME);
	return names && offset ? names + offset : NULL;
}

GMT_UNSANITIZED bool gmt_elf_needs(const struct gmt_elf *elf, const struct gmt_elf *other)
{
	const char *names = gmt_elf_table(elf, DT_STRTAB);
	for (const ElfW(Dyn) *need = next_entry(elf->dynamic, DT_NEEDED); names && need;
	     need = next_entry(need + 1, DT_NEEDED)) {
		const char *name = gmt_basename(names + need->d_un.d_val);
		if (gmt_same_text(name, gmt_elf_soname(other)) ||
		    gmt_same_text(name, gmt_basename(other->path)))
			return true;
	}
	return false;
}

GMT_UNSANITIZED static void *address_if_named(const struct gmt_elf *elf, size_t index,
					      const char *name)
{
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)gmt_elf_table(elf, DT_SYMTAB) + index;
	const ElfW(Half) *versions = gmt_elf_table(elf, DT_VERSYM);
	bool matches =
		symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC &&
		!(versions && versions[index] & VERSION_IS_HIDDEN) &&
		strcmp((const char *)gmt_elf_table(elf, DT_STRTAB) + symbol->st_name, name) == 0;
	return matches ? (void *)(elf->bias + symbol->st_value) : NULL;
}

static const uint32_t *buckets_of(const uint32_t *gnu)
{
	return gnu + GNU_HEADER_WORDS + 2 * (size_t)gnu[FILTER_WORDS];
}

/* The symbol's hash, whose lowest bit ends the chain. */
static uint32_t link_of(const uint32_t *gnu, size_t index)
{
	return buckets_of(gnu)[gnu[BUCKET_COUNT] + index - gnu[FIRST_HASHED]];
}

/* Only the hash tables tell. */
static size_t symbol_count(const struct gmt_elf *elf)
{
	const uint32_t *classic = gmt_elf_table(elf, DT_HASH);
	const uint32_t *gnu = gmt_elf_table(elf, DT_GNU_HASH);
	if (classic || !gnu)
		return classic ? classic[1] : 0;
	size_t last = 0;
	for (size_t i = 0; i < gnu[BUCKET_COUNT]; i++)
		last = gmt_max(last, buckets_of(gnu)[i]);
	if (last < gnu[FIRST_HASHED])
		return 0;
	while (!(link_of(gnu, last) & 1))
		last++;
	return last + 1;
}

void *gmt_elf_find(const struct gmt_elf *elf, const char *name)
{
	const uint32_t *gnu = gmt_elf_table(elf, DT_GNU_HASH);
	void *found = NULL;
	if (!gnu || !gnu[BUCKET_COUNT]) {
		for (size_t i = symbol_count(elf); i && !found; i--)
			found = address_if_named(elf, i - 1, name);
		return found;
	}
	uint32_t hash = 5381;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (size_t i = buckets_of(gnu)[hash % gnu[BUCKET_COUNT]]; i && i >= gnu[FIRST_HASHED];
	     i++) {
		if ((link_of(gnu, i) | 1) == (hash | 1))
			found = address_if_named(elf, i, name);
		if (found || link_of(gnu, i) & 1)
			break;
	}
	return found;
}

const char *gmt_elf_symbol(const struct gmt_elf *elf, uintptr_t pc)
{
	const ElfW(Sym) *symbols = gmt_elf_table(elf, DT_SYMTAB);
	const char *names = gmt_elf_table(elf, DT_STRTAB);
	size_t count = symbols && names ? symbol_count(elf) : 0;
	for (size_t i = 0; i < count; i++)
		if (symbols[i].st_shndx != SHN_UNDEF &&
		    ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
		    pc - elf->bias - symbols[i].st_value < symbols[i].st_size)
			return names + symbols[i].st_name;
	return NULL;
}

static const Elf64_Nhdr *find_build_id(uintptr_t at, size_t bytes, size_t alignment)
{
	uintptr_t end = at + bytes;
	if (!bytes || bytes > PAGE_BYTES || !gmt_probe_readable((const void *)at, bytes))
		return NULL;
	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
		at = (at + sizeof(*note) + note->n_namesz + alignment - 1) & -alignment;
		at += note->n_descsz;
		if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    memcmp(note + 1, "GNU", 4) == 0)
			return note;
		at = (at + alignment - 1) & -alignment;
	}
	return NULL;
}

const char *gmt_elf_build_id(const struct gmt_elf_mapping *mapping, char hex[GMT_BUILD_ID_BYTES])
{
	/* patchelf may move the table of segments to where it is not mapped at its file offset. */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)mapping->start;
	if (!gmt_probe_readable(header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > PAGE_BYTES)
		return NULL;
	const Elf64_Phdr *table = (const Elf64_Phdr *)(mapping->start + header->e_phoff);
	for (const Elf64_Phdr *notes = table; notes < table + header->e_phnum; notes++) {
		const Elf64_Nhdr *note =
			notes->p_type != PT_NOTE
				? NULL
				: find_build_id(mapping->elf.bias + notes->p_vaddr, notes->p_memsz,
						notes->p_align == 8 ? 8 : 4);
		if (!note || !note->n_descsz || note->n_descsz > GMT_BUILD_ID_BYTES / 2)
			continue;
		const unsigned char *id = (const unsigned char *)(note + 1) + note->n_namesz;
		for (size_t i = 0; i < note->n_descsz; i++)
			snprintf(hex + 2 * i, 3, "%02x", id[i]);
		return hex;
	}
	return NULL;
}
