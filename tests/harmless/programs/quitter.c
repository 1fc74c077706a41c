/* A plugin that gives up while the loader's lock is held for it. */
#include <stdlib.h>

__attribute__((constructor)) static void give_up(void)
{
	exit(9);
}
