#include "model/sharing.h"

#include "model/schema.h"

/* What is large is not hashed, but compared with the latest of its size. */
enum { FIRST_ROOM = 4096, LARGE_BYTES = 4096 };

struct gmt_shared {
	uint64_t hash;
	size_t bytes;
	char *copy;
};

static uint64_t word_at(const char *at)
{
	uint64_t word;
	memcpy(&word, at, sizeof(word));
	return word;
}

static uint64_t hash_of(const char *data, size_t bytes)
{
	const size_t word = sizeof(uint64_t);
	const char *end = data + bytes;
	uint64_t even = bytes;
	uint64_t odd = 0;
	for (; (size_t)(end - data) >= 2 * word; data += 2 * word) {
		even = gmt_hash_word(even, word_at(data));
		odd = gmt_hash_word(odd, word_at(data + word));
	}
	if (bytes >= 2 * word)
		return gmt_hash_word(gmt_hash_word(even, word_at(end - word)),
				     gmt_hash_word(odd, word_at(end - 2 * word)));
	for (; data < end; data++)
		even = gmt_hash_word(even, (unsigned char)*data);
	return even;
}

static bool grow(struct gmt_sharing *sharing)
{
	size_t room = sharing->room ? sharing->room * 2 : FIRST_ROOM;
	struct gmt_shared *slots = calloc(room, sizeof(*slots));
	for (size_t i = 0; slots && i < sharing->room; i++) {
		size_t at = sharing->slots[i].hash;
		while (sharing->slots[i].copy && slots[at & (room - 1)].copy)
			at++;
		if (sharing->slots[i].copy)
			slots[at & (room - 1)] = sharing->slots[i];
	}
	if (!slots)
		return false;
	free(sharing->slots);
	sharing->slots = slots;
	sharing->room = room;
	return true;
}

/* A new one is copied `copies` times, one after the other. */
static void *share(struct gmt_sharing *sharing, const void *data, size_t bytes, size_t copies)
{
	if (sharing->count >= sharing->room / 2 && !grow(sharing)) {
		sharing->arena->failed = true;
		return NULL;
	}
	bool is_large = bytes >= LARGE_BYTES;
	uint64_t hash = gmt_hash_word(is_large ? bytes : hash_of(data, bytes), copies);
	for (size_t at = hash;; at++) {
		struct gmt_shared *slot = &sharing->slots[at & (sharing->room - 1)];
		bool is_alike = slot->copy && slot->hash == hash && slot->bytes == bytes;
		if (is_alike && memcmp(slot->copy, data, bytes) == 0)
			return slot->copy;
		if (!slot->copy || (is_alike && is_large)) {
			char *copy = gmt_arena_alloc(sharing->arena, copies, bytes);
			for (size_t i = 0; copy && i < copies; i++)
				memcpy(copy + i * bytes, data, bytes);
			sharing->count += !slot->copy;
			*slot = (struct gmt_shared){ hash, bytes, copy };
			return copy;
		}
	}
}

/* `before` is what is in their place in the latest snapshot. */
static void take_members(struct gmt_sharing *sharing, const struct gmt_record *record,
			 struct gmt_any_list now, struct gmt_any_list before, bool takes_lists);

static void take_list(struct gmt_sharing *sharing, const struct gmt_field *field,
		      struct gmt_any_list *list, struct gmt_any_list before, bool takes_lists)
{
	size_t size = field->type == GMT_FIELD_NUMBERS ? sizeof(uint64_t) : field->record->size;
	if (field->type == GMT_FIELD_RECORDS && list->count)
		take_members(sharing, field->record, *list, before, takes_lists);
	if (!takes_lists || !list->count) {
		list->items = list->count ? list->items : NULL;
	} else if (field->type == GMT_FIELD_RECORDS) {
		/* The analysis writes in records, such as a site's role, so each has its own. */
		char *copy = gmt_arena_alloc(sharing->arena, list->count, size);
		list->items = copy ? memcpy(copy, list->items, list->count * size) : NULL;
	} else if (before.count == list->count &&
		   memcmp(before.items, list->items, list->count * size) == 0) {
		list->items = before.items;
	} else {
		list->items = share(sharing, list->items, list->count * size, 1);
	}
}

static void take_text(struct gmt_sharing *sharing, const char **text, const char *before)
{
	if (*text)
		*text = gmt_same_text(*text, before) ? before
						     : share(sharing, *text, strlen(*text) + 1, 1);
}

/* Field by field, since most fields are plain numbers. */
static void take_members(struct gmt_sharing *sharing, const struct gmt_record *record,
			 struct gmt_any_list now, struct gmt_any_list before, bool takes_lists)
{
	for (const struct gmt_field *field = record->fields; field->key; field++) {
		bool is_list = field->type == GMT_FIELD_NUMBERS ||
			       field->type == GMT_FIELD_RECORDS || field->type == GMT_FIELD_ROWS;
		bool is_frames = record == &gmt_schema_body &&
				 field->offset == offsetof(struct gmt_snapshot, frames);
		if (!is_list && field->type != GMT_FIELD_TEXT && field->type != GMT_FIELD_RECORD)
			continue;
		for (size_t i = 0; i < now.count; i++) {
			size_t offset = i * record->size + field->offset;
			void *value = now.items + offset;
			bool has_old = i < before.count;
			void *old = has_old ? before.items + offset : NULL;
			if (is_list)
				take_list(sharing, field, value,
					  has_old ? *(struct gmt_any_list *)old
						  : (struct gmt_any_list){ 0 },
					  takes_lists && !is_frames);
			else if (field->type == GMT_FIELD_RECORD)
				take_members(sharing, field->record,
					     (struct gmt_any_list){ value, 1 },
					     (struct gmt_any_list){ old, has_old }, takes_lists);
			else
				take_text(sharing, value, has_old ? *(const char **)old : NULL);
		}
	}
}

void gmt_sharing_take(struct gmt_sharing *sharing, struct gmt_snapshot *snapshot)
{
	struct gmt_any_list now = { (char *)snapshot, 1 };
	struct gmt_any_list before = { (char *)&sharing->latest, 1 };
	take_members(sharing, &gmt_schema_header, now, before, true);
	take_members(sharing, &gmt_schema_body, now, before, true);
	snapshot->path = gmt_arena_copy(sharing->arena, snapshot->path);
}

/* The analysis makes notes in locations, so it gets a second copy and the first is compared. */
static void take_locations(struct gmt_sharing *sharing, struct gmt_frame *frame,
			   const struct gmt_frame *before)
{
	size_t count = frame->locations.count;
	size_t bytes = count * sizeof(*frame->locations.items);
	struct gmt_location *copies = count && before && before->locations.count == count
					      ? before->locations.items - count
					      : NULL;
	if (count && !(copies && memcmp(copies, frame->locations.items, bytes) == 0))
		copies = share(sharing, frame->locations.items, bytes, 2);
	frame->locations.items = copies ? copies + count : NULL;
}

void gmt_sharing_take_frames(struct gmt_sharing *sharing, struct gmt_snapshot *snapshot)
{
	const struct gmt_snapshot *latest = &sharing->latest;
	for (size_t i = 0; i < snapshot->frames.count; i++)
		take_locations(sharing, &snapshot->frames.items[i],
			       i < latest->frames.count ? &latest->frames.items[i] : NULL);
	if (snapshot->frames.count)
		snapshot->frames.items =
			share(sharing, snapshot->frames.items,
			      snapshot->frames.count * sizeof(*snapshot->frames.items), 1);
	if (!sharing->arena->failed)
		sharing->latest = *snapshot;
}

void gmt_sharing_finish(struct gmt_sharing *sharing)
{
	free(sharing->slots);
	*sharing = (struct gmt_sharing){ .arena = sharing->arena };
}
