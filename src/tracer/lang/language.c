#include "tracer/lang/language.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>

#include "tracer/core/thread.h"
#include "tracer/loader/dlsym.h"

/* Python sets gmt_thread.collection itself, from a callback. */
#define SET_BY_READER (UINT64_C(1) << 63)

static const struct gmt_language *const readers[] = { &gmt_julia, &gmt_r, &gmt_python };

static const struct gmt_language *found[GMT_LENGTH(readers)];
static _Atomic size_t found_count;

static uint64_t hash_all(void)
{
	int saved_errno = errno;
	uint64_t hash = 0;
	for (size_t i = 0; i < found_count; i++)
		hash = gmt_hash_word(hash, found[i]->hash());
	errno = saved_errno;
	return hash;
}

static bool before_free_all(void)
{
	int saved_errno = errno;
	bool is_teardown = false;
	if (gmt_thread.collection & SET_BY_READER)
		gmt_thread.collection = 0;
	for (size_t i = 0; i < found_count; i++)
		is_teardown |= found[i]->before_free && found[i]->before_free();
	errno = saved_errno;
	return is_teardown;
}

GMT_HOT_DATA uint64_t (*_Atomic gmt_languages_hash)(void) = hash_all;
GMT_HOT_DATA bool (*_Atomic gmt_languages_before_free)(void) = before_free_all;

const char *gmt_languages_init(void)
{
	for (size_t i = 0; i < GMT_LENGTH(readers); i++) {
		if (readers[i]->init()) {
			found[found_count] = readers[i];
			found_count++;
		}
	}
	/* Python's own two leave errno alone. */
	if (found_count == 1 && found[0] == &gmt_python) {
		gmt_languages_hash = gmt_python.hash;
		gmt_languages_before_free = gmt_python.before_free;
	}
	if (found_count)
		return found[0]->name;
	/* It has no reader, but its buffers are a collector's too. */
	return gmt_symbols_find(RTLD_DEFAULT, "JNI_GetCreatedJavaVMs") ? "java" : NULL;
}

bool gmt_languages_need_libgcc(void)
{
	for (size_t i = 0; i < found_count; i++)
		if (found[i]->needs_libgcc)
			return true;
	return false;
}

void gmt_languages_read(struct gmt_draft *draft)
{
	for (size_t i = 0; i < found_count; i++)
		found[i]->read(draft);
}

void gmt_language_set_collection(uint64_t number)
{
	if (number)
		gmt_thread.collection = number | SET_BY_READER;
}

struct gmt_code gmt_code_find(void *handle, const char *name)
{
	Dl_info info;
	const ElfW(Sym) *symbol = NULL;
	void *start = gmt_symbols_find(handle, name);
	if (!start || !dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
		return (struct gmt_code){ 0 };
	return (struct gmt_code){ (uintptr_t)start, symbol->st_size };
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
