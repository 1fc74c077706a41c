#include "tracer/loader/elf.h"

#include <elf.h>
#include <stdio.h>

#include "tracer/core/probe.h"

/* The next segment of this type after `previous`, or the first after NULL. */
static const Elf64_Phdr *next_segment(uintptr_t start, uint32_t type, const Elf64_Phdr *previous)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
	if (!gmt_probe_readable(header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;

	/* patchelf may move the table to where it is not mapped at its file offset. */
	const Elf64_Phdr *table = (const Elf64_Phdr *)(start + header->e_phoff);
	if (header->e_phoff + header->e_phnum * sizeof(*table) > 4096)
		return NULL;
	for (const Elf64_Phdr *segment = previous ? previous + 1 : table;
	     segment < table + header->e_phnum; segment++)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

static const Elf64_Nhdr *find_build_id(uintptr_t at, size_t bytes, size_t alignment)
{
	uintptr_t end = at + bytes;
	if (!bytes || bytes > 4096 || !gmt_probe_readable((const void *)at, bytes))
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

const char *gmt_elf_build_id(uintptr_t start, uintptr_t bias, char hex[GMT_BUILD_ID_BYTES])
{
	for (const Elf64_Phdr *notes = NULL; (notes = next_segment(start, PT_NOTE, notes));) {
		const Elf64_Nhdr *note = find_build_id(bias + notes->p_vaddr, notes->p_memsz,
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

static const void *dynamic_table(const Elf64_Dyn *entry, int64_t tag, uintptr_t bias)
{
	for (; entry->d_tag != DT_NULL; entry++)
		/* The loader has added the bias already, unless the section is read-only. */
		if (entry->d_tag == tag)
			return (const void *)(entry->d_un.d_ptr +
					      (entry->d_un.d_ptr < bias ? bias : 0));
	return NULL;
}

/* Only the hash tables tell how many symbols there are. */
static size_t symbol_count(const Elf64_Dyn *dynamic, uintptr_t bias)
{
	const uint32_t *classic = dynamic_table(dynamic, DT_HASH, bias);
	const uint32_t *gnu = dynamic_table(dynamic, DT_GNU_HASH, bias);
	if (classic || !gnu)
		return classic ? classic[1] : 0;

	const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2];
	const uint32_t *chains = buckets + gnu[0];
	size_t last = 0;
	for (size_t i = 0; i < gnu[0]; i++)
		last = gmt_max(last, buckets[i]);
	if (last < gnu[1])
		return 0;
	while (!(chains[last - gnu[1]] & 1))
		last++;
	return last + 1;
}

const char *gmt_elf_symbol(uintptr_t start, uintptr_t bias, uintptr_t pc)
{
	const Elf64_Phdr *segment = next_segment(start, PT_DYNAMIC, NULL);
	if (!segment)
		return NULL;
	const Elf64_Dyn *dynamic = (const Elf64_Dyn *)(bias + segment->p_vaddr);
	const Elf64_Sym *symbols = dynamic_table(dynamic, DT_SYMTAB, bias);
	const char *names = dynamic_table(dynamic, DT_STRTAB, bias);
	size_t count = symbols && names ? symbol_count(dynamic, bias) : 0;
	for (size_t i = 0; i < count; i++)
		if (symbols[i].st_shndx != SHN_UNDEF &&
		    ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
		    pc - bias - symbols[i].st_value < symbols[i].st_size)
			return names + symbols[i].st_name;
	return NULL;
}
