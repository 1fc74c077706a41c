/* A preload that fails the tracer's own requests for memory or a thread, and nobody else's: the one
 * numbered STARVE_AT, and with STARVE_ON all that follow. Only the first request by each path of
 * calls has a number, and they are counted in the file STARVE_COUNT. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATH_DEPTH = 3, PATH_SLOTS = 4096 };

void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");

static uintptr_t tracer_start;
static uintptr_t tracer_end;
static long first_failure;
static bool keeps_failing;
static _Atomic long *requests;
static _Atomic uintptr_t paths[PATH_SLOTS];

static int find_tracer(struct dl_phdr_info *info, size_t size, void *data)
{
	(void)size;
	(void)data;
	if (!strstr(info->dlpi_name, "libgpumemtrace"))
		return 0;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_X) {
			tracer_start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
			tracer_end = tracer_start + info->dlpi_phdr[i].p_memsz;
		}
	}
	return 1;
}

/* Being later in the list of preloads, this runs before the tracer's constructor. */
__attribute__((constructor)) static void begin(void)
{
	const char *at = getenv("STARVE_AT");
	const char *count = getenv("STARVE_COUNT");
	int fd = at && count ? open(count, O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;
	if (fd < 0 || ftruncate(fd, sizeof(*requests)) != 0)
		abort();
	requests = mmap(NULL, sizeof(*requests), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	first_failure = strtol(at, NULL, 10);
	keeps_failing = getenv("STARVE_ON");
	backtrace(&(void *){ NULL }, 1); /* loads the unwinder */
	dl_iterate_phdr(find_tracer, NULL);
}

static bool is_ours(const void *address)
{
	return (uintptr_t)address >= tracer_start && (uintptr_t)address < tracer_end;
}

static bool is_new_path(void)
{
	enum { OWN_FRAMES = 3 };
	void *frames[OWN_FRAMES + PATH_DEPTH];
	uintptr_t hash = 1;
	int depth = backtrace(frames, OWN_FRAMES + PATH_DEPTH);
	for (int i = OWN_FRAMES; i < depth && is_ours(frames[i]); i++)
		hash = hash * 1000003 + ((uintptr_t)frames[i] - tracer_start);
	for (uintptr_t slot = hash, known = 0;; slot++, known = 0) {
		if (atomic_compare_exchange_strong(&paths[slot % PATH_SLOTS], &known, hash))
			return true;
		if (known == hash)
			return false;
	}
}

static bool fails(const void *caller)
{
	if (!is_ours(caller))
		return false;
	bool is_due = (is_new_path() && ++*requests == first_failure) ||
		      (keeps_failing && *requests >= first_failure);
	if (is_due)
		errno = ENOMEM;
	return is_due;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	return fails(__builtin_return_address(0))
		       ? MAP_FAILED
		       : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : libc_calloc(nmemb, size);
}

int shmget(key_t key, size_t size, int shmflg)
{
	return fails(__builtin_return_address(0)) ? -1
						  : (int)syscall(SYS_shmget, key, size, shmflg);
}

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
		   void *arg)
{
	__typeof__(&pthread_create) next = dlsym(RTLD_NEXT, "pthread_create");
	return fails(__builtin_return_address(0)) ? EAGAIN
						  : next(newthread, attr, start_routine, arg);
}
