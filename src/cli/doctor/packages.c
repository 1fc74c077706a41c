/* Whether installed frameworks have the symbols in base/upstream.def. None of them is imported. */
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/upstream.h"
#include "cli/doctor/checkup.h"

static bool section_defines(Elf *elf, Elf_Scn *section, const struct gmt_upstream *row)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
		return false;
	Elf_Data *data = elf_getdata(section, NULL);
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (name && symbol.st_shndx != SHN_UNDEF &&
		    gmt_any_of(gmt_same_text, name, row->symbols))
			return true;
	}
	return false;
}

/* False too if the library is not where wheels have it, since it may be elsewhere. */
static bool is_missing(struct gmt_arena *arena, const char *folder, const struct gmt_upstream *row,
		       bool *was_read)
{
	int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	int fd = open(gmt_arena_printf(arena, "%s/lib/%s", folder, row->library), flags);
	if (fd < 0)
		fd = open(gmt_arena_printf(arena, "%s/%s", folder, row->library), flags);
	/* RAPIDS has each library in a package of its own. */
	if (fd < 0)
		fd = open(gmt_arena_printf(arena, "%s/../lib%s/lib64/%s", folder, row->package,
					   row->library),
			  flags);
	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool is_there = false;
	for (Elf_Scn *section = NULL; elf && !is_there && (section = elf_nextscn(elf, section));)
		is_there = section_defines(elf, section, row);
	elf_end(elf);
	close(fd);
	*was_read = true;
	return !is_there;
}

static void without_preload(void *unused)
{
	(void)unused;
	unsetenv("LD_PRELOAD");
}

static void check_package(struct gmt_checkup *checkup, const char *python, const char *package)
{
	/* The current folder is taken off the path before anything could be imported from it. */
	static const char question[] =
		"import sys\n"
		"sys.path[:] = filter(None, sys.path)\n"
		"import importlib.util\n"
		"print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])";
	char *const arguments[] = { (char *)python, "-c", (char *)question, (char *)package, NULL };
	char folder[PATH_MAX];
	if (gmt_checkup_execute(arguments, without_preload, NULL, folder, sizeof(folder)) != 0)
		return;
	bool was_read = false;
	const char *said = NULL;
	for (const struct gmt_upstream *row = gmt_upstreams;
	     row < gmt_upstreams + GMT_LENGTH(gmt_upstreams); row++) {
		if (!gmt_same_text(row->package, package) || gmt_same_text(row->loss, said) ||
		    !is_missing(checkup->arena, folder, row, &was_read))
			continue;
		said = row->loss;
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, package,
				"%s lacks a function that is expected in %s, so %s", folder,
				row->library, row->loss);
	}
	if (was_read && !said)
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, package,
				"%s has all the functions that are hooked", folder);
}

void gmt_checkup_packages(struct gmt_checkup *checkup, const char *python)
{
	for (size_t i = 0; i < GMT_LENGTH(gmt_upstreams); i++)
		if (!i || !gmt_same_text(gmt_upstreams[i].package, gmt_upstreams[i - 1].package))
			check_package(checkup, python, gmt_upstreams[i].package);
}
