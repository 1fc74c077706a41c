/* A plugin whose constructor waits for a thread. Until that has ended the loader's lock is held,
 * so it must not need the loader for calls that are fine in a signal handler. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

static void *call_libc(void *unused)
{
	int waiting;
	struct sigaction action;
	printf("%d", sigaction(SIGINT, NULL, &action));
	printf(" %d", signal(SIGURG, SIG_IGN) == SIG_DFL);
	printf(" %d", sysv_signal(SIGURG, SIG_DFL) == SIG_IGN);
	printf(" %d\n", ioctl(-1, FIONREAD, &waiting));
	return unused;
}

__attribute__((constructor)) static void begin(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, call_libc, NULL) == 0)
		pthread_join(thread, NULL);
}
