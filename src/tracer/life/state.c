#include "tracer/life/state.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "tracer/core/identity.h"
#include "tracer/core/settings.h"
#include "tracer/core/symbols.h"
#include "tracer/core/thread.h"
#include "tracer/dump/service.h"
#include "tracer/dump/triggers.h"
#include "tracer/hooks/estimate.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/objects.h"
#include "tracer/life/interpreter.h"
#include "tracer/life/signals.h"
#include "tracer/life/statics.h"
#include "tracer/stacks/python.h"
#include "tracer/stacks/unwind.h"

enum stage { NOT_YET, UNDER_WAY, DONE };
enum { START_WAIT_MS = 2000 };

/* Runtimes that own their buffers, by a symbol that each exports. Python is found by its reader. */
static const struct {
	const char *symbol;
	const char *name;
} languages[] = {
	{ "jl_ver_major", "julia" },
	{ "R_GlobalContext", "r" },
	{ "JNI_GetCreatedJavaVMs", "java" },
};

static _Atomic uint32_t start_stage;
static _Atomic uint32_t activation_stage;
static atomic_bool exiting;
static const char *language;
static struct gmt_process process;
static __thread bool locked_for_fork __attribute__((tls_model("initial-exec")));

static void before_fork(void)
{
	/* A signal handler may fork while its thread holds the lock. */
	locked_for_fork = !gmt_thread.holds_lock;
	if (locked_for_fork)
		gmt_lock();
}

static void after_fork(void)
{
	if (locked_for_fork)
		gmt_unlock();
}

/* The child holds none of its parent's GPU memory, and has none of its threads. */
static void after_fork_in_child(void)
{
	gmt_blocks_forget();
	gmt_objects_forget();
	gmt_accounts_forget();
	gmt_gpus_forget_usage();
	gmt_incidents_forget();
	gmt_unwind_after_fork();
	gmt_service_after_fork();
	gmt_triggers_after_fork();
	gmt_signals_release_termination();
	activation_stage = NOT_YET;
	exiting = false;
	gmt_thread.deferred_signal = 0;
	after_fork();
}

static void find_language(void)
{
	gmt_python_init();
	if (gmt_python_is_present())
		language = "python";
	for (size_t i = 0; i < GMT_LENGTH(languages) && !language; i++)
		if (gmt_symbols_find(RTLD_DEFAULT, languages[i].symbol))
			language = languages[i].name;
}

void gmt_tracer_start(void)
{
	uint32_t stage = atomic_load_explicit(&start_stage, memory_order_acquire);
	if (stage == DONE)
		return;
	if (stage == NOT_YET && atomic_compare_exchange_strong(&start_stage, &stage, UNDER_WAY)) {
		gmt_modules_init();
		gmt_unwind_init(gmt_settings()->options.unwinder);
		find_language();
		pthread_atfork(before_fork, after_fork, after_fork_in_child);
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

void gmt_tracer_activate(void)
{
	uint32_t stage = atomic_load_explicit(&activation_stage, memory_order_relaxed);
	if (stage != NOT_YET ||
	    !atomic_compare_exchange_strong(&activation_stage, &stage, UNDER_WAY))
		return;

	static struct gmt_arena arena;
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (gmt_settings()->problem)
		gmt_log("ignoring %s", gmt_settings()->problem);
	gmt_identity_describe(&arena, &process);
	process.language = language;
	gmt_statics_stop_listening();
	gmt_service_start();
	activation_stage = DONE;

	atexit(begin_exit);
	gmt_signals_claim_termination();
	gmt_interpreter_attach();
	pthread_setcancelstate(cancel_state, NULL);
}

bool gmt_tracer_is_active(void)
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
	return language && !gmt_python_is_present();
}

const struct gmt_process *gmt_tracer_process(void)
{
	return &process;
}
