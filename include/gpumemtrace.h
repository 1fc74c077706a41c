/* gpumemtrace: optional calls for a program that wants to name its own steps.
 *
 * There is nothing to link. Without libgpumemtrace.so preloaded, these do nothing. */
#ifndef GPUMEMTRACE_H
#define GPUMEMTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Its address is read from the global offset table, which is filled in at load time even in a
 * program that is not position-independent. An ordinary weak reference there would be settled as
 * null when the program is linked. */
typedef void (*gpumemtrace_mark_fn)(const char *name);
static __inline__ gpumemtrace_mark_fn gpumemtrace_find_mark(void)
{
#if defined(__x86_64__) && defined(__linux__)
	gpumemtrace_mark_fn function;
	__asm__(".weak gpumemtrace_mark_v1\n\t"
		"{movq gpumemtrace_mark_v1@GOTPCREL(%%rip), %0"
		"|mov %0, QWORD PTR gpumemtrace_mark_v1@GOTPCREL[rip]}"
		: "=r"(function));
	return function;
#else
	return 0;
#endif
}

/* Whether the library is loaded. */
static __inline__ int gpumemtrace_is_loaded(void)
{
	return gpumemtrace_find_mark() ? 1 : 0;
}

/* Says that the step called `name` has come round again. The report gives, for each name, how
 * often it came and how much was live the first and the last time. Allocations on either side of
 * a mark count as separate occasions when growth is judged. The name is copied. Thread-safe. */
static __inline__ void gpumemtrace_mark(const char *name)
{
	gpumemtrace_mark_fn function = gpumemtrace_find_mark();
	if (function)
		function(name);
}

#ifdef __cplusplus
}
#endif

#endif
