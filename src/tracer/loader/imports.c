#include "tracer/loader/imports.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tracer/core/notes.h"
#include "tracer/core/thread.h"

/* A call through the PLT, one through the GOT, and a pointer in data such as a vtable. */
#if defined(__aarch64__)
enum { LAZY_CALL = R_AARCH64_JUMP_SLOT, CALL = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#else
enum { LAZY_CALL = R_X86_64_JUMP_SLOT, CALL = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#endif

/* Under the lock, so that no thread protects a page that another is about to write. */
static void write_slot(const struct gmt_elf *library, void *_Atomic *slot, void *value)
{
	const ElfW(Phdr) *home = gmt_elf_segment(library, PT_LOAD, (const void *)slot);
	if (!home || !(home->p_flags & PF_W))
		return;
	size_t page_bytes = (size_t)getpagesize();
	uintptr_t page = (uintptr_t)slot & -page_bytes;
	const ElfW(Phdr) *relro = gmt_elf_segment(library, PT_GNU_RELRO, NULL);
	uintptr_t start = relro ? library->bias + relro->p_vaddr : 0;
	bool is_protected = relro && page >= (start & -page_bytes) &&
			    page < ((start + relro->p_memsz) & -page_bytes);
	gmt_lock();
	if (!is_protected || mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) == 0)
		*slot = value;
	else
		gmt_note_locked("a library's import table could not be written, so some of its "
				"calls are not traced");
	if (is_protected)
		mprotect((void *)page, page_bytes, PROT_READ);
	gmt_unlock();
}

void gmt_imports_patch(const struct gmt_elf *library, const struct gmt_elf *among,
		       void *(*replace)(const struct gmt_import_slot *slot, void *data), void *data)
{
	static const int64_t tables[][2] = { { DT_JMPREL, DT_PLTRELSZ }, { DT_RELA, DT_RELASZ } };
	const ElfW(Sym) *symbols = gmt_elf_table(library, DT_SYMTAB);
	const char *names = gmt_elf_table(library, DT_STRTAB);
	if (!symbols || !names)
		return;
	for (size_t i = 0; i < GMT_LENGTH(tables); i++) {
		const ElfW(Rela) *entry = gmt_elf_table(library, tables[i][0]);
		size_t count = entry ? gmt_elf_value(library, tables[i][1]) / sizeof(*entry) : 0;
		for (; count--; entry++) {
			uint64_t type = ELF64_R_TYPE(entry->r_info);
			if ((type != LAZY_CALL && type != CALL && type != POINTER) ||
			    entry->r_addend || entry->r_offset % sizeof(void *))
				continue;
			const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
			struct gmt_import_slot slot = { .name = names + symbol->st_name };
			if (!(slot.defined = gmt_elf_find(among, slot.name)))
				continue;

			void *_Atomic *place = (void *_Atomic *)(library->bias + entry->r_offset);
			slot.target = *place;
			if (!slot.target)
				continue;
			if (type == LAZY_CALL && gmt_elf_segment(library, PT_LOAD, slot.target) &&
			    (uintptr_t)slot.target != library->bias + symbol->st_value)
				slot.target = NULL;
			void *value = replace(&slot, data);
			if (value)
				write_slot(library, place, value);
		}
	}
}
