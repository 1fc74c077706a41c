#include "tracer/loader/imports.h"

#include <stdatomic.h>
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

struct gmt_library gmt_library_of(const struct dl_phdr_info *info)
{
	return (struct gmt_library){ info->dlpi_name, info->dlpi_addr, info->dlpi_phdr,
				     info->dlpi_phnum };
}

/* The first of this type, that holds the address if one is given. */
static const ElfW(Phdr) *
	find_segment(const struct gmt_library *library, uint32_t type, const void *address)
{
	for (size_t i = 0; i < library->segment_count; i++) {
		const ElfW(Phdr) *segment = &library->segments[i];
		if (segment->p_type == type &&
		    (!address ||
		     (uintptr_t)address - library->bias - segment->p_vaddr < segment->p_memsz))
			return segment;
	}
	return NULL;
}

bool gmt_library_holds(const struct gmt_library *library, const void *address)
{
	return address && find_segment(library, PT_LOAD, address);
}

struct search {
	const void *address;
	struct gmt_library *library;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *data)
{
	struct search *search = data;
	(void)size;
	*search->library = gmt_library_of(info);
	return gmt_library_holds(search->library, search->address);
}

bool gmt_library_at(const void *address, struct gmt_library *library)
{
	return dl_iterate_phdr(match_address, &(struct search){ address, library });
}

/* The next entry with this tag after `previous`, or the first after NULL. */
static const ElfW(Dyn) *
	next_entry(const struct gmt_library *library, int64_t tag, const ElfW(Dyn) * previous)
{
	const ElfW(Phdr) *segment = find_segment(library, PT_DYNAMIC, NULL);
	if (!segment)
		return NULL;
	const ElfW(Dyn) *entry =
		previous ? previous + 1 : (const ElfW(Dyn) *)(library->bias + segment->p_vaddr);
	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_tag == tag ? entry : NULL;
}

static uintptr_t value_of(const struct gmt_library *library, int64_t tag)
{
	const ElfW(Dyn) *entry = next_entry(library, tag, NULL);
	return entry ? entry->d_un.d_val : 0;
}

/* The loader has added the bias already, unless the section is read-only. */
static const void *table_of(const struct gmt_library *library, int64_t tag)
{
	uintptr_t value = value_of(library, tag);
	return (const void *)(value && value < library->bias ? value + library->bias : value);
}

bool gmt_library_needs(const struct gmt_library *library, const struct gmt_library *other)
{
	const char *names = table_of(library, DT_STRTAB);
	const char *other_names = table_of(other, DT_STRTAB);
	uintptr_t soname = other_names ? value_of(other, DT_SONAME) : 0;
	for (const ElfW(Dyn) *need = NULL;
	     names && (need = next_entry(library, DT_NEEDED, need));) {
		const char *name = gmt_basename(names + need->d_un.d_val);
		if (strcmp(name, gmt_basename(other->path)) == 0 ||
		    (soname && strcmp(name, other_names + soname) == 0))
			return true;
	}
	return false;
}

struct symbols {
	uintptr_t bias;
	const ElfW(Sym) * entries;
	const char *names;
	const uint32_t *hashes;
};

static struct symbols symbols_of(const struct gmt_library *library)
{
	return (struct symbols){ library->bias, table_of(library, DT_SYMTAB),
				 table_of(library, DT_STRTAB), table_of(library, DT_GNU_HASH) };
}

/* libtorch has hundreds of thousands of slots, and a dlsym that fails builds a message. */
static void *find_export(const struct symbols *symbols, const char *name)
{
	enum { BUCKET_COUNT, FIRST_HASHED, FILTER_WORDS, HEADER_WORDS = 4 };
	const uint32_t *header = symbols->hashes;
	if (!header || !symbols->entries || !symbols->names)
		return NULL;
	const uint32_t *buckets = header + HEADER_WORDS + 2 * (size_t)header[FILTER_WORDS];
	const uint32_t *chains = buckets + header[BUCKET_COUNT];
	uint32_t hash = 5381;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;

	for (uint32_t i = buckets[hash % header[BUCKET_COUNT]]; i >= header[FIRST_HASHED]; i++) {
		const ElfW(Sym) *symbol = &symbols->entries[i];
		uint32_t link = chains[i - header[FIRST_HASHED]];
		if ((link | 1) == (hash | 1) && symbol->st_shndx != SHN_UNDEF &&
		    strcmp(symbols->names + symbol->st_name, name) == 0)
			return (void *)(symbols->bias + symbol->st_value);
		if (link & 1)
			break;
	}
	return NULL;
}

bool gmt_library_exports(const struct gmt_library *library, const char *name)
{
	struct symbols symbols = symbols_of(library);
	return find_export(&symbols, name) != NULL;
}

/* Under the lock, so that no thread protects a page that another is about to write. */
static void write_slot(const struct gmt_library *library, void *_Atomic *slot, void *value)
{
	const ElfW(Phdr) *home = find_segment(library, PT_LOAD, (const void *)slot);
	if (!home || !(home->p_flags & PF_W))
		return;
	size_t page_bytes = (size_t)getpagesize();
	uintptr_t page = (uintptr_t)slot & -page_bytes;
	const ElfW(Phdr) *relro = find_segment(library, PT_GNU_RELRO, NULL);
	uintptr_t start = relro ? library->bias + relro->p_vaddr : 0;
	bool is_protected = relro && page >= (start & -page_bytes) &&
			    page < ((start + relro->p_memsz) & -page_bytes);
	gmt_lock();
	if (!is_protected || mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) == 0)
		*slot = value;
	else
		gmt_note_locked("a library's import table could not be written, so some of its "
				"calls were not followed");
	if (is_protected)
		mprotect((void *)page, page_bytes, PROT_READ);
	gmt_unlock();
}

void gmt_imports_patch(const struct gmt_library *library, const struct gmt_library *among,
		       void *(*replace)(const struct gmt_import_slot *slot, void *data), void *data)
{
	static const int64_t tables[][2] = { { DT_JMPREL, DT_PLTRELSZ }, { DT_RELA, DT_RELASZ } };
	struct symbols own = symbols_of(library);
	struct symbols wanted = symbols_of(among);
	if (!own.entries || !own.names)
		return;
	for (size_t i = 0; i < GMT_LENGTH(tables); i++) {
		const ElfW(Rela) *entry = table_of(library, tables[i][0]);
		size_t count = entry ? value_of(library, tables[i][1]) / sizeof(*entry) : 0;
		for (; count--; entry++) {
			uint64_t type = ELF64_R_TYPE(entry->r_info);
			if ((type != LAZY_CALL && type != CALL && type != POINTER) ||
			    entry->r_addend || entry->r_offset % sizeof(void *))
				continue;
			const ElfW(Sym) *symbol = &own.entries[ELF64_R_SYM(entry->r_info)];
			struct gmt_import_slot slot = { .name = own.names + symbol->st_name };
			if (!(slot.defined = find_export(&wanted, slot.name)))
				continue;

			void *_Atomic *place = (void *_Atomic *)(library->bias + entry->r_offset);
			slot.target = *place;
			if (!slot.target)
				continue;
			if (type == LAZY_CALL && gmt_library_holds(library, slot.target) &&
			    (uintptr_t)slot.target != library->bias + symbol->st_value)
				slot.target = NULL;
			void *value = replace(&slot, data);
			if (value)
				write_slot(library, place, value);
		}
	}
}
