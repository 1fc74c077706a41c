/* Opens a library as R's torch package opens libtorch, and calls its work(). */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND) : NULL;
	int (*work)(void) = library ? (int (*)(void))dlsym(library, "work") : NULL;
	if (!work) {
		fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: deepbind_host LIBRARY");
		return 2;
	}
	return work();
}
