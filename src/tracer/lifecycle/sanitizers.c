/* GCC's AddressSanitizer refuses to start if any library is loaded before it, for fear that the
 * library replaces malloc. Ours does not. A program's own default options come before these. */
#include "tracer/loader/dlsym.h"

GMT_EXPORT const char *gmt_asan_options(void) __asm__("__asan_default_options");
GMT_UNSANITIZED const char *gmt_asan_options(void)
{
	static char options[1024] = "verify_asan_link_order=0:";
	static void *_Atomic slot;
	const char *(*next)(void) = gmt_dl_next(&slot, "__asan_default_options");
	/* The sanitizer's string functions do not work yet. */
	const volatile char *others = next ? next() : NULL;
	for (size_t at = sizeof("verify_asan_link_order=0:") - 1;
	     others && *others && at + 1 < sizeof(options); at++)
		options[at] = *others++;
	return options;
}
