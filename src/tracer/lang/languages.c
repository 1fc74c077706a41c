#include "tracer/lang/languages.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

extern const struct gmt_language gmt_julia, gmt_r, gmt_python;

/* The one whose collector matters most comes first. */
static const struct gmt_language *const readers[] = { &gmt_julia, &gmt_r, &gmt_python };

static const char *_Atomic name;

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
	gmt_language_forget_collection();
	for (size_t i = 0; i < found_count; i++)
		is_teardown |= found[i]->before_free && found[i]->before_free();
	errno = saved_errno;
	return is_teardown;
}

GMT_HOT_DATA uint64_t (*_Atomic gmt_languages_hash)(void) = hash_all;
GMT_HOT_DATA bool (*_Atomic gmt_languages_before_free)(void) = before_free_all;
GMT_HOT_DATA bool (*_Atomic gmt_languages_before_hashed_free)(void);

void gmt_languages_init(void)
{
	for (size_t i = 0; i < GMT_LENGTH(readers); i++) {
		if (readers[i]->init()) {
			found[found_count] = readers[i];
			found_count++;
		}
	}
	if (found_count == 1 && found[0]->keeps_errno) {
		gmt_languages_hash = found[0]->hash;
		gmt_languages_before_free = found[0]->before_free;
		gmt_languages_before_hashed_free = found[0]->before_hashed_free;
	}
	/* Java has no reader, but its buffers are a collector's too. */
	name = found_count					    ? found[0]->name
	       : gmt_dl_find(RTLD_DEFAULT, "JNI_GetCreatedJavaVMs") ? "java"
								    : NULL;
}

const char *gmt_languages_name(void)
{
	return name;
}

bool gmt_languages_collect_on_failure(void)
{
	return name && !(found_count && found[0]->counts_references);
}

bool gmt_languages_need_libgcc(void)
{
	for (size_t i = 0; i < found_count; i++)
		if (found[i]->needs_libgcc)
			return true;
	return false;
}

const struct gmt_language *gmt_languages_with_walker(void)
{
	return found_count && found[0]->walker && *found[0]->can_walk ? found[0] : NULL;
}

void gmt_languages_before_exit(bool is_orderly)
{
	for (size_t i = 0; i < found_count; i++)
		if (found[i]->before_exit)
			found[i]->before_exit(is_orderly);
}

void gmt_languages_read(struct gmt_raw_stack *raw)
{
	for (size_t i = 0; i < found_count; i++)
		found[i]->read(raw);
}
