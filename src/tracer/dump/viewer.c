#include "tracer/dump/viewer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/clock.h"
#include "base/view.h"
#include "model/writer.h"
#include "tracer/core/adapter.h"
#include "tracer/core/fork.h"
#include "tracer/core/stage.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/dump.h"

enum { GAP_PER_COST = 100 };

static uint64_t next_answer_ms;

static int fill(struct gmt_view *view, size_t room)
{
	struct gmt_arena arena = { 0 };
	struct gmt_dump dump;
	int error = ENOMEM;
	gmt_estimate_refresh();
	gmt_adapters_refresh();
	if (gmt_dump_take(&dump, &arena, false)) {
		struct gmt_out out;
		dump.snapshot.trigger = GMT_TRIGGER_CHECKPOINT;
		gmt_out_init_memory(&out, view->text, room);
		gmt_snapshot_write(&dump.snapshot, &out);
		error = gmt_out_flush(&out);
		view->length = error ? 0 : room - out.room;
	}
	gmt_arena_finish(&arena);
	return error;
}

/* The viewer may be gone by now, and its id some other segment's. */
static void answer(int id, uint64_t changes)
{
	struct shmid_ds status;
	if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_perm.cuid != geteuid() ||
	    status.shm_segsz < sizeof(struct gmt_view))
		return;
	struct gmt_view *view = shmat(id, NULL, 0);
	if (view == MAP_FAILED)
		return;
	madvise(view, status.shm_segsz, MADV_DONTFORK);
	if (view->magic == GMT_VIEW_MAGIC) {
		view->length = 0;
		view->error =
			view->changes == changes ? 0 : fill(view, status.shm_segsz - sizeof(*view));
		view->changes = view->error ? 0 : changes;
		view->is_answered = true;
	}
	shmdt(view);
}

uint64_t gmt_viewer_serve(struct gmt_mailbox *mailbox, uint64_t (*count_changes)(void))
{
	if (!mailbox->viewer || gmt_stage.is_exiting)
		return UINT64_MAX;
	uint64_t now_ms = gmt_clock_ms();
	if (now_ms < next_answer_ms)
		return next_answer_ms - now_ms + 1;

	uint64_t used_ms = gmt_clock_read_ms(CLOCK_THREAD_CPUTIME_ID);
	answer((int)(atomic_exchange(&mailbox->viewer, 0) - 1), count_changes());
	used_ms = gmt_clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - used_ms;
	next_answer_ms = now_ms + used_ms * GAP_PER_COST;
	return UINT64_MAX;
}

GMT_AFTER_FORK(reset)
{
	next_answer_ms = 0;
}
