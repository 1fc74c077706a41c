#include "cli/common/debuginfo.h"

#include <dwarf.h>
#include <stdlib.h>

#include "analysis/common/blame.h"

extern char *cxa_demangle(const char *name, char *buffer, size_t *length,
			  int *status) __asm__("__cxa_demangle");

static int by_pc(const void *a, const void *b)
{
	return gmt_order((*(struct gmt_address *const *)a)->pc,
			 (*(struct gmt_address *const *)b)->pc);
}

static size_t first_from(struct gmt_address *const *addresses, size_t count, uint64_t pc)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (addresses[middle]->pc < pc)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void gmt_debuginfo_find_functions(Dwfl_Module *module, struct gmt_address **addresses, size_t count)
{
	qsort(addresses, count, sizeof(void *), by_pc);
	int symbol_count = dwfl_module_getsymtab(module);
	/* Global symbols come last, so of several names for one function a public one wins. */
	for (int i = 1; i < symbol_count; i++) {
		GElf_Sym symbol;
		GElf_Addr start;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
		if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
			continue;
		for (size_t at = first_from(addresses, count, start);
		     at < count && addresses[at]->pc - start < symbol.st_size; at++)
			addresses[at]->symbol = name;
	}
}

/* Without a version or the compiler's suffix, as in "main.cold", which a rebuild may change. */
static const char *readable(struct gmt_arena *arena, const char *name)
{
	if (!name)
		return NULL;
	name = gmt_arena_printf(arena, "%.*s", (int)(*name ? strcspn(name + 1, ".@") + 1 : 0),
				name);
	char *demangled = gmt_starts_with(name, "_Z") ? cxa_demangle(name, NULL, NULL, NULL) : NULL;
	const char *result =
		demangled ? gmt_arena_copy(arena, demangled) : gmt_blame_kernel_name(arena, name);
	free(demangled);
	return result;
}

/* clang leaves out the index that libdw looks in. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t pc, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = dwfl_module_addrdie(module, pc, bias);
	if (unit && dwarf_haspc(unit, pc - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
		if (dwarf_haspc(unit, pc - *bias) > 0)
			return unit;
	return NULL;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? (uint32_t)number
										: 0;
}

static const char *full_path(struct gmt_arena *arena, Dwarf_Die *unit, const char *file)
{
	const char *folder = text_attribute(unit, DW_AT_comp_dir);
	if (!file || file[0] == '/' || !folder)
		return gmt_arena_copy(arena, file);
	const char *joined = gmt_arena_printf(arena, "%s/%s", folder, file);
	char *tidy = strstr(joined, "./") ? realpath(joined, NULL) : NULL;
	joined = tidy ? gmt_arena_copy(arena, tidy) : joined;
	free(tidy);
	return joined;
}

static void add_location(struct gmt_arena *arena, struct gmt_address *address,
			 struct gmt_location location)
{
	GMT_PUSH(arena, address->locations, location);
}

/* Adds a location for each inlined function, and leaves in `at` where the outermost was called. */
static void add_inlined(struct gmt_arena *arena, Dwarf_Die *unit, uint64_t pc,
			struct gmt_address *address, struct gmt_location *at)
{
	Dwarf_Die *innermost = NULL;
	Dwarf_Die *scopes = NULL;
	Dwarf_Files *files;
	size_t file_count;
	/* The first call goes on to an inlined function's definition, the second to its callers. */
	int count = dwarf_getsrcfiles(unit, &files, &file_count) == 0 &&
				    dwarf_getscopes(unit, pc, &innermost) > 0
			    ? dwarf_getscopes_die(innermost, &scopes)
			    : 0;
	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		const char *name = text_attribute(&scopes[i], DW_AT_linkage_name);
		at->function =
			readable(arena, name ? name : text_attribute(&scopes[i], DW_AT_name));
		add_location(arena, address, *at);
		at->file = full_path(arena, unit,
				     dwarf_filesrc(files,
						   number_attribute(&scopes[i], DW_AT_call_file),
						   NULL, NULL));
		at->line = number_attribute(&scopes[i], DW_AT_call_line);
	}
	free(innermost);
	free(scopes);
}

void gmt_debuginfo_locate(struct gmt_arena *arena, Dwfl_Module *module, struct gmt_address *address,
			  bool with_lines)
{
	struct gmt_location at = { 0 };
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = with_lines ? find_unit(module, address->pc, &bias) : NULL;
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address->pc - bias) : NULL;
	int number = 0;
	if (line && dwarf_lineno(line, &number) == 0) {
		at.file = full_path(arena, unit, dwarf_linesrc(line, NULL, NULL));
		at.line = (uint32_t)number;
		add_inlined(arena, unit, address->pc - bias, address, &at);
	}
	at.function = readable(arena, address->symbol);
	add_location(arena, address, at);
}
