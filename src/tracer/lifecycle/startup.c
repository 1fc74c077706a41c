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
#include "tracer/cuda/estimate.h"
#include "tracer/dump/gating.h"
#include "tracer/dump/service.h"
#include "tracer/dump/triggers.h"
#include "tracer/dump/writer.h"
#include "tracer/lang/languages.h"
#include "tracer/lang/python_callbacks.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/lifecycle/last_thread.h"
#include "tracer/lifecycle/signals.h"
#include "tracer/lifecycle/statics.h"
#include "tracer/loader/elf.h"
#include "tracer/unwind/unwind.h"

enum { START_WAIT_MS = 2000 };

static void on_python_exit(void)
{
	gmt_trigger_exit(GMT_ENDING_EXIT, true);
}

void gmt_tracer_start(void)
{
	uint32_t stage = atomic_load_explicit(&gmt_stage.start, memory_order_acquire);
	if (stage == GMT_DONE)
		return;
	if (stage == GMT_NOT_YET &&
	    atomic_compare_exchange_strong(&gmt_stage.start, &stage, GMT_UNDER_WAY)) {
		gmt_forks_init();
		gmt_elf_init();
		gmt_languages_init();
		gmt_unwind_init(gmt_languages_need_libgcc() ? GMT_UNWINDER_LIBGCC
							    : gmt_settings()->options.unwinder);
		gmt_stage.start = GMT_DONE;
		gmt_futex_wake(&gmt_stage.start);
		return;
	}
	/* Not for ever: the starting thread may need the loader's lock, and this one may hold it.
	 */
	for (uint64_t since = gmt_clock_ms();
	     gmt_stage.start != GMT_DONE && gmt_clock_ms() - since < START_WAIT_MS;)
		gmt_futex_wait(&gmt_stage.start, GMT_UNDER_WAY, START_WAIT_MS);
}

/* Registered after the CUDA runtime's own exit handler, so it runs before it. */
static void begin_exit(void)
{
	if (!gmt_tracer_is_active_here() || gmt_stage.is_exiting)
		return;
	gmt_estimate_refresh();
	if (!gmt_this_process.language)
		gmt_statics_mark_buffers();
	gmt_stage.is_exiting = true;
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
	gmt_stage.activation = GMT_DONE;
	atexit(begin_exit);
	gmt_signals_claim_termination();
	gmt_writer_start();
	gmt_service_start();
	gmt_last_thread_stand_in();
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void gmt_tracer_activate(void)
{
	uint32_t stage = atomic_load_explicit(&gmt_stage.activation, memory_order_relaxed);
	if (stage != GMT_NOT_YET ||
	    !atomic_compare_exchange_strong(&gmt_stage.activation, &stage, GMT_UNDER_WAY))
		return;

	static GMT_ARENA_ROOM(room, 4096);
	static struct gmt_arena arena = GMT_ARENA_IN(room);
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (gmt_settings()->problem)
		gmt_log("ignoring %s", gmt_settings()->problem);
	gmt_identity_library(); /* known from here on, so the service thread need not ask */
	gmt_identity_describe(&arena, &gmt_this_process);
	gmt_this_process.language = gmt_languages_name();
	gmt_gating_sign();
	gmt_statics_stop_listening();
	start_service();
	gmt_python_attach(on_python_exit);
	pthread_setcancelstate(cancel_state, NULL);
}
