#include "tracer/lang/language.h"

void gmt_language_set_collection(uint64_t number)
{
	if (number)
		gmt_thread.collection = number | GMT_SET_BY_READER;
}

/* Each free asks, and a collection makes thousands from one stack. */
static __thread struct {
	const struct gmt_code *code;
	const struct gmt_known_stack *stack;
} latest_without __attribute__((tls_model("initial-exec")));

__attribute__((noinline)) bool gmt_code_is_running(const struct gmt_code *code)
{
	uintptr_t anchor = GMT_ANCHOR();
	if (latest_without.code == code && gmt_native_matches(anchor, latest_without.stack))
		return false;
	const struct gmt_known_stack *known = gmt_native_recognise(anchor);
	if (known && gmt_native_passes_through(known, code->start, code->bytes))
		return true;
	if (known) {
		latest_without.stack = known;
		latest_without.code = code;
		return false;
	}

	struct gmt_native_stack native;
	gmt_native_read(anchor, &native);
	for (size_t i = 0; i < native.depth; i++)
		if (native.pcs[i] - 1 - code->start < code->bytes)
			return true;
	return false;
}
