#include "tracer/lang/cpython.h"

#include <dlfcn.h>

#include "tracer/loader/dlsym.h"

GMT_HOT_DATA struct gmt_cpython gmt_py;

#define FUNCTION(result, name, ...) DATA(name)
#define DATA(name) { #name, offsetof(struct gmt_cpython, name) },
static const struct gmt_import imports[] = { GMT_CPYTHON(FUNCTION, DATA) };

bool gmt_cpython_load(void)
{
	struct gmt_cpython found;
	if (!gmt_dl_find(RTLD_DEFAULT, imports[0].name) ||
	    gmt_dl_import(RTLD_DEFAULT, imports, GMT_LENGTH(imports), &found) != 0)
		return false;
	gmt_lock();
	if (!gmt_py.Py_IsInitialized)
		gmt_py = found;
	gmt_unlock();
	return true;
}
