/* A plugin that opens other libraries, and has a run path of its own for them. */
#include <dlfcn.h>

void *open_library(const char *name, int flags);

void *open_library(const char *name, int flags)
{
	void *volatile handle = dlopen(name, flags);
	return handle;
}
