#include "tracer/loader/exports.h"

#include "tracer/loader/dlsym.h"
#include "tracer/loader/elf.h"

struct search {
	const struct link_map *library;
	const char *soname;
	const void *dynamic;
	const char *name; /* NULL to find the library itself */
	void *found;
};

static bool is_wanted(const struct search *search, const struct gmt_elf *elf)
{
	if (search->dynamic)
		return search->dynamic == elf->dynamic;
	if (search->soname || !search->library)
		return !search->soname || gmt_same_text(gmt_elf_soname(elf), search->soname);
	struct gmt_elf library = gmt_elf_of_map(search->library);
	return library.dynamic == elf->dynamic || gmt_elf_needs(&library, elf);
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
		struct gmt_elf elf = gmt_elf_of_map(map);
		if (is_after_ours && is_wanted(search, &elf))
			search->found =
				search->name ? gmt_elf_find(&elf, search->name) : (void *)map;
		is_after_ours |= map->l_ld == _DYNAMIC;
	}
	return 1;
}

static void *run(struct search search)
{
	if (gmt_dl_loader_works())
		dl_iterate_phdr(search_list, &search);
	return search.found;
}

void *gmt_exports_find(const struct link_map *library, const char *name)
{
	return run((struct search){ .library = library, .name = name });
}

bool gmt_exports_has_library(const char *soname)
{
	return run((struct search){ .soname = soname }) != NULL;
}

bool gmt_exports_come_after_ours(const void *dynamic)
{
	return dynamic && run((struct search){ .dynamic = dynamic });
}

void *gmt_exports_find_in(const char *soname, const char *name)
{
	return run((struct search){ .soname = soname, .name = name });
}
