#include "tracer/core/spawn.h"

#include <fpu_control.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "tracer/core/thread.h"

enum { MIN_STACK_BYTES = 2 << 20, DEFAULT_MXCSR = 0x1F80 };

static _Atomic uint32_t running;

static void *run(void *body)
{
	fpu_control_t control = _FPU_DEFAULT;
	_FPU_SETCW(control);
#ifdef __x86_64__
	__builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
#endif
	/* This one is a constant of libc's, and needs no freeing. */
	uselocale(newlocale(LC_ALL_MASK, "C", NULL));
	pthread_setname_np(pthread_self(), "gpumemtrace");
	gmt_thread.is_ours = true;
	running++;
	((void (*)(void))body)();
	running--;
	return NULL;
}

bool gmt_spawn(void (*body)(void))
{
	pthread_attr_t attributes;
	size_t stack_bytes = 0;
	pthread_attr_init(&attributes);
	pthread_attr_getstacksize(&attributes, &stack_bytes);
	pthread_attr_setstacksize(&attributes, gmt_max(stack_bytes, MIN_STACK_BYTES));

	sigset_t all;
	sigset_t previous;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	bool started = pthread_create(&thread, &attributes, run, (void *)body) == 0;
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_attr_destroy(&attributes);
	if (started)
		pthread_detach(thread);
	return started;
}

uint32_t gmt_spawn_count(void)
{
	return running;
}

void gmt_spawn_after_fork(void)
{
	running = 0;
}
