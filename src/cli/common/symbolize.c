#include "cli/common/symbolize.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "analysis/common/blame.h"
#include "base/map.h"
#include "cli/common/debuginfo.h"
#include "cli/common/progress.h"

struct binary {
	Dwfl_Module *module; /* NULL if it cannot be used */
	bool was_rebuilt;
	struct gmt_map addresses;
	GMT_LIST(struct gmt_address *) unnamed;
};

/* Names outlive the snapshot that they were first found for. */
static struct gmt_arena cache;
static struct gmt_map binaries;

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
	const unsigned char *bytes;
	GElf_Addr address;
	int length = dwfl_module_build_id(module, &bytes, &address);
	if (length <= 0 || strlen(wanted) != 2 * (size_t)length)
		return false;
	for (size_t i = 0; i < (size_t)length; i++) {
		char hex[3];
		snprintf(hex, sizeof(hex), "%02x", bytes[i]);
		if (memcmp(hex, wanted + 2 * i, 2) != 0)
			return false;
	}
	return true;
}

static void open_binary(struct binary *binary, const struct gmt_module *module, double run_time)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	struct stat status;
	if (stat(module->path, &status) != 0 || !S_ISREG(status.st_mode))
		return;
	Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *found =
		session ? dwfl_report_elf(session, module->path, module->path, -1, 0, true) : NULL;
	if (found && dwfl_report_end(session, NULL, NULL) == 0) {
		binary->was_rebuilt = module->build_id ? !has_build_id(found, module->build_id)
						       : (double)status.st_mtime > run_time;
		binary->module = binary->was_rebuilt ? NULL : found;
	}
	if (!binary->module)
		dwfl_end(session);
}

static struct binary *binary_for(const struct gmt_snapshot *snapshot,
				 const struct gmt_module *module)
{
	void **slot = gmt_map_slot(&cache, &binaries,
				   gmt_hash_text(gmt_hash_text(0, module->path), module->build_id));
	if (slot && !*slot && (*slot = gmt_arena_alloc(&cache, 1, sizeof(struct binary))))
		open_binary(*slot, module, snapshot->time);
	return slot ? *slot : NULL;
}

/* A return address is just past its call, which may be the end of a function or of a line. */
static struct gmt_address *address_for(struct binary *binary, uint64_t offset)
{
	void **slot = gmt_map_slot(&cache, &binary->addresses, offset);
	if (!slot || *slot)
		return slot ? *slot : NULL;
	struct gmt_address *address = gmt_arena_alloc(&cache, 1, sizeof(*address));
	struct gmt_address **listed = address ? GMT_APPEND(&cache, binary->unnamed) : NULL;
	if (!listed)
		return NULL;
	address->pc = offset - 1;
	return *slot = *listed = address;
}

static void admit_rebuilt(struct gmt_arena *arena, struct gmt_snapshot *snapshot, const char *path)
{
	struct gmt_note *notes = gmt_arena_alloc(arena, snapshot->notes.count + 1, sizeof(*notes));
	if (!notes)
		return;
	for (size_t i = 0; i < snapshot->notes.count; i++)
		notes[i] = snapshot->notes.items[i];
	notes[snapshot->notes.count++].text = gmt_arena_printf(
		arena, "%s has been rebuilt since the run, so its frames have no names", path);
	snapshot->notes.items = notes;
}

static bool resolve_module(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
			   const struct gmt_module *module, struct gmt_frame *const *frames,
			   size_t count, enum gmt_symbolize_scope wanted)
{
	bool is_own = !gmt_blame_is_installed(module->path);
	struct binary *binary = count && (is_own || wanted != GMT_SYMBOLIZE_OWN)
					? binary_for(snapshot, module)
					: NULL;
	if (binary && binary->was_rebuilt && is_own && wanted != GMT_SYMBOLIZE_OWN)
		admit_rebuilt(arena, snapshot, module->path);
	if (!binary || !binary->module)
		return false;

	for (size_t i = 0; i < count; i++)
		address_for(binary, frames[i]->offset);
	if (binary->unnamed.count) {
		gmt_progress_show("reading the symbols of", gmt_basename(module->path));
		gmt_debuginfo_find_functions(binary->module, binary->unnamed.items,
					     binary->unnamed.count);
	}
	GMT_EACH(address, binary->unnamed)
		gmt_debuginfo_locate(&cache, binary->module, *address,
				     is_own || wanted == GMT_SYMBOLIZE_ALL_LINES);
	binary->unnamed.count = 0;

	for (size_t i = 0; i < count; i++) {
		const struct gmt_address *address =
			gmt_map_get(&binary->addresses, frames[i]->offset);
		frames[i]->locations.items = address ? address->locations.items : NULL;
		frames[i]->locations.count = address ? address->locations.count : 0;
	}
	return true;
}

bool gmt_symbolize(struct gmt_arena *arena, struct gmt_snapshot *snapshot,
		   enum gmt_symbolize_scope wanted)
{
	/* With this set, as Ubuntu has it, libdw asks a server about each library. */
	unsetenv("DEBUGINFOD_URLS");

	struct gmt_arena scratch = { 0 };
	GMT_LIST(struct gmt_frame *) *by_module =
		gmt_arena_alloc(&scratch, snapshot->modules.count, sizeof(*by_module));
	GMT_EACH(frame, snapshot->frames) {
		struct gmt_frame **listed =
			by_module && frame->module != GMT_NONE && !frame->locations.count
				? GMT_APPEND(&scratch, by_module[frame->module])
				: NULL;
		if (listed)
			*listed = frame;
	}
	bool found = false;
	for (size_t i = 0; by_module && i < snapshot->modules.count; i++)
		found |= resolve_module(arena, snapshot, &snapshot->modules.items[i],
					by_module[i].items, by_module[i].count, wanted);
	gmt_progress_clear();
	arena->failed |= scratch.failed || cache.failed;
	gmt_arena_finish(&scratch);
	return found;
}
