/* The language runtimes in the process. There may be several, as when R or Julia embeds Python. */
#pragma once

#include "tracer/lang/language.h"

void gmt_languages_init(void);

/* Of the one whose collector matters most, or NULL. */
const char *gmt_languages_name(void);

/* Whether it answers a failed request by collecting garbage and trying again. */
bool gmt_languages_collect_on_failure(void);
bool gmt_languages_need_libgcc(void);

/* The one whose objects can be read, or NULL. */
const struct gmt_language *gmt_languages_with_walker(void);
void gmt_languages_before_exit(bool is_orderly);

/* Each does it for all the runtimes that were found. The first two keep errno. */
GMT_INTERNAL uint64_t (*_Atomic gmt_languages_hash)(void);
GMT_INTERNAL bool (*_Atomic gmt_languages_before_free)(void);
void gmt_languages_read(struct gmt_raw_stack *raw);

/* NULL unless there is one runtime, and it has this. Keeps errno. */
GMT_INTERNAL bool (*_Atomic gmt_languages_before_hashed_free)(void);
