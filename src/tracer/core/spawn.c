#include "tracer/core/spawn.h"

#include <errno.h>
#include <fpu_control.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "tracer/core/fork.h"
#include "tracer/core/thread.h"

enum { MIN_STACK_BYTES = 2 << 20, DEFAULT_MXCSR = 0x1F80 };

static _Atomic uint32_t running;

static void count_out(void *unused)
{
	(void)unused;
	running--;
}

static void *run(void *data)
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
	/* Python ends a thread that waits for the GIL while it shuts down. */
	pthread_cleanup_push(count_out, NULL);
	((struct gmt_task *)data)->run(data);
	pthread_cleanup_pop(1);
	return NULL;
}

bool gmt_spawn(struct gmt_task *task)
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
	bool started = pthread_create(&thread, &attributes, run, task) == 0;
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_attr_destroy(&attributes);
	if (started)
		pthread_detach(thread);
	return started;
}

static void serve(struct gmt_task *task)
{
	struct gmt_worker *worker = (struct gmt_worker *)task;
	if (worker->set_up)
		worker->set_up();
	for (;;) {
		while (sem_wait(&worker->asked) != 0)
			;
		worker->work(worker->data);
		sem_post(&worker->done);
	}
}

bool gmt_worker_start(struct gmt_worker *worker)
{
	if (worker->task.run)
		return true;
	worker->task.run = serve;
	if (sem_init(&worker->asked, 0, 0) != 0 || sem_init(&worker->done, 0, 0) != 0 ||
	    !gmt_spawn(&worker->task))
		worker->task.run = NULL;
	return worker->task.run != NULL;
}

bool gmt_worker_run(struct gmt_worker *worker, void (*work)(void *data), void *data, long wait_s)
{
	if (!gmt_worker_start(worker)) {
		work(data);
		return true;
	}
	if (worker->is_late && sem_trywait(&worker->done) != 0)
		return false;
	worker->work = work;
	worker->data = data;
	sem_post(&worker->asked);

	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += wait_s;
	do
		worker->is_late =
			wait_s ? sem_timedwait(&worker->done, &deadline) : sem_wait(&worker->done);
	while (worker->is_late && errno == EINTR);
	return !worker->is_late;
}

uint32_t gmt_spawn_count(void)
{
	return running;
}

GMT_AFTER_FORK(reset)
{
	running = 0;
}
