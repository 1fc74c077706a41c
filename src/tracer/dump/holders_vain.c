#include "tracer/dump/holders_vain.h"

#include "base/clock.h"

enum { MAX_REMEMBERED = 64, REMEMBERED_MS = 60000 };

/* Those in use come first. */
static struct vain_search {
	uint64_t address;
	uint64_t born_event;
	uint64_t until_ms;
} searches[MAX_REMEMBERED];

static bool runs_on(const struct gmt_snapshot *snapshot)
{
	return snapshot->ending == GMT_ENDING_NONE && (snapshot->trigger == GMT_TRIGGER_SIGNAL ||
						       snapshot->trigger == GMT_TRIGGER_REQUEST);
}

void gmt_holders_vain_note(const struct gmt_snapshot *snapshot, const struct gmt_buffer *buffer)
{
	if (!runs_on(snapshot))
		return;
	struct vain_search *oldest = searches;
	for (size_t i = 0; i < MAX_REMEMBERED; i++)
		if (searches[i].until_ms < oldest->until_ms)
			oldest = &searches[i];
	*oldest = (struct vain_search){ buffer->address, buffer->born_event,
					gmt_clock_ms() + REMEMBERED_MS };
}

bool gmt_holders_vain_has(const struct gmt_snapshot *snapshot, const struct gmt_buffer *buffer)
{
	if (!runs_on(snapshot))
		return false;
	for (size_t i = 0; i < MAX_REMEMBERED && searches[i].until_ms; i++)
		if (searches[i].address == buffer->address &&
		    searches[i].born_event == buffer->born_event &&
		    searches[i].until_ms > gmt_clock_ms())
			return true;
	return false;
}
