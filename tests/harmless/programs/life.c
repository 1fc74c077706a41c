/* The ways in which a process begins, multiplies, changes and ends. */
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <gpumemtrace.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "runtime/runtime.h"

enum { FORKS = 50 };

static atomic_bool stop;

/* In neighbour.c, whose constructor runs before the tracer's. */
extern pthread_mutex_t allocator_lock;
extern void (*before_fork)(void);

static void *allocate_under_lock(void *unused)
{
	use_gpu();
	while (!stop) {
		pthread_mutex_lock(&allocator_lock);
		gpumemtrace_mark("locked");
		allocate_and_free();
		pthread_mutex_unlock(&allocator_lock);
		sched_yield();
	}
	return unused;
}

static void *mark_without_cuda(void *unused)
{
	while (!stop)
		gpumemtrace_pool_named("pool");
	return unused;
}

static void fork_beside(void *(*body)(void *))
{
	int fine = 0;
	pthread_t thread = start_thread(body, NULL);
	for (int i = 0; i < FORKS && fine == i; i++) {
		sleep_ms(1);
		pid_t child = fork();
		if (!child) {
			gpumemtrace_pool_named("in child");
			exit(3);
		}
		fine += wait_for(child) == 3;
	}
	stop = true;
	join_thread(thread);
	fact("fine", fine);
}

static void fork_beside_an_allocator(void)
{
	fork_beside(allocate_under_lock);
}

static void fork_before_cuda(void)
{
	fork_beside(mark_without_cuda);
}

static void *cached;

static void empty_cache(void)
{
	CHECK(cudaFree(cached));
}

static void free_in_fork_handler(void)
{
	CHECK(cudaMalloc(&cached, 6 * MIB));
	before_fork = empty_cache;
	pid_t child = fork();
	if (!child)
		_exit(3);
	fact("child", wait_for(child));
}

/* None of these runs the fork handlers, and the first two share our memory. */
static void make_children_in_other_ways(void)
{
	pid_t child;
	char *const arguments[] = { "sh", "-c", "exit 5", NULL };
	use_gpu();
	allocate(6 * MIB); /* @before_children */
	CHECK(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ));
	fact("spawned", wait_for(child));

	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (!child)
		_exit(6);
	fact("vforked", wait_for(child));

	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child)
		exit(7);
	fact("cloned", wait_for(child));
	allocate(8 * MIB); /* @after_children */
}

static void describe_inheritance(void)
{
	sigset_t blocked;
	struct sigaction action;
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number < SIGSYS; number++)
		if (sigaction(number, NULL, &action) == 0)
			printf("signal %d: blocked %d, default %d\n", number,
			       sigismember(&blocked, number), action.sa_handler == SIG_DFL);
	for (int fd = 0; fd < 100; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("descriptor %d\n", fd);
	fact("alarm", alarm(0));
	fact("has_children", waitpid(-1, NULL, WNOHANG | __WALL) != -1);
	use_gpu();
	allocate(8 * MIB); /* @after_exec */
}

static void execute(void)
{
	signal(SIGUSR2, SIG_IGN);
	use_gpu();
	allocate(6 * MIB);
	take_snapshot();
	/* The report is printed after its snapshot is written. */
	sleep_ms(500);
	execl("/proc/self/exe", "life", "describe-inheritance", NULL);
}

static void change_folder(void)
{
	CHECK(chdir(scenario_argument(0)));
	CHECK(clearenv());
	use_gpu();
	allocate(6 * MIB); /* @elsewhere */
}

static void say_goodbye(void)
{
	printf("exit handler\n");
}

static void *outlive_main(void *unused)
{
	sleep_ms(100);
	use_gpu();
	allocate(6 * MIB); /* @last_thread */
	printf("unflushed\n");
	return unused;
}

static void leave_main_thread(void)
{
	CHECK(atexit(say_goodbye));
	if (*scenario_argument(0) == '1')
		use_gpu();
	start_thread(outlive_main, NULL);
	pthread_exit(NULL);
}

static void *call_while_cancelled(void *progress)
{
	pthread_cancel(pthread_self());
	use_gpu();
	allocate(6 * MIB); /* @cancelled */
	++*(int *)progress;
	if (*scenario_argument(0) == '1')
		exit(4);
	pthread_testcancel();
	++*(int *)progress;
	return NULL;
}

static void cancel_before_calls(void)
{
	int progress = 0;
	fact("cancelled",
	     join_thread(start_thread(call_while_cancelled, &progress)) == PTHREAD_CANCELED);
	fact("progress", progress);
}

static void *allocate_first(void *unused)
{
	use_gpu();
	allocate(6 * MIB); /* @small_stack */
	return unused;
}

static void use_small_stacks(void)
{
	pthread_attr_t attributes;
	CHECK(pthread_attr_init(&attributes));
	CHECK(pthread_attr_setstacksize(&attributes, strtoul(scenario_argument(0), NULL, 10)));
	CHECK(pthread_setattr_default_np(&attributes));
	join_thread(start_thread(allocate_first, NULL));
}

/* As a Fortran program does that was built with -ffpe-trap. */
static void trap_arithmetic(void)
{
	feenableexcept(FE_ALL_EXCEPT);
	use_gpu();
	gpumemtrace_pool *pool = gpumemtrace_pool_named("pool");
	gpumemtrace_pool_grow_begin(pool);
	char *segment = (char *)allocate(2 * MIB);
	gpumemtrace_pool_grow_end(pool);
	for (int i = 0; i < 100; i++) {
		allocate(2 * MIB); /* @trapping */
		gpumemtrace_pool_alloc(pool, segment, 1000);
		sleep_ms(1);
		allocate_and_free();
		gpumemtrace_pool_free(pool, segment);
	}
	take_snapshot();
	fact("traps", fegetexcept());
}

static sigjmp_buf timeout;

static void on_alarm(int number)
{
	siglongjmp(timeout, number);
}

__attribute__((noinline)) static void give_up_waiting(void)
{
	if (!sigsetjmp(timeout, true))
		CHECK(cuCtxSynchronize());
}

/* Its array lies where the frames of the wait were. */
__attribute__((noinline)) static bool allocate_further_down(void)
{
	volatile unsigned char filled[1 << 14];
	bool is_intact = true;
	for (size_t i = 0; i < sizeof(filled); i++)
		filled[i] = 0;
	allocate(6 * MIB); /* @further_down */
	for (size_t i = 0; i < sizeof(filled); i++)
		is_intact &= filled[i] == 0;
	return is_intact;
}

static void jump_out_of_a_wait(void)
{
	CUdeviceptr buffer;
	signal(SIGALRM, on_alarm);
	use_gpu();
	give_up_waiting();
	CHECK(cuMemAlloc(&buffer, 4 * MIB)); /* @further_up */
	give_up_waiting();
	fact("intact", allocate_further_down());
}

static void load_plugin(void)
{
	use_gpu();
	allocate(6 * MIB);
	load(scenario_argument(0));
	fprintf(stderr, "program: loaded\n");
}

static void idle(void)
{
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "fork-beside-an-allocator", fork_beside_an_allocator },
		{ "fork-before-cuda", fork_before_cuda },
		{ "free-in-fork-handler", free_in_fork_handler },
		{ "make-children-in-other-ways", make_children_in_other_ways },
		{ "execute", execute },
		{ "describe-inheritance", describe_inheritance },
		{ "change-folder", change_folder },
		{ "leave-main-thread", leave_main_thread },
		{ "cancel-before-calls", cancel_before_calls },
		{ "use-small-stacks", use_small_stacks },
		{ "trap-arithmetic", trap_arithmetic },
		{ "jump-out-of-a-wait", jump_out_of_a_wait },
		{ "load-plugin", load_plugin },
		{ "idle", idle },
	};
	fact("errno_at_start", errno);
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
