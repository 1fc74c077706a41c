#include "tracer/core/probe.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, KERNEL_SIGSET_BYTES = 8, NO_SUCH_OPERATION = -1 };

/* The kernel copies the signal set in before it rejects the operation, so the error tells whether
 * the address is readable. This takes no descriptor, and sandboxes allow it. */
static bool page_readable(uintptr_t page)
{
	return page &&
	       syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, page, NULL, KERNEL_SIGSET_BYTES) <
		       0 &&
	       errno == EINVAL;
}

bool gmt_probe_readable(const void *start, size_t bytes)
{
	uintptr_t first = (uintptr_t)start & -(uintptr_t)PAGE_BYTES;
	uintptr_t last = ((uintptr_t)start + bytes - 1) & -(uintptr_t)PAGE_BYTES;
	return page_readable(first) && (last == first || page_readable(last));
}
