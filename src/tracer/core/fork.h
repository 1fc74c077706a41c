/* A forked child holds none of its parent's GPU memory, and has none of its threads. Each module
 * with state that is wrong there registers its own reset. */
#pragma once

/* Begins the definition of a module's reset. It runs in the child with the lock held, in no
 * particular order, so it touches nothing of another module's and calls nothing that waits. */
#define GMT_AFTER_FORK(name) \
	static void name(void); \
	static void (*const name##_entry)(void) __attribute__((used, section("gmt_resets"))) = \
		name; \
	static void name(void)

static inline void gmt_fork_reset(void)
{
	/* The linker marks the ends of the section. */
	extern void (*const __start_gmt_resets[])(void) __attribute__((visibility("hidden")));
	extern void (*const __stop_gmt_resets[])(void) __attribute__((visibility("hidden")));
	for (void (*const *reset)(void) = __start_gmt_resets; reset != __stop_gmt_resets; reset++)
		(*reset)();
}
