#include "tracer/dump/symbolize.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "tracer/core/spawn.h"
#include "tracer/loader/exports.h"
#include "tracer/loader/modules.h"

typedef char *demangler_fn(const char *name, char *buffer, size_t *length, int *status);

enum { LOADER_WAIT_MS = 1000 };

static _Atomic uint32_t tries;
static _Atomic uint32_t successes;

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

static void try_loader(struct gmt_task *task)
{
	(void)task;
	Dl_info info;
	uint32_t ticket = tries;
	dladdr((const void *)try_loader, &info);
	successes = ticket;
	gmt_futex_wake(&successes);
}

static struct gmt_task try_loader_task = { try_loader };

/* The thread that waits for this report may be in a constructor, and so hold the loader's lock. */
static bool loader_answers(void)
{
	uint32_t ticket = ++tries;
	if (!gmt_spawn(&try_loader_task))
		return true;
	for (uint64_t since = gmt_clock_ms(); gmt_clock_ms() - since < LOADER_WAIT_MS;) {
		uint32_t seen = successes;
		if (seen == ticket)
			return true;
		gmt_futex_wait(&successes, seen, LOADER_WAIT_MS);
	}
	return successes == ticket;
}

bool gmt_symbolize_here(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	bool has_loader = loader_answers();
	demangler_fn *demangle =
		has_loader ? gmt_exports_find_in("libstdc++.so.6", "__cxa_demangle") : NULL;
	gmt_snapshot_unlocate(snapshot);
	GMT_EACH(frame, snapshot->frames) {
		uintptr_t bias = 0;
		if (has_loader && frame->module != GMT_NONE &&
		    gmt_modules_bias(snapshot->modules.items[frame->module].path, &bias))
			frame->function = name_at(arena, bias + frame->offset - 1, demangle);
	}
	return gmt_snapshot_locate(arena, snapshot);
}
