#include "model/readahead.h"

#include <pthread.h>
#include <stdlib.h>

#include "model/document.h"
#include "model/reader.h"

/* Parsing is most of the work, so this many keep the caller busy. On a machine with fewer cores
 * they still hide the latency of a shared folder. */
enum { SLOTS = 4 };

struct slot {
	const char *path;
	struct gmt_document document;
	pthread_t thread;
	bool has_thread;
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
	gmt_document_load(&slot->document, slot->path);
	return NULL;
}

/* The first file, and any for which there can be no thread, is loaded when it is wanted. */
static void begin(struct gmt_readahead *readahead, size_t index)
{
	struct slot *slot = &readahead->slots[index % SLOTS];
	slot->has_thread = false;
	if (index >= readahead->count)
		return;
	slot->path = readahead->headers[index].path;
	slot->has_thread =
		index && slot->path && pthread_create(&slot->thread, NULL, load, slot) == 0;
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

bool gmt_readahead_next(struct gmt_readahead *readahead, struct gmt_arena *arena,
			struct gmt_snapshot *snapshot, struct gmt_error *error)
{
	size_t index = readahead->next++;
	struct slot *slot = &readahead->slots[index % SLOTS];
	if (slot->has_thread)
		pthread_join(slot->thread, NULL);
	else if (slot->path)
		load(slot);
	*snapshot = readahead->headers[index];
	bool valid = !slot->path || gmt_snapshot_take(arena, &slot->document, snapshot, error);
	begin(readahead, index + SLOTS);
	return valid;
}

void gmt_readahead_stop(struct gmt_readahead *readahead)
{
	for (struct slot *slot = readahead->slots; slot < readahead->slots + SLOTS; slot++) {
		if (slot->has_thread)
			pthread_join(slot->thread, NULL);
		gmt_document_finish(&slot->document);
	}
	free(readahead);
}
