#include "tracer/lifecycle/forks.h"

#include <stdatomic.h>

#include "tracer/core/spawn.h"
#include "tracer/core/thread.h"
#include "tracer/lifecycle/last_thread.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/loader/dlsym.h"

typedef int registrar_fn(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
			 void *library);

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

static void after_fork_in_child(void)
{
	gmt_symbols_after_fork();
	gmt_spawn_after_fork();
	gmt_last_thread_after_fork();
	gmt_tracer_after_fork();
	gmt_thread.deferred_signal = 0;
	after_fork();
}

/* Handlers that were registered first run last before a fork. Ours must: the others take locks
 * whose holders may be waiting for our lock, and may themselves call CUDA. */
GMT_UNSANITIZED static registrar_fn *register_ours_first(void)
{
	static void *_Atomic slot;
	static atomic_bool is_registered;
	registrar_fn *real = gmt_symbols_next(&slot, "__register_atfork");
	if (!atomic_exchange(&is_registered, true))
		real(before_fork, after_fork, after_fork_in_child, NULL);
	return real;
}

/* What pthread_atfork() calls. A library's constructor may do so before ours has run. */
GMT_EXPORT registrar_fn gmt_register_atfork __asm__("__register_atfork");
GMT_UNSANITIZED int gmt_register_atfork(void (*before)(void), void (*in_parent)(void),
					void (*in_child)(void), void *library)
{
	return register_ours_first()(before, in_parent, in_child, library);
}

void gmt_forks_init(void)
{
	register_ours_first();
}
