#include "cli/top/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "analysis/common/rows.h"
#include "analysis/gate.h"
#include "base/clock.h"
#include "cli/common/symbolize.h"
#include "model/reader.h"
#include "render/common/words.h"

/* Only the pages of a view that are written take memory. */
enum { FIRST_VIEW_BYTES = 1 << 20, VIEW_GROWTH = 16, LARGEST_VIEW_BYTES = 1 << 28 };
enum { SEARCH_GAP_MS = 500, LINGER_MS = 5000, PATIENCE_MS = 3000 };

static bool make_view(struct gmt_watched *watched, size_t bytes)
{
	int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);
	struct gmt_view *view = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
	if (id >= 0)
		shmctl(id, IPC_RMID, NULL);
	if (view == MAP_FAILED)
		return false;
	if (watched->view)
		shmdt(watched->view);
	view->magic = GMT_VIEW_MAGIC;
	watched->view = view;
	watched->view_bytes = bytes;
	watched->view_id = id;
	return true;
}

/* The mailbox is not kept attached, so that it goes when its process does. If another viewer's
 * request is in it, ours waits for the next round. */
static void ask(struct gmt_watched *watched)
{
	struct gmt_mailbox *mailbox = gmt_running_attach(&watched->process);
	uint32_t nobody = 0;
	if (!mailbox)
		return;
	watched->view->is_answered = false;
	watched->is_asked = atomic_compare_exchange_strong(&mailbox->viewer, &nobody,
							   (uint32_t)watched->view_id + 1);
	if (watched->is_asked)
		gmt_mailbox_ring(mailbox);
	shmdt(mailbox);
}

/* One line may have several roles, of which one grows. Only live rows list their sites. */
static bool has_site(const struct gmt_row *row, const struct gmt_site *site)
{
	GMT_EACH(part, row->parts) {
		if (part->site == site)
			return true;
	}
	return !row->parts.count && site->kind == row->site->kind;
}

static const struct gmt_finding *growth_at(const struct gmt_member *member,
					   const struct gmt_row *row)
{
	GMT_EACH(finding, member->verdict.findings) {
		if (finding->kind == &gmt_finding_growing && finding->place.key == row->place.key &&
		    finding->device == row->site->device && finding->site != GMT_NONE &&
		    has_site(row, &member->snapshot->sites.items[finding->site]))
			return finding;
	}
	return NULL;
}

static void add_holding(struct gmt_watched *watched, struct gmt_top_row holding)
{
	holding.key = gmt_hash_word(holding.key, holding.device);
	if (holding.bytes)
		GMT_PUSH(&watched->arena, watched->holdings, holding);
}

static void add_lines(struct gmt_watched *watched, uint32_t device, enum gmt_category category)
{
	const struct gmt_snapshot *snapshot = watched->member->snapshot;
	struct gmt_rows rows =
		gmt_breakdown_rows(&watched->arena, snapshot, device, category, false);
	GMT_EACH(row, rows) {
		/* The count in "50 tensors" is no part of what the line is. */
		uint64_t key = gmt_hash_word(row->place.key, row->site->kind);
		const char *what = gmt_breakdown_describe(&watched->arena, row->site, 1);
		add_holding(watched,
			    (struct gmt_top_row){
				    .key = gmt_hash_text(gmt_hash_word(key, row->role), what),
				    .category = category,
				    .device = device,
				    .bytes = row->bytes,
				    .what = row->what,
				    .where = gmt_blame_text(&watched->arena, snapshot,
							    row->place.location),
				    .growth = growth_at(watched->member, row),
			    });
	}
}

static int largest_first(const void *a, const void *b)
{
	const struct gmt_top_row *first = a;
	const struct gmt_top_row *second = b;
	int order = gmt_order(second->bytes, first->bytes);
	return order ? order : gmt_order(first->key, second->key);
}

static void list_holdings(struct gmt_watched *watched)
{
	const struct gmt_snapshot *snapshot = watched->member->snapshot;
	watched->holdings.items = NULL;
	watched->holdings.count = 0;
	for (uint32_t device = 0; device < snapshot->devices.count; device++) {
		add_lines(watched, device, GMT_CATEGORY_LIVE);
		add_lines(watched, device, GMT_CATEGORY_CONTEXT);
		add_lines(watched, device, GMT_CATEGORY_UNCHARGED);
	}
	GMT_EACH(pool, snapshot->pools) {
		const char *where = gmt_words_pool_place(&watched->arena, snapshot, pool);
		add_holding(watched, (struct gmt_top_row){
					     .key = gmt_hash_text(pool->kind, pool->name),
					     .category = GMT_CATEGORY_POOL_RESERVE,
					     .device = pool->device,
					     .bytes = gmt_pool_reserve(pool),
					     .what = gmt_words_pool(&watched->arena, pool),
					     .where = where ? where : "",
				     });
	}
	GMT_SORT(watched->holdings, largest_first);
}

static bool read_picture(const struct gmt_watch *watch, struct gmt_watched *watched)
{
	struct gmt_arena arena = { 0 };
	struct gmt_error error;
	struct gmt_job job = *watch->rules;
	struct gmt_snapshot *snapshot = gmt_arena_alloc(&arena, 1, sizeof(*snapshot));
	size_t length =
		gmt_min(watched->view->length, watched->view_bytes - sizeof(struct gmt_view));
	bool is_read = snapshot && gmt_snapshot_parse(&arena, "", watched->view->text, length,
						      snapshot, &error);
	if (is_read)
		gmt_symbolize(&arena, snapshot,
			      job.suppressions.count ? GMT_SYMBOLIZE_ALL_LINES : GMT_SYMBOLIZE_ALL);
	if (!is_read || !gmt_snapshot_locate(&arena, snapshot) ||
	    !gmt_job_add(&arena, &job, snapshot) || !gmt_gate_judge(&arena, &job)) {
		gmt_arena_finish(&arena);
		watched->view->changes = 0;
		return false;
	}
	gmt_arena_finish(&watched->arena);
	watched->arena = arena;
	watched->member = job.members.items;
	list_holdings(watched);
	return true;
}

/* A line that has only just begun to grow is not yet a finding, and one that grows beneath its own
 * temporaries may not show in the samples. */
static void find_rates(struct gmt_watched *watched, uint64_t now_ms)
{
	gmt_trends_sample(&watched->trends, now_ms);
	GMT_EACH(holding, watched->holdings)
		gmt_trends_add(&watched->trends, holding->key, holding->bytes);
	GMT_EACH(holding, watched->holdings) {
		holding->bytes_per_second = gmt_trends_rate(&watched->trends, holding->key);
		if (holding->growth && holding->bytes_per_second <= 0)
			holding->bytes_per_second = holding->growth->bytes_per_second;
	}
}

static void take_answer(const struct gmt_watch *watch, struct gmt_watched *watched)
{
	uint64_t now_ms = gmt_clock_ms();
	int error = watched->view->error;
	watched->is_asked = false;
	if (error == ENOSPC && watched->view_bytes < LARGEST_VIEW_BYTES &&
	    make_view(watched, watched->view_bytes * VIEW_GROWTH))
		return;
	if (error || (watched->view->length && !read_picture(watch, watched))) {
		watched->trouble = error == ENOSPC ? "too big" : "failed";
	} else {
		watched->trouble = NULL;
		find_rates(watched, now_ms);
	}
	watched->due_ms = gmt_max(watched->due_ms + watch->interval_ms, gmt_clock_ms());
}

static bool refresh(const struct gmt_watch *watch, struct gmt_watched *watched)
{
	const char *trouble = watched->trouble;
	uint64_t now_ms = gmt_clock_ms();
	if (watched->is_asked && watched->view->is_answered) {
		take_answer(watch, watched);
		return true;
	}
	if (now_ms < watched->due_ms)
		return false;
	if (!watched->view && !make_view(watched, FIRST_VIEW_BYTES))
		watched->trouble = "failed";
	else if (!watched->is_asked)
		ask(watched);

	if (gmt_proc_stat(watched->process.pid).state == 'T')
		watched->trouble = "stopped";
	else if (watched->view && watched->member && now_ms > watched->due_ms + PATIENCE_MS)
		watched->trouble = "stale";
	return watched->trouble != trouble;
}

static bool is_same(const struct gmt_running *one, const struct gmt_running *other)
{
	return one->pid == other->pid && one->mailbox_id == other->mailbox_id;
}

static bool adopt(struct gmt_watch *watch, const struct gmt_running *process)
{
	struct gmt_watched **link = &watch->first;
	for (; *link && (*link)->process.pid <= process->pid; link = &(*link)->next)
		if (is_same(&(*link)->process, process))
			return false;
	struct gmt_watched *watched = calloc(1, sizeof(*watched));
	if (watched) {
		*watched = (struct gmt_watched){ .process = *process,
						 .due_ms = gmt_clock_ms(),
						 .next = *link };
		*link = watched;
	}
	return watched != NULL;
}

static bool search(struct gmt_watch *watch, uint64_t now_ms)
{
	struct gmt_arena arena = { 0 };
	bool has_changed = false;
	watch->found = gmt_running_find(&arena, watch->root, &watch->found);
	gmt_arena_finish(&watch->arena);
	watch->arena = arena;
	watch->next_search_ms = now_ms + SEARCH_GAP_MS;

	GMT_EACH(process, watch->found)
		has_changed |= adopt(watch, process);
	for (struct gmt_watched *watched = watch->first; watched; watched = watched->next) {
		bool is_there = false;
		GMT_EACH(process, watch->found)
			is_there |= is_same(process, &watched->process);
		if (!is_there && !watched->ended_ms) {
			watched->ended_ms = now_ms;
			watched->trouble = "ended";
			has_changed = true;
		}
	}
	return has_changed;
}

static void destroy(struct gmt_watched *watched)
{
	if (watched->view)
		shmdt(watched->view);
	gmt_trends_finish(&watched->trends);
	gmt_arena_finish(&watched->arena);
	free(watched);
}

bool gmt_watch_update(struct gmt_watch *watch)
{
	uint64_t now_ms = gmt_clock_ms();
	bool has_changed = now_ms >= watch->next_search_ms && search(watch, now_ms);
	for (struct gmt_watched **link = &watch->first, *watched; (watched = *link);) {
		if (watched->ended_ms &&
		    (!watched->member || now_ms > watched->ended_ms + LINGER_MS)) {
			*link = watched->next;
			destroy(watched);
			has_changed = true;
		} else {
			has_changed |= !watched->ended_ms && refresh(watch, watched);
			link = &watched->next;
		}
	}
	return has_changed;
}
