#include "tracer/lifecycle/startup.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "tracer/core/identity.h"
#include "tracer/core/settings.h"
#include "tracer/core/thread.h"
#include "tracer/cuda/estimate.h"
#include "tracer/dump/service.h"
#include "tracer/dump/triggers.h"
#include "tracer/lang/language.h"
#include "tracer/lang/python_search.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/objects.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/last_thread.h"
#include "tracer/lifecycle/signals.h"
#include "tracer/lifecycle/statics.h"
#include "tracer/unwind/unwind.h"

enum stage { NOT_YET, UNDER_WAY, DONE };
enum { START_WAIT_MS = 2000 };

static _Atomic uint32_t start_stage;
static GMT_HOT_DATA _Atomic uint32_t activation_stage;
static atomic_bool exiting;
static const char *language;
static struct gmt_process process;

void gmt_tracer_after_fork(void)
{
	if (start_stage == NOT_YET)
		return;
	gmt_journal_forget();
	gmt_blocks_forget();
	gmt_objects_forget();
	gmt_accounts_forget();
	gmt_gpus_forget_usage();
	gmt_incidents_forget();
	gmt_unwind_after_fork();
	gmt_service_after_fork();
	gmt_triggers_after_fork();
	gmt_signals_release_termination();
	/* The thread that was starting is gone, and may have left the loader in any state. */
	start_stage = DONE;
	activation_stage = NOT_YET;
	exiting = false;
}

void gmt_tracer_start(void)
{
	uint32_t stage = atomic_load_explicit(&start_stage, memory_order_acquire);
	if (stage == DONE)
		return;
	if (stage == NOT_YET && atomic_compare_exchange_strong(&start_stage, &stage, UNDER_WAY)) {
		gmt_forks_init();
		gmt_modules_init();
		language = gmt_languages_init();
		gmt_unwind_init(gmt_languages_need_libgcc() ? GMT_UNWINDER_LIBGCC
							    : gmt_settings()->options.unwinder);
		start_stage = DONE;
		gmt_futex_wake(&start_stage);
		return;
	}
	/* Not for ever: the starting thread may need the loader's lock, and this one may hold it.
	 */
	for (uint64_t since = gmt_clock_ms();
	     start_stage != DONE && gmt_clock_ms() - since < START_WAIT_MS;)
		gmt_futex_wait(&start_stage, UNDER_WAY, START_WAIT_MS);
}

bool gmt_tracer_is_started(void)
{
	return start_stage == DONE;
}

/* Registered after the CUDA runtime's own exit handler, so it runs before it. */
static void begin_exit(void)
{
	if (!gmt_tracer_is_active_here() || exiting)
		return;
	gmt_estimate_refresh();
	if (!language)
		gmt_statics_mark_buffers();
	exiting = true;
}

/* Whoever sees the first checkpoint may send a signal at once, so the thread comes last. A handler
 * on this thread would wait for it in vain. */
static void start_service(void)
{
	sigset_t all;
	sigset_t previous;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	gmt_service_open();
	activation_stage = DONE;
	atexit(begin_exit);
	gmt_signals_claim_termination();
	if (gmt_service_start())
		gmt_last_thread_stand_in();
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void gmt_tracer_activate(void)
{
	uint32_t stage = atomic_load_explicit(&activation_stage, memory_order_relaxed);
	if (stage != NOT_YET ||
	    !atomic_compare_exchange_strong(&activation_stage, &stage, UNDER_WAY))
		return;

	static GMT_ARENA_ROOM(room, 4096);
	static struct gmt_arena arena = GMT_ARENA_IN(room);
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (gmt_settings()->problem)
		gmt_log("ignoring %s", gmt_settings()->problem);
	gmt_identity_library(); /* known from here on, so the service thread need not ask */
	gmt_identity_describe(&arena, &process);
	process.language = language;
	gmt_statics_stop_listening();
	start_service();
	gmt_interpreter_attach();
	pthread_setcancelstate(cancel_state, NULL);
}

GMT_HOT bool gmt_tracer_is_active(void)
{
	return activation_stage == DONE;
}

bool gmt_tracer_is_active_here(void)
{
	return gmt_tracer_is_active() && process.pid == (uint32_t)getpid();
}

bool gmt_tracer_is_exiting(void)
{
	return exiting;
}

bool gmt_tracer_collects_garbage_on_failure(void)
{
	return language && strcmp(language, "python") != 0;
}

const struct gmt_process *gmt_tracer_process(void)
{
	return &process;
}
