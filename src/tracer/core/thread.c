#include "tracer/core/thread.h"

#include <pthread.h>
#include <signal.h>

enum { FIRST_REST = 32, LAST_REST = 2048 };

__thread struct gmt_thread gmt_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#else
	__asm__ volatile("isb");
#endif
}

/* It is mostly held for a hundredth of the time that sleeping and waking take, so a thread tries
 * for a while first. It tries less and less often, since each try slows the holder. */
static void acquire(void)
{
	for (unsigned rest = FIRST_REST; rest <= LAST_REST; rest *= 2) {
		if (pthread_mutex_trylock(&mutex) == 0)
			return;
		for (unsigned i = 0; i < rest; i++)
			relax();
	}
	pthread_mutex_lock(&mutex);
}

void gmt_lock(void)
{
	gmt_thread.holds_lock = true;
	acquire();
	gmt_after_locking();
}

void gmt_unlock(void)
{
	pthread_mutex_unlock(&mutex);
	gmt_thread.holds_lock = false;
	int signal = gmt_thread.deferred_signal;
	if (signal) {
		gmt_thread.deferred_signal = 0;
		raise(signal);
	}
}
