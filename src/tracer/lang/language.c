#include "tracer/lang/language.h"

void gmt_language_set_collection(uint64_t number)
{
	if (number)
		gmt_thread.collection = number | GMT_SET_BY_READER;
}

__attribute__((noinline)) bool gmt_code_is_running(const struct gmt_code *code)
{
	struct gmt_native_stack native;
	gmt_native_read(GMT_ANCHOR(), &native);
	for (size_t i = 0; i < native.depth; i++)
		if (native.pcs[i] - 1 - code->start < code->bytes)
			return true;
	return false;
}
