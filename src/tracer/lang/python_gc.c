#include "tracer/lang/python_gc.h"

#include "tracer/core/fork.h"
#include "tracer/lang/cpython.h"
#include "tracer/lang/python.h"

enum { DEFERRED = -(1 << 30), LINK_FLAGS = 3 };

/* PyGC_Head, which lies just before its object, and the head of a generation's circular list. */
struct links {
	uintptr_t next;
	uintptr_t previous;
};
struct generation {
	struct links head;
	int threshold;
	int count;
};

static struct generation *young;
static int deferrals;
static int saved_count;

/* The newest object is the last of the young generation, so it links to that list's head. */
static struct generation *find_young(void)
{
	const struct links *list = gmt_python_is_known() ? gmt_py.PyList_New(0) : NULL;
	struct generation *found =
		list ? (struct generation *)(list[-1].next & ~(uintptr_t)LINK_FLAGS) : NULL;
	gmt_py.Py_DecRef((void *)list);
	return found;
}

bool gmt_python_gc_defer(void)
{
	if (!deferrals && !(young = find_young()))
		return false;
	deferrals++;
	if (young->count >= 0) {
		saved_count = young->count;
		young->count = DEFERRED;
	}
	return true;
}

static void restore_count(void)
{
	if (young->count < 0)
		young->count = saved_count;
}

void gmt_python_gc_resume(void)
{
	if (!--deferrals)
		restore_count();
}

GMT_AFTER_FORK(reset)
{
	if (deferrals)
		restore_count();
	deferrals = 0;
}
