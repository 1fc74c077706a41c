/* Calls of dlsym and dlopen whose answers depend on who is calling. Built three times: as the
 * program, as a library that it loads, and as one that only that library can find. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(INNER)

int answer(void)
{
	return 42;
}

#elif defined(OUTER)

void try_loader(void)
{
	void *inner = dlopen("inner.so", RTLD_NOW);
	int (*answer)(void) = inner ? dlsym(inner, "answer") : NULL;
	printf("run path: %d\n", answer ? answer() : 0);
	printf("own scope: %d\n", dlsym(RTLD_DEFAULT, "try_loader") != NULL);
	printf("next: %d\n", dlsym(RTLD_NEXT, "try_loader") == NULL && dlerror() != NULL);
	/* The preload comes before this library, and after the program. */
	printf("past the preload: %d\n", dlsym(RTLD_NEXT, "gpumemtrace_mark_v1") == NULL);
}

#else

int main(int argc, char **argv)
{
	void *outer = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
	void (*try_loader)(void) = outer ? dlsym(outer, "try_loader") : NULL;
	if (!try_loader)
		return EXIT_FAILURE;
	printf("program's path: %d\n", dlopen("inner.so", RTLD_NOW) == NULL);
	printf("program's scope: %d\n", dlsym(RTLD_DEFAULT, "try_loader") == NULL);
	printf("before the preload: %d\n", dlsym(RTLD_NEXT, "gpumemtrace_mark_v1") != NULL);
	try_loader();
	return EXIT_SUCCESS;
}

#endif
