#include "tracer/stacks/language.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "tracer/core/symbols.h"
#include "tracer/stacks/python.h"

static const struct gmt_language *const readers[] = { &gmt_python };

/* Runtimes that own their buffers and have no reader, by a symbol that each exports. */
static const struct {
	const char *symbol;
	const char *name;
} unread[] = {
	{ "jl_ver_major", "julia" },
	{ "R_GlobalContext", "r" },
	{ "JNI_GetCreatedJavaVMs", "java" },
};

static const struct gmt_language *found[GMT_LENGTH(readers)];
static _Atomic size_t found_count;

static uint64_t hash_all(void)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < found_count; i++)
		hash = gmt_hash_word(hash, found[i]->hash());
	return hash;
}

uint64_t (*_Atomic gmt_languages_hash)(void) = hash_all;

const char *gmt_languages_init(void)
{
	for (size_t i = 0; i < GMT_LENGTH(readers); i++) {
		if (readers[i]->init()) {
			found[found_count] = readers[i];
			found_count++;
		}
	}
	if (found_count == 1)
		gmt_languages_hash = found[0]->hash;
	if (found_count)
		return found[0]->name;
	for (size_t i = 0; i < GMT_LENGTH(unread); i++)
		if (gmt_symbols_find(RTLD_DEFAULT, unread[i].symbol))
			return unread[i].name;
	return NULL;
}

void gmt_python_init(void)
{
	gmt_languages_init();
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

bool gmt_languages_before_free(void)
{
	bool is_teardown = false;
	for (size_t i = 0; i < found_count; i++)
		is_teardown |= found[i]->before_free && found[i]->before_free();
	return is_teardown;
}
