#include "tracer/lang/language.h"

#include <errno.h>

__thread const struct gmt_known_stack *gmt_language_stack;

/* Each free asks, and a collection makes thousands from one stack. */
static __thread struct {
	const struct gmt_code *code;
	const struct gmt_known_stack *stack;
} latest_without __attribute__((tls_model("initial-exec")));

/* The anchor's frame must stay while it runs. */
GMT_INLINE bool is_on_new_stack(uintptr_t anchor, const struct gmt_code *code)
{
	int saved_errno = errno;
	struct gmt_native_stack native;
	gmt_native_read(anchor, &native);
	errno = saved_errno;
	for (size_t i = 0; i < native.depth; i++)
		if (gmt_native_returns_into(native.pcs[i], code->start, code->bytes))
			return true;
	return false;
}

__attribute__((noinline)) bool gmt_code_is_running(const struct gmt_code *code)
{
	uintptr_t anchor = GMT_ANCHOR();
	if (latest_without.code == code && gmt_native_matches(anchor, latest_without.stack))
		return false;
	const struct gmt_known_stack *known = gmt_native_recognise(anchor);
	if (!known)
		return is_on_new_stack(anchor, code);
	if (gmt_native_passes_through(known, code->start, code->bytes))
		return true;
	latest_without.stack = known;
	latest_without.code = code;
	return false;
}
