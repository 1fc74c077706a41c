#include "tracer/ledger/journal.h"

#include <errno.h>

#include "base/clock.h"
#include "tracer/ledger/entries.h"
#include "tracer/ledger/frees.h"

#define WORDS(bytes) ((uint16_t)((bytes) / sizeof(uint64_t)))

_Static_assert(GMT_MAX_GPUS < UINT8_MAX, "an entry has one byte for a GPU");

void gmt_ledger_lock(void)
{
	static const struct gmt_entry *entries[512];
	gmt_lock();
	if (!gmt_lanes_open())
		return;
	int saved_errno = errno;
	for (size_t count; (count = gmt_lanes_read(entries, GMT_LENGTH(entries)));)
		gmt_entries_enter(entries, count);
	gmt_lanes_close();
	errno = saved_errno;
}

void gmt_journal_enter(void)
{
	gmt_ledger_lock();
	gmt_unlock();
}

/* For a thread that could get no lane. */
GMT_NOINLINE static bool enter_at_once(const struct gmt_entry *entry, bool is_event)
{
	int saved_errno = errno;
	gmt_ledger_lock();
	if (is_event)
		gmt_ticker_step(&gmt_locked_ticker);
	gmt_entries_enter(&entry, 1);
	gmt_unlock();
	errno = saved_errno;
	return false;
}

GMT_INLINE struct gmt_writing begin_entry(struct gmt_entry head, void *spare)
{
	struct gmt_writing writing = gmt_lane_begin(head.words, gmt_journal_enter);
	if (GMT_SELDOM(!writing.lane))
		writing.entry = spare;
	*(struct gmt_entry *)writing.entry = head;
	return writing;
}

GMT_INLINE bool end_entry(struct gmt_writing writing, size_t words, bool is_event)
{
	return GMT_SELDOM(!writing.lane) ? enter_at_once(writing.entry, is_event)
					 : gmt_lane_end(writing.lane, words, is_event);
}

GMT_INLINE bool write_made(struct gmt_entry head, const void *pool, uint64_t address,
			   uint64_t bytes, struct gmt_callsite *callsite)
{
	uint64_t ms = gmt_clock_ms();
	struct gmt_made spare;
	head.words = WORDS(sizeof(spare));
	struct gmt_writing writing = begin_entry(head, &spare);
	struct gmt_made *made = writing.entry;
	made->pool = pool;
	made->address = address;
	made->bytes = bytes;
	made->callsite = callsite;
	made->previous = gmt_thread.last_callsite;
	made->ms = ms;
	gmt_thread.last_callsite = callsite;
	gmt_thread.allocations++;
	return end_entry(writing, head.words, true);
}

static bool write_word(enum gmt_change_kind change, uint8_t kind, bool is_event)
{
	struct gmt_entry spare;
	struct gmt_entry head = { .words = 1, .change = (uint8_t)change, .kind = kind };
	return end_entry(begin_entry(head, &spare), 1, is_event);
}

GMT_HOT bool gmt_journal_allocated(const struct gmt_pool_block *block)
{
	struct gmt_entry head = { .change = GMT_TENSOR_MADE,
				  .kind = block->kind,
				  .ordinal = (uint8_t)gmt_min(block->ordinal, UINT8_MAX),
				  .is_carved = block->is_carved };
	return write_made(head, block->pool, block->address, block->bytes, block->callsite);
}

GMT_HOT bool gmt_journal_freed(const char *pool, uint64_t address)
{
	struct gmt_freed spare;
	struct gmt_entry head = { .words = WORDS(offsetof(struct gmt_freed, callsite)),
				  .change = GMT_TENSOR_FREED };
	struct gmt_writing writing = begin_entry(head, &spare);
	struct gmt_freed *freed = writing.entry;
	freed->pool = pool;
	freed->address = address;
	freed->collection = gmt_thread.collection;
	return end_entry(writing, head.words, false);
}

GMT_HOT bool gmt_journal_buffer_allocated(const struct gmt_pool_buffer *buffer)
{
	struct gmt_entry head = { .change = GMT_BUFFER_MADE,
				  .kind = (uint8_t)buffer->kind,
				  .is_own = buffer->is_own,
				  .free_unseen = buffer->free_unseen };
	return write_made(head, buffer->pool, buffer->address, buffer->bytes, buffer->callsite);
}

GMT_HOT bool gmt_journal_buffer_freed(uint64_t address, struct gmt_callsite *callsite,
				      struct gmt_receipt **receipt)
{
	const uint16_t words = WORDS(sizeof(struct gmt_freed));
	struct gmt_writing writing = gmt_lane_begin(words, gmt_journal_enter);
	if (!writing.lane)
		return false;
	*receipt = gmt_receipt_of(writing.lane);
	*(struct gmt_freed *)writing.entry =
		(struct gmt_freed){ .head = { .words = words, .change = GMT_BUFFER_FREED },
				    .receipt = *receipt,
				    .address = address,
				    .collection = gmt_thread.collection,
				    .callsite = callsite };
	return gmt_lane_end(writing.lane, words, false);
}

bool gmt_journal_backward(enum gmt_backward_event event)
{
	return write_word(GMT_BACKWARD_EDGE, (uint8_t)event, false);
}

bool gmt_journal_launched(void)
{
	return write_word(GMT_LAUNCHED, GMT_NAMING_PLAIN, true);
}

bool gmt_journal_waited(void)
{
	return write_word(GMT_WAITED, 0, true);
}
