#include "tracer/core/thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "base/clock.h"
#include "tracer/core/fork.h"

enum { FIRST_REST = 32, LAST_REST = 2048, FORK_WAIT_MS = 500, GIVE_WAY_NS = 20000 };

__thread struct gmt_thread gmt_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint32_t sleepers;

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
	sleepers++;
	pthread_mutex_lock(&mutex);
	sleepers--;
}

void gmt_lock(void)
{
	gmt_thread.in_lock = true;
	acquire();
	gmt_thread.owns_lock = true;
}

void gmt_unlock(void)
{
	gmt_thread.owns_lock = false;
	pthread_mutex_unlock(&mutex);
	gmt_thread.in_lock = false;
	int signal = gmt_thread.deferred_signal;
	if (signal) {
		gmt_thread.deferred_signal = 0;
		raise(signal);
	}
}

/* The lock is not fair: without the rest, no waiting thread would get it. */
void gmt_lock_give_way(void)
{
	if (!sleepers)
		return;
	gmt_unlock();
	nanosleep(&(struct timespec){ .tv_nsec = GIVE_WAY_NS }, NULL);
	gmt_lock();
}

enum taking { NOT_TAKEN, TAKEN, TAKEN_IN_HANDLER, TAKINGS };

/* A stack with one digit for each fork under way, since a handler may fork inside a fork. */
static __thread volatile uint64_t takings __attribute__((tls_model("initial-exec")));

/* A thread that was only waiting must get the lock, or the child would wait for its holder for
 * ever. For an instant on either side a holder looks like a waiter, so this gives up in time. */
void gmt_lock_for_fork(void)
{
	enum taking taking = gmt_thread.in_lock ? NOT_TAKEN : TAKEN;
	if (taking == TAKEN)
		gmt_lock();
	for (int ms = 0; taking == NOT_TAKEN && !gmt_thread.owns_lock && ms < FORK_WAIT_MS; ms++) {
		if (pthread_mutex_trylock(&mutex) == 0)
			taking = TAKEN_IN_HANDLER;
		else
			gmt_clock_sleep_ms(1);
	}
	takings = takings * TAKINGS + taking;
}

void gmt_unlock_after_fork(void)
{
	enum taking taking = takings % TAKINGS;
	takings /= TAKINGS;
	if (taking == TAKEN)
		gmt_unlock();
	else if (taking == TAKEN_IN_HANDLER)
		pthread_mutex_unlock(&mutex);
}

GMT_AFTER_FORK(reset)
{
	gmt_thread.deferred_signal = 0;
	sleepers = 0;
}
