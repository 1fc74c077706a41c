#include "tracer/loader/exports.h"

#include "tracer/loader/dlsym.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

struct search {
	const struct link_map *library;
	const char *soname;
	const char *name;
	void *found;
};

static const ElfW(Dyn) * next_entry(const ElfW(Dyn) * entry, int64_t tag)
{
	while (entry && entry->d_tag != tag && entry->d_tag != DT_NULL)
		entry++;
	return entry && entry->d_tag == tag ? entry : NULL;
}

/* The loader has added the bias already, unless the section is read-only. */
GMT_UNSANITIZED static const void *table_of(const struct link_map *map, int64_t tag)
{
	const ElfW(Dyn) *entry = next_entry(map->l_ld, tag);
	uintptr_t value = entry ? entry->d_un.d_ptr : 0;
	return (const void *)(value && value < map->l_addr ? value + map->l_addr : value);
}

GMT_UNSANITIZED static void *address_if_named(const struct link_map *map, uint32_t index,
					      const char *name)
{
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)table_of(map, DT_SYMTAB) + index;
	const ElfW(Half) *versions = table_of(map, DT_VERSYM);
	bool matches = symbol->st_shndx != SHN_UNDEF &&
		       ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
		       !(versions && versions[index] & VERSION_IS_HIDDEN) &&
		       strcmp((const char *)table_of(map, DT_STRTAB) + symbol->st_name, name) == 0;
	return matches ? (void *)(map->l_addr + symbol->st_value) : NULL;
}

static void *defined_by(const struct link_map *map, const char *name)
{
	const uint32_t *gnu = table_of(map, DT_GNU_HASH);
	const uint32_t *classic = table_of(map, DT_HASH);
	void *found = NULL;
	if (!gnu || !gnu[0]) {
		for (uint32_t index = 0; classic && index < classic[1] && !found; index++)
			found = address_if_named(map, index, name);
		return found;
	}
	uint32_t hash = 5381;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2];
	const uint32_t *chains = buckets + gnu[0];
	for (uint32_t index = buckets[hash % gnu[0]]; index && index >= gnu[1]; index++)
		if ((found = address_if_named(map, index, name)) || chains[index - gnu[1]] & 1)
			break;
	return found;
}

GMT_UNSANITIZED static bool lists(const struct link_map *map, int64_t tag, const char *soname)
{
	for (const ElfW(Dyn) *entry = next_entry(map->l_ld, tag); entry;
	     entry = next_entry(entry + 1, tag))
		if (strcmp((const char *)table_of(map, DT_STRTAB) + entry->d_un.d_val, soname) == 0)
			return true;
	return false;
}

GMT_UNSANITIZED static bool is_wanted(const struct search *search, const struct link_map *map)
{
	if (search->soname)
		return lists(map, DT_SONAME, search->soname);
	const ElfW(Dyn) *soname = next_entry(map->l_ld, DT_SONAME);
	return !search->library || map == search->library ||
	       (soname && lists(search->library, DT_NEEDED,
				(const char *)table_of(map, DT_STRTAB) + soname->d_un.d_val));
}

/* dl_iterate_phdr() is called only for its lock, which keeps the list still. */
GMT_UNSANITIZED static int search_list(struct dl_phdr_info *info, size_t size, void *data)
{
	struct search *search = data;
	bool is_after_ours = false;
	(void)info;
	(void)size;
	for (const struct link_map *map = _r_debug.r_map; map && !search->found;
	     map = map->l_next) {
		if (is_after_ours && is_wanted(search, map))
			search->found = defined_by(map, search->name);
		is_after_ours |= map->l_ld == _DYNAMIC;
	}
	return 1;
}

static void *run(struct search search)
{
	if (gmt_symbols_loader_works())
		dl_iterate_phdr(search_list, &search);
	return search.found;
}

void *gmt_exports_find(const struct link_map *library, const char *name)
{
	return run((struct search){ .library = library, .name = name });
}

void *gmt_exports_find_in(const char *soname, const char *name)
{
	return run((struct search){ .soname = soname, .name = name });
}
