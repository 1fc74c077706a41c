#include "tracer/ledger/entries.h"

#include "tracer/ledger/backward.h"
#include "tracer/ledger/frees.h"
#include "tracer/ledger/replays.h"
#include "tracer/ledger/use.h"

/* How many entries ahead a site is fetched. Its call site is fetched twice as early. */
enum { LOOK_AHEAD = 6 };

static void enter_tensor(const struct gmt_made *made)
{
	struct gmt_gpu *gpu = gmt_gpu_by_ordinal(made->head.ordinal);
	struct gmt_site_record *site =
		gmt_site_of_tensors(made->callsite, gpu, made->head.kind, made->pool);
	gmt_blocks_add_tensor(site, made->address, made->bytes, made->head.is_carved);
}

static void enter_buffer(const struct gmt_made *made)
{
	struct gmt_site_record *site =
		gmt_site_get((struct gmt_site_key){ .callsite = made->callsite,
						    .gpu = made->pool_record->gpu,
						    .pool = made->pool_record,
						    .kind = made->head.kind });
	gmt_site_label(site, NULL, made->head.is_own);
	gmt_blocks_add(GMT_SPACE_ADDRESS, made->address,
		       (struct gmt_block){ .address = made->address,
					   .bytes = made->bytes,
					   .site = site,
					   .free_unseen = made->head.free_unseen });
}

static void enter_made(const struct gmt_made *made, struct gmt_moment *moment)
{
	moment->ms = made->ms;
	moment->previous = made->previous;
	moment->collection = 0;
	uint64_t events = gmt_clock_events();
	if (made->head.change == GMT_TENSOR_MADE)
		enter_tensor(made);
	else
		enter_buffer(made);
	/* Its thread has counted it, even if there was no room for it. */
	gmt_counters.events = events + 1;
}

static void enter_freed(const struct gmt_freed *freed, struct gmt_moment *moment)
{
	moment->collection = freed->collection;
	if (freed->head.change == GMT_TENSOR_FREED)
		gmt_blocks_take_from(freed->pool, freed->address);
	else
		gmt_frees_enter(freed->receipt, freed->address, freed->callsite);
}

static void enter_naming(const struct gmt_entry *entry)
{
	if (entry->change == GMT_LAUNCHED)
		gmt_clock_count_launch();
	const uint64_t *words = (const uint64_t *)entry + 1;
	size_t count = entry->words - 1U;
	uint64_t event = gmt_clock_events();
	if (entry->kind == GMT_NAMING_REPLAY) {
		gmt_replays_launched(words[0], event);
	} else if (entry->kind == GMT_NAMING_STORED) {
		for (size_t i = 0; i < count; i++)
			gmt_use_hide(words[i], event);
	} else if (!gmt_use_name_all(words, count, event) && entry->kind == GMT_NAMING_PARTIAL) {
		gmt_use_miss(event);
	}
}

static const struct gmt_callsite *maker_of(const struct gmt_entry *entry)
{
	return entry->change <= GMT_BUFFER_MADE ? ((const struct gmt_made *)entry)->callsite : NULL;
}

static void look_ahead(const struct gmt_entry *const *entries)
{
	const struct gmt_callsite *soon = maker_of(entries[LOOK_AHEAD]);
	const struct gmt_callsite *later = maker_of(entries[(size_t)2 * LOOK_AHEAD]);
	if (soon)
		gmt_site_prefetch(soon);
	if (later) {
		__builtin_prefetch(&later->operation);
		__builtin_prefetch(&later->latest_site);
	}
}

/* The calls between the ledger's small functions would be a sixth of its work. */
__attribute__((flatten)) void gmt_entries_enter(const struct gmt_entry *const *entries,
						size_t count)
{
	struct gmt_moment moment = { 0 };
	gmt_sites_replay(&moment);
	for (size_t i = 0; i < count; i++) {
		const struct gmt_entry *entry = entries[i];
		if (count - i > (size_t)2 * LOOK_AHEAD)
			look_ahead(entries + i);
		if (entry->change <= GMT_BUFFER_MADE)
			enter_made((const struct gmt_made *)entry, &moment);
		else if (entry->change <= GMT_BUFFER_FREED)
			enter_freed((const struct gmt_freed *)entry, &moment);
		else if (entry->change <= GMT_NAMED)
			enter_naming(entry);
		else if (entry->change == GMT_WAITED)
			gmt_clock_count_wait();
		else
			gmt_backward_note(entry->kind);
	}
	gmt_sites_replay(NULL);
}
