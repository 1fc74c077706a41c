/* Forks in a signal handler, which may have interrupted the tracer or another fork. */
#include <gpumemtrace.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { FORKS = 50 };

static atomic_bool stop;
static atomic_int handler_forks;
static atomic_int fine_children;
static atomic_bool is_child;

static void set_timer(suseconds_t us)
{
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = us }, NULL));
}

/* The child goes back to whatever the signal interrupted. */
static void fork_on_alarm(int number)
{
	(void)number;
	pid_t child = fork();
	is_child = !child;
	if (is_child)
		return;
	fine_children += wait_for(child) == 3;
	if (++handler_forks < FORKS)
		set_timer(500);
}

static void interrupt_with_forks(void (*work)(void))
{
	CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_on_alarm }, NULL));
	set_timer(500);
	while (handler_forks < FORKS && !is_child)
		work();
	if (is_child) {
		gpumemtrace_pool_named("in child");
		_exit(3);
	}
	fact("fine", fine_children);
	use_gpu();
	allocate(6 * MIB); /* @after_forks */
}

static void take_tracers_lock(void)
{
	gpumemtrace_pool_named("pool");
}

static void *contend(void *unused)
{
	while (!stop)
		take_tracers_lock();
	return unused;
}

static void amid_calls(void)
{
	sigset_t alarm_only;
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
	pthread_t thread = start_thread(contend, NULL);
	pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
	interrupt_with_forks(take_tracers_lock);
	stop = true;
	join_thread(thread);
}

static void fork_and_forget(void)
{
	if (!fork())
		_exit(is_child ? 3 : 0);
}

/* As a supervisor does that replaces its workers from a handler. It has only one thread. */
static void amid_forks(void)
{
	interrupt_with_forks(fork_and_forget);
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "amid-calls", amid_calls },
		{ "amid-forks", amid_forks },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
