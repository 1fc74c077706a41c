#include "model/readahead.h"

#include <pthread.h>
#include <stdlib.h>

#include "model/reader.h"

/* Parsing is most of the work, so this many keep the caller busy. On a machine with fewer cores
 * they still hide the latency of a shared folder. */
enum { SLOTS = 4 };

/* Fresh pages for each file would take as long as parsing it, so each slot has room that it reuses.
 */
enum { ROOM_BYTES = 8 << 20 };

struct slot {
	struct gmt_snapshot snapshot;
	struct gmt_error error;
	bool is_loaded;
	struct gmt_arena arena;
	pthread_t thread;
	bool has_thread;
	GMT_ARENA_ROOM(room, ROOM_BYTES);
};

struct gmt_readahead {
	const struct gmt_snapshot *headers;
	size_t count;
	size_t next;
	struct slot slots[SLOTS];
};

static void *load(void *data)
{
	struct slot *slot = data;
	const char *path = slot->snapshot.path;
	gmt_arena_reuse(&slot->arena, slot->room, sizeof(slot->room));
	slot->is_loaded =
		!path || gmt_snapshot_load(&slot->arena, path, &slot->snapshot, &slot->error);
	return NULL;
}

/* The first file, and any for which there can be no thread, is loaded when it is wanted. */
static void begin(struct gmt_readahead *readahead, size_t index)
{
	struct slot *slot = &readahead->slots[index % SLOTS];
	if (index >= readahead->count)
		return;
	slot->snapshot = readahead->headers[index];
	slot->has_thread = index && pthread_create(&slot->thread, NULL, load, slot) == 0;
}

struct gmt_readahead *gmt_readahead_start(const struct gmt_snapshot *headers, size_t count)
{
	struct gmt_readahead *readahead = calloc(1, sizeof(*readahead));
	if (!readahead)
		return NULL;
	readahead->headers = headers;
	readahead->count = count;
	for (size_t i = 0; i < SLOTS; i++)
		begin(readahead, i);
	return readahead;
}

struct gmt_arena *gmt_readahead_next(struct gmt_readahead *readahead, struct gmt_snapshot *snapshot,
				     struct gmt_error *error)
{
	size_t index = readahead->next++;
	struct slot *slot = &readahead->slots[index % SLOTS];
	if (index)
		begin(readahead, index - 1 + SLOTS);
	if (slot->has_thread)
		pthread_join(slot->thread, NULL);
	else
		load(slot);
	slot->has_thread = false;
	*snapshot = slot->snapshot;
	if (!slot->is_loaded)
		*error = slot->error;
	return slot->is_loaded ? &slot->arena : NULL;
}

void gmt_readahead_stop(struct gmt_readahead *readahead)
{
	for (struct slot *slot = readahead->slots; slot < readahead->slots + SLOTS; slot++) {
		if (slot->has_thread)
			pthread_join(slot->thread, NULL);
		gmt_arena_finish(&slot->arena);
	}
	free(readahead);
}
