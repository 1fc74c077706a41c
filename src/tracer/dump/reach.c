#include "tracer/dump/reach.h"

#include "base/clock.h"
#include "tracer/core/clock.h"
#include "tracer/core/collections.h"
#include "tracer/core/notes.h"
#include "tracer/lang/languages.h"
#include "tracer/ledger/journal.h"

/* Where the program runs on, an object may move behind the walk, but hardly behind two. */
enum { MAX_WALKS = 2 };
enum { CANDIDATES = 8 };

struct reach {
	struct gmt_dump *dump;
	const struct gmt_language *language;
	struct gmt_arena scratch; /* the walk's, which is too large to keep with the snapshot */
	struct gmt_walk walk;
	bool has_queue;
};

static int by_address(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_wanted *)a)->address,
			 ((const struct gmt_wanted *)b)->address);
}

/* A buffer that has no finalizer is not garbage once its address is lost, but a leak. */
static bool is_collectors(const struct reach *reach, const struct gmt_site_record *site)
{
	const struct gmt_callsite *callsite = site->key.callsite;
	const char *file = reach->language->package_file;
	if (gmt_kind_category(site->key.kind) != GMT_CATEGORY_LIVE)
		return false;
	for (const struct gmt_node *node = callsite->node; file && node; node = node->caller)
		if (gmt_same_text(node->frame->file, file))
			return site->key.kind == GMT_KIND_TENSOR || callsite->adapter;
	return callsite->package != NULL;
}

static bool list_blocks(struct reach *reach)
{
	struct gmt_dump *dump = reach->dump;
	if (!GMT_RESERVE(dump->arena, reach->walk.wanted, dump->blocks.count))
		return false;
	GMT_EACH(block, dump->blocks) {
		enum gmt_category category = gmt_kind_category(block->site->key.kind);
		if (block->site->export_index != GMT_NONE && block->address && block->bytes &&
		    (category == GMT_CATEGORY_LIVE || category == GMT_CATEGORY_UNCHARGED))
			reach->walk.wanted.items[reach->walk.wanted.count++] = (struct gmt_wanted){
				.address = block->address,
				.bytes = block->bytes,
				.index = (size_t)(block - dump->blocks.items),
				.is_array = block->site->key.kind == GMT_KIND_TENSOR,
			};
	}
	GMT_SORT(reach->walk.wanted, by_address);
	return reach->walk.wanted.count;
}

static struct gmt_site *site_of(const struct reach *reach, const struct gmt_wanted *wanted)
{
	const struct gmt_dump *dump = reach->dump;
	return &dump->snapshot.sites.items[dump->blocks.items[wanted->index].site->export_index];
}

static bool describe(struct reach *reach, const struct gmt_wanted *wanted, struct gmt_array *array)
{
	*array = (struct gmt_array){ 0 };
	if (wanted && wanted->claim >= GMT_CLAIM_POSSIBLE && wanted->step != GMT_NONE)
		reach->language->walker->describe(&reach->walk, wanted, array);
	return array->path[0];
}

static void name_tensors(struct reach *reach)
{
	struct gmt_arena *arena = reach->dump->arena;
	struct gmt_array array;
	GMT_EACH(tensor, reach->dump->snapshot.tensors) {
		if (!describe(reach, gmt_walk_block_at(&reach->walk, tensor->address), &array))
			continue;
		tensor->name = gmt_arena_copy(arena, array.path);
		tensor->dtype = array.dtype[0] ? gmt_arena_copy(arena, array.dtype) : NULL;
		if (GMT_RESERVE(arena, tensor->shape, GMT_WALK_MAX_RANK)) {
			memcpy(tensor->shape.items, array.shape, sizeof(array.shape));
			tensor->shape.count = array.rank;
		}
	}
}

static int compare_as_name(const struct reach *reach, const struct gmt_wanted *first,
			   const struct gmt_wanted *second)
{
	const struct gmt_site *site = site_of(reach, first);
	const struct gmt_block *blocks = reach->dump->blocks.items;
	uint64_t typical_bytes = site->bytes / gmt_max(site->count, 1) / 2;
	int order = gmt_order(first->claim, second->claim);
	if (!order)
		order = gmt_order(first->bytes >= typical_bytes, second->bytes >= typical_bytes);
	return order ? order
		     : gmt_order(blocks[first->index].born_event, blocks[second->index].born_event);
}

/* The blocks that a site may be named after, best first. */
struct candidates {
	const struct gmt_wanted *items[CANDIDATES];
};

static void consider(const struct reach *reach, struct candidates *best,
		     const struct gmt_wanted *wanted)
{
	for (size_t i = 0; i < CANDIDATES && wanted; i++) {
		const struct gmt_wanted *other = best->items[i];
		if (!other || compare_as_name(reach, wanted, other) > 0) {
			best->items[i] = wanted;
			wanted = other;
		}
	}
}

/* Such as history[39] and history[40]. */
static bool differ_in_numbers_alone(const char *first, const char *second)
{
	static const char digits[] = "0123456789";
	bool differ = !gmt_same_text(first, second);
	for (;; first++, second++) {
		first += strspn(first, digits);
		second += strspn(second, digits);
		if (*first != *second || !*first)
			return differ && *first == *second;
	}
}

/* A loop's own variables hold its latest blocks too, but what piles up is in a collection. */
static const char *choose_name(struct reach *reach, const struct candidates *best)
{
	struct gmt_array arrays[CANDIDATES];
	size_t count = 0;
	while (count < CANDIDATES && describe(reach, best->items[count], &arrays[count]))
		count++;
	for (size_t i = 0; i < count; i++)
		for (size_t later = i + 1; later < count; later++)
			if (strchr(arrays[i].path, '[') &&
			    differ_in_numbers_alone(arrays[i].path, arrays[later].path))
				return gmt_arena_copy(reach->dump->arena, arrays[i].path);
	return count ? gmt_arena_copy(reach->dump->arena, arrays[0].path) : NULL;
}

/* A site goes by the newest of its blocks that is held most surely, and is no trifle. */
static void name_sites(struct reach *reach)
{
	struct gmt_dump *dump = reach->dump;
	struct candidates *best =
		gmt_arena_alloc(&reach->scratch, dump->snapshot.sites.count, sizeof(*best));
	for (size_t i = 0; best && i < reach->walk.wanted.count; i++) {
		const struct gmt_wanted *wanted = &reach->walk.wanted.items[i];
		consider(reach, &best[dump->blocks.items[wanted->index].site->export_index],
			 wanted);
	}
	for (size_t i = 0; best && i < dump->snapshot.sites.count; i++) {
		struct gmt_site *site = &dump->snapshot.sites.items[i];
		const char *name = choose_name(reach, &best[i]);
		if (name)
			site->held_by = site->seen.holder = name;
	}
}

/* What a site has allocated since the snapshot may have replaced blocks that were held then. */
static void choose_sites(struct reach *reach)
{
	struct gmt_dump *dump = reach->dump;
	for (size_t i = 0; i < dump->snapshot.sites.count; i++)
		dump->snapshot.sites.items[i].reach_is_known =
			!reach->walk.has_gaps && !reach->walk.lacks_roots &&
			!dump->snapshot.in_backward && is_collectors(reach, dump->sites[i]);
	gmt_ledger_lock();
	for (size_t i = 0; i < dump->snapshot.sites.count; i++) {
		struct gmt_site *site = &dump->snapshot.sites.items[i];
		uint64_t since = gmt_excess(dump->sites[i]->facts.allocations, site->allocations);
		site->reach_is_known &= since <= site->count / 4;
	}
	gmt_unlock();
}

static void count_block(struct reach *reach, const struct gmt_wanted *wanted)
{
	struct gmt_site *site = site_of(reach, wanted);
	uint64_t born_event = reach->dump->blocks.items[wanted->index].born_event;
	reach->has_queue |= wanted->claim == GMT_CLAIM_QUEUED;
	if (wanted->claim == GMT_CLAIM_CERTAIN) {
		if (!site->reached_bytes || born_event < site->reached_event)
			site->reached_event = born_event;
		site->reached_bytes += wanted->bytes;
	} else if (wanted->claim != GMT_CLAIM_POSSIBLE && site->reach_is_known) {
		site->garbage_bytes += wanted->bytes;
		site->garbage_count++;
		if (born_event <= gmt_collections_latest_before(site->last_event))
			site->outlived_bytes += wanted->bytes;
	}
}

/* A collection proves nothing of what it only queued. The next allocation empties the queue. */
static void drop_last_collections(struct gmt_snapshot *snapshot)
{
	uint64_t latest = 0;
	GMT_EACH(site, snapshot->sites)
		latest = gmt_max(latest,
				 site->kind == GMT_KIND_TENSOR || site->kind == GMT_KIND_BUFFER
					 ? site->last_event
					 : 0);
	while (snapshot->full_collections.count &&
	       snapshot->full_collections.items[snapshot->full_collections.count - 1] >= latest)
		snapshot->full_collections.count--;
}

static void conclude(struct reach *reach)
{
	struct gmt_snapshot *snapshot = &reach->dump->snapshot;
	choose_sites(reach);
	GMT_EACH(wanted, reach->walk.wanted)
		count_block(reach, wanted);
	GMT_EACH(site, snapshot->sites) {
		site->idle_bytes =
			gmt_min(site->idle_bytes, gmt_excess(site->bytes, site->garbage_bytes));
		site->idle_count =
			gmt_min(site->idle_count, gmt_excess(site->count, site->garbage_count));
	}
	GMT_EACH(tensor, snapshot->tensors) {
		const struct gmt_wanted *wanted = gmt_walk_block_at(&reach->walk, tensor->address);
		tensor->is_garbage = wanted && wanted->claim < GMT_CLAIM_POSSIBLE &&
				     site_of(reach, wanted)->reach_is_known;
	}
	/* A queue is looked into last, so a walk that was cut short may have missed one. */
	if (reach->has_queue || (reach->walk.has_gaps && !reach->language->package_file))
		drop_last_collections(snapshot);
}

/* A note would stay in every later snapshot, so only the last one makes it for good. */
static void admit_gaps(struct reach *reach)
{
	struct gmt_snapshot *snapshot = &reach->dump->snapshot;
	const char *text = gmt_arena_printf(
		reach->dump->arena,
		"garbage may be counted as data, since the search of the program's objects %s",
		reach->walk.was_full ? "met too many"
				     : "ran out of time; GPUMEMTRACE_HOLDERS=30 gives it more");
	size_t count = snapshot->notes.count;
	struct gmt_note *notes = gmt_arena_alloc(reach->dump->arena, count + 1, sizeof(*notes));
	if (!notes)
		return;
	for (size_t i = 0; i < count; i++)
		notes[i] = snapshot->notes.items[i];
	notes[snapshot->notes.count++].text = text;
	snapshot->notes.items = notes;
	if (snapshot->trigger == GMT_TRIGGER_EXIT)
		gmt_note("%s", text);
}

static bool walk_once(struct reach *reach)
{
	struct gmt_walk *walk = &reach->walk;
	*walk = (struct gmt_walk){ &reach->scratch, walk->deadline_ms, walk->wanted,
				   .certain_count = walk->certain_count };
	GMT_EACH(wanted, walk->wanted)
		wanted->step = GMT_NONE;
	bool has_run = gmt_walk_run(walk, reach->language->walker);
	if (has_run) {
		name_tensors(reach);
		name_sites(reach);
	}
	gmt_arena_finish(&reach->scratch);
	reach->scratch = (struct gmt_arena){ 0 };
	return has_run;
}

void gmt_reach_take(struct gmt_dump *dump, uint32_t seconds)
{
	struct reach reach = { .dump = dump, .language = gmt_languages_with_walker() };
	reach.walk.deadline_ms = gmt_clock_ms() + (uint64_t)seconds * 1000;
	if (!reach.language || !seconds || !dump->blocks.count || !list_blocks(&reach))
		return;
	for (size_t i = 0; i < MAX_WALKS; i++) {
		if (!walk_once(&reach))
			return;
		if (reach.walk.is_over || reach.walk.has_gaps ||
		    gmt_clock_present() == dump->snapshot.events)
			break;
	}
	/* The operation that failed has tensors on its native stack. */
	reach.walk.lacks_roots |= dump->snapshot.trigger == GMT_TRIGGER_OUT_OF_MEMORY;
	conclude(&reach);
	if (reach.walk.was_late || reach.walk.was_full)
		admit_gaps(&reach);
}
