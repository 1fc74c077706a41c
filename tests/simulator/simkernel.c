/* Stands in for the kernel driver. Preloaded after the tracer, it makes the simulated driver's
 * requests succeed. Without it they fail, and the tracer sees none, as under WSL 2. */
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "machine.h"

SIM_EXPORT int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	return fd == SIM_KERNEL_FD ? 0 : (int)syscall(SYS_ioctl, fd, request, argument);
}
