#include "tracer/dump/triggers.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "tracer/core/collections.h"
#include "tracer/core/thread.h"
#include "tracer/dump/finalizers.h"
#include "tracer/dump/service.h"
#include "tracer/lang/language.h"
#include "tracer/lang/python.h"
#include "tracer/lang/python_search.h"
#include "tracer/lifecycle/startup.h"

/* Launchers follow SIGTERM with SIGKILL after 10 to 30 s. */
enum { EXIT_WAIT_MS = 60000, HURRIED_WAIT_MS = 5000 };

/* A search for the largest batch fails on purpose, over and over. */
enum { FIRST_QUIET_MS = 60000, MAX_QUIET_MS = 3600000 };

static uint64_t quiet_until_ms;
static uint64_t quiet_ms;
static atomic_bool wants_examination;

void gmt_trigger_signal(void)
{
	if (gmt_tracer_is_active_here())
		gmt_service_ask(GMT_TRIGGER_SIGNAL, 0);
}

void gmt_trigger_batch(void)
{
	if (gmt_tracer_is_active_here())
		gmt_service_wake();
}

void gmt_trigger_exit(enum gmt_ending ending, bool from_python)
{
	if (!gmt_tracer_is_active_here() || gmt_thread.holds_lock || gmt_thread.is_ours)
		return;
	bool unhurried = ending == GMT_ENDING_EXIT || from_python;
	void *released = from_python ? gmt_interpreter_release() : NULL;
	gmt_service_end(ending, released != NULL, unhurried ? EXIT_WAIT_MS : HURRIED_WAIT_MS);
	gmt_interpreter_reacquire(released);
}

GMT_ASIDE static void before_teardown(void)
{
	if (gmt_service_has_ended())
		return;
	int saved_errno = errno;
	if (gmt_python_is_present() && !gmt_python_is_running())
		gmt_trigger_exit(GMT_ENDING_EXIT, false);
	else if (gmt_tracer_is_active_here() && gmt_frozen_request())
		gmt_service_ask(GMT_TRIGGER_CHECKPOINT, EXIT_WAIT_MS);
	errno = saved_errno;
}

GMT_HOT void gmt_trigger_before_free(void)
{
	if (gmt_languages_before_free())
		before_teardown();
}

void gmt_trigger_out_of_memory(struct gmt_failure_record *record)
{
	if (!record || !gmt_tracer_is_active_here())
		return;
	gmt_lock();
	bool is_due = gmt_clock_ms() >= quiet_until_ms;
	if (is_due) {
		quiet_ms = quiet_ms ? gmt_min(quiet_ms * 2, MAX_QUIET_MS) : FIRST_QUIET_MS;
		quiet_until_ms = gmt_clock_ms() + quiet_ms;
		record->wants_examination = true;
	}
	gmt_unlock();
	if (is_due)
		gmt_service_ask(GMT_TRIGGER_OUT_OF_MEMORY, HURRIED_WAIT_MS);
}

void gmt_trigger_examination(struct gmt_failure_record *record)
{
	if (!gmt_tracer_is_active_here())
		return;
	gmt_lock();
	record->wants_examination = true;
	gmt_unlock();
	wants_examination = true;
	gmt_service_ask(GMT_TRIGGER_CHECKPOINT, HURRIED_WAIT_MS);
}

bool gmt_triggers_take_examination(void)
{
	return atomic_exchange(&wants_examination, false);
}

void gmt_triggers_after_fork(void)
{
	quiet_until_ms = quiet_ms = 0;
	gmt_frozen_after_fork();
	gmt_collections_forget();
}
