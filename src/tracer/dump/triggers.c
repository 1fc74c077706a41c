#include "tracer/dump/triggers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/stage.h"
#include "tracer/dump/finalizers.h"
#include "tracer/dump/publish.h"
#include "tracer/dump/service.h"
#include "tracer/lang/cpython.h"
#include "tracer/lang/languages.h"
#include "tracer/lang/python.h"
#include "tracer/lang/python_callbacks.h"
#include "tracer/ledger/journal.h"

/* Launchers follow SIGTERM with SIGKILL after 10 to 30 s. */
enum { EXIT_WAIT_MS = 60000, HURRIED_WAIT_MS = 5000 };

/* A search for the largest batch fails on purpose, over and over. Meanwhile nothing is printed, but
 * a few failures at new stacks still have their state recorded, since one may be the last. */
enum { FIRST_QUIET_MS = 60000, MAX_QUIET_MS = 3600000, MAX_QUIET_STATES = 8 };

static uint64_t quiet_until_ms;
static uint64_t quiet_ms;
static uint64_t quiet_states;

void gmt_trigger_signal(void)
{
	if (gmt_tracer_is_active_here())
		gmt_service_ask(GMT_TRIGGER_SIGNAL, 0);
}

GMT_NOINLINE void gmt_trigger_batch(void)
{
	int saved_errno = errno;
	if (gmt_tracer_is_active_here())
		gmt_service_wake();
	errno = saved_errno;
}

void gmt_trigger_exit_status(int status)
{
	if (gmt_tracer_is_active_here() && !gmt_thread.in_lock && !gmt_thread.is_ours &&
	    gmt_publish_note_exit_status(status))
		gmt_service_ask(GMT_TRIGGER_EXIT, HURRIED_WAIT_MS);
}

void gmt_trigger_exit(enum gmt_ending ending, bool from_python)
{
	if (!gmt_tracer_is_active_here() || gmt_thread.in_lock || gmt_thread.is_ours)
		return;
	if (ending != GMT_ENDING_EXIT || !from_python)
		gmt_languages_before_exit(ending == GMT_ENDING_EXIT);
	bool unhurried = ending == GMT_ENDING_EXIT || from_python;
	void *released = from_python ? gmt_python_release() : NULL;
	bool can_search = released || (ending == GMT_ENDING_SIGTERM && gmt_python_is_running() &&
				       !gmt_python_has_gil());
	gmt_service_end(ending, can_search, unhurried ? EXIT_WAIT_MS : HURRIED_WAIT_MS);
	gmt_python_reacquire(released);
}

GMT_NOINLINE static void before_teardown(void)
{
	if (gmt_service_has_ended())
		return;
	int saved_errno = errno;
	if (gmt_python_is_present() && !gmt_python_is_running())
		gmt_trigger_exit(GMT_ENDING_EXIT, false);
	else if (gmt_tracer_is_active_here() && gmt_finalizers_request())
		gmt_service_ask(GMT_TRIGGER_CHECKPOINT, EXIT_WAIT_MS);
	errno = saved_errno;
}

GMT_HOT void gmt_trigger_before_free(void)
{
	if (atomic_load(&gmt_languages_before_free)())
		before_teardown();
}

void gmt_trigger_out_of_memory(struct gmt_failure_record *record)
{
	if (!record || !gmt_tracer_is_active_here())
		return;
	/* With an allocator's lock held, the GIL could not safely be let go and taken again. */
	bool allows_census = gmt_python_is_running() && !gmt_py.PyGILState_Check();
	gmt_ledger_lock();
	bool is_due = gmt_clock_ms() >= quiet_until_ms;
	if (is_due) {
		quiet_ms = quiet_ms ? gmt_min(quiet_ms * 2, MAX_QUIET_MS) : FIRST_QUIET_MS;
		quiet_until_ms = gmt_clock_ms() + quiet_ms;
		record->facts.was_printed = true;
	}
	quiet_states = is_due ? 0 : quiet_states + !record->facts.has_state;
	bool wants_state = is_due || (!record->facts.has_state && quiet_states <= MAX_QUIET_STATES);
	record->wants_state |= wants_state;
	record->waiting_thread = wants_state && allows_census ? (uint64_t)pthread_self() : 0;
	gmt_unlock();
	if (wants_state)
		gmt_service_ask(is_due ? GMT_TRIGGER_OUT_OF_MEMORY : GMT_TRIGGER_CHECKPOINT,
				HURRIED_WAIT_MS);
	gmt_ledger_lock();
	record->waiting_thread = 0;
	gmt_backward_note(GMT_BACKWARD_FAILS);
	gmt_unlock();
}

void gmt_trigger_retried_failure(struct gmt_failure_record *record)
{
	if (!gmt_tracer_is_active_here())
		return;
	gmt_ledger_lock();
	record->wants_state = true;
	gmt_unlock();
	gmt_service_ask(GMT_TRIGGER_CHECKPOINT, HURRIED_WAIT_MS);
}

GMT_AFTER_FORK(reset)
{
	quiet_until_ms = quiet_ms = quiet_states = 0;
}
