/* Another interposer, written in the usual way. It says what passes through it. With HOOKS_DLSYM it
 * also hooks dlsym, as GPU-sharing libraries do. */
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#ifdef HOOKS_DLSYM
static void *find(void *handle, const char *name)
{
	void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
	if (!real)
		real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
	void *volatile found = real(handle, name);
	return found;
}

void *dlsym(void *handle, const char *name)
{
	if (strcmp(name, "cuMemAlloc_v2") == 0 && handle != RTLD_NEXT)
		printf("rival: dlsym\n");
	return find(handle, name);
}
#else
#define find dlsym
#endif

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
	CUresult (*next)(CUdeviceptr *, size_t) = find(RTLD_NEXT, "cuMemAlloc_v2");
	printf("rival: cuMemAlloc %zu\n", bytes);
	return next(address, bytes);
}

int cudaMalloc(void **address, size_t bytes);
int cudaMalloc(void **address, size_t bytes)
{
	int (*next)(void **, size_t) = find(RTLD_NEXT, "cudaMalloc");
	printf("rival: cudaMalloc %zu\n", bytes);
	return next(address, bytes);
}

int ioctl(int fd, unsigned long request, ...)
{
	int (*next)(int, unsigned long, ...) = find(RTLD_NEXT, "ioctl");
	va_list arguments;
	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	if (request == FIONREAD)
		printf("rival: ioctl\n");
	return next(fd, request, argument);
}

sighandler_t signal(int sig, sighandler_t handler)
{
	sighandler_t (*next)(int, sighandler_t) = find(RTLD_NEXT, "signal");
	printf("rival: signal %d\n", sig);
	return next(sig, handler);
}
