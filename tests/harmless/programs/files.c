/* What a program does with its descriptors and limits. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

enum { BUFFERS = 20000, REPORTS = 3, FILES = 6, CLOSE_RANGE_CALL = 436 };

static void refuse_call(unsigned number, unsigned error)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { LENGTH(code), code };
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

/* Returns how many of the files got a number other than the lowest, or were closed or written. */
static int reopen_all_files(void)
{
	int disturbed = 0;
	struct stat status;
	for (int fd = STDERR_FILENO + 1; fd < 32; fd++)
		close(fd);
	for (int i = 0; i < FILES; i++)
		disturbed += open(".", O_TMPFILE | O_RDWR, 0600) != STDERR_FILENO + 1 + i;
	sleep_ms(1);
	for (int i = 0; i < FILES; i++)
		disturbed += fstat(STDERR_FILENO + 1 + i, &status) != 0 || status.st_size;
	return disturbed;
}

/* With many buffers, a snapshot takes a while to write. */
static void close_files_amid_snapshots(void)
{
	int disturbed = 0;
	int ends[2];
	if (strcmp(scenario_argument(0), "older-kernel") == 0)
		refuse_call(CLOSE_RANGE_CALL, ENOSYS);
	CHECK(pipe(ends));
	use_gpu();
	for (int i = 0; i < BUFFERS; i++)
		allocate(512);
	while (is_traced() && !count_snapshots("checkpoint"))
		sleep_ms(1);
	close(ends[1]);
	fact("pipe_ended", poll(&(struct pollfd){ .fd = ends[0] }, 1, 10000));

	for (size_t i = 0; i < REPORTS && !disturbed; i++) {
		if (is_traced())
			raise(SIGUSR1);
		do
			disturbed += reopen_all_files();
		while (is_traced() && !disturbed && count_snapshots("signal") <= i);
	}
	fact("disturbed", disturbed);
}

static void work(void)
{
	use_gpu();
	allocate(6 * MIB); /* @work */
}

static void close_stderr(void)
{
	const char *how = scenario_argument(0);
	CHECK(strcmp(how, "fclose") == 0 ? fclose(stderr) : close(STDERR_FILENO));
	int flags = O_WRONLY | O_CREAT | O_TRUNC | (strcmp(how, "close") == 0 ? O_CLOEXEC : 0);
	if (strcmp(how, "leave-closed") != 0) {
		fact("number", open("results", flags, 0600));
		REQUIRE(write(STDERR_FILENO, "data", 4) == 4);
	}
	work();
	take_snapshot();
}

static void break_stderr(void)
{
	int ends[2];
	CHECK(pipe(ends));
	REQUIRE(dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
	close(ends[0]);
	signal(SIGPIPE, SIG_DFL);
	use_gpu();
	allocate_and_free();
	take_snapshot();
}

static void limit(int resource, rlim_t value)
{
	CHECK(setrlimit(resource, &(struct rlimit){ value, value }));
}

static void limit_file_size(void)
{
	signal(SIGXFSZ, SIG_DFL);
	limit(RLIMIT_FSIZE, 100);
	work();
}

static void use_up_descriptors(void)
{
	void *nvml = load("libnvidia-ml.so.1");
	limit(RLIMIT_NOFILE, 20);
	use_gpu();
	while (dup(STDIN_FILENO) >= 0)
		;
	allocate(6 * MIB); /* @no_descriptors */
	fact("has_nvml", nvml != NULL);
}

static void forbid_threads(void)
{
	refuse_call(SYS_clone3, ENOSYS);
	refuse_call(SYS_clone, EAGAIN);
	work();
}

static void forbid_shared_memory(void)
{
	refuse_call(SYS_shmget, ENOSYS);
	work();
	take_snapshot();
}

/* Root may write anywhere, so it first becomes nobody. */
static void drop_privileges(void)
{
	load("libnvidia-ml.so.1");
	if (geteuid() == 0)
		CHECK(setuid(65534));
	work();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "close-files-amid-snapshots", close_files_amid_snapshots },
		{ "close-stderr", close_stderr },
		{ "break-stderr", break_stderr },
		{ "limit-file-size", limit_file_size },
		{ "use-up-descriptors", use_up_descriptors },
		{ "forbid-threads", forbid_threads },
		{ "forbid-shared-memory", forbid_shared_memory },
		{ "drop-privileges", drop_privileges },
		{ "work", work },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
