#include "tracer/core/thread.h"

#include <pthread.h>
#include <signal.h>

__thread struct gmt_thread gmt_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void gmt_lock(void)
{
	gmt_thread.holds_lock = true;
	pthread_mutex_lock(&mutex);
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
