#include "tracer/dump/names.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "tracer/core/symbols.h"
#include "tracer/stacks/modules.h"

typedef char *demangler_fn(const char *name, char *buffer, size_t *length, int *status);

static const char *name_at(struct gmt_arena *arena, uintptr_t pc, demangler_fn *demangle)
{
	Dl_info info;
	if (!dladdr((const void *)pc, &info) || !info.dli_sname)
		return NULL;
	char *readable = demangle && gmt_starts_with(info.dli_sname, "_Z")
				 ? demangle(info.dli_sname, NULL, NULL, NULL)
				 : NULL;
	const char *name = gmt_arena_copy(arena, readable ? readable : info.dli_sname);
	free(readable);
	return name;
}

bool gmt_names_locate(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	void *cxx = gmt_symbols_loaded("libstdc++.so.6");
	demangler_fn *demangle = cxx ? gmt_symbols_find(cxx, "__cxa_demangle") : NULL;
	gmt_snapshot_unlocate(snapshot);
	GMT_EACH(frame, snapshot->frames) {
		uintptr_t bias = 0;
		if (frame->module != GMT_NONE &&
		    gmt_modules_bias(snapshot->modules.items[frame->module].path, &bias))
			frame->function = name_at(arena, bias + frame->offset - 1, demangle);
	}
	return gmt_snapshot_locate(arena, snapshot);
}
