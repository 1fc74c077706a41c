/* Finding the real functions behind our exports. None of this goes through our dlsym hook, and
 * none of it changes what dlerror() says. It takes the loader's lock, so resolve early. */
#pragma once

#include "tracer/core/thread.h"

/* From the constructor. */
void gmt_dl_init(void);

/* The dlsym that the program would reach without us: libc's, or a later preload's. */
void *(*gmt_dl_next_dlsym(void))(void *, const char *);

/* `handle` is as for dlsym. RTLD_NEXT means after this library. */
void *gmt_dl_find(void *handle, const char *name);

/* The next definition, looked up once and kept in `*slot`. */
void *gmt_dl_next(void *_Atomic *slot, const char *name);

/* What the library holding `address` would bind to among its own dependencies, or NULL. */
void *gmt_dl_find_near(const void *address, const char *name);

/* A definition in any loaded library but ours, even one loaded with RTLD_LOCAL. The library is
 * kept loaded from then on. */
void *gmt_dl_find_anywhere(const char *name);

/* A handle for a library that is loaded already, or NULL. */
void *gmt_dl_loaded(const char *name);

/* Gives such a handle back. NULL is fine. */
void gmt_dl_close(void *handle);

bool gmt_dl_is_ours(const void *address);

/* Whether it lies in the program or in a preload before ours. Their definitions pass calls on to
 * us, so they are not to be wrapped, and the two searches above skip them. */
bool gmt_dl_is_earlier(const void *address);

/* Fills a struct of pointers from a table of names. Returns how many were not found. */
struct gmt_import {
	const char *name;
	size_t offset;
};
size_t gmt_dl_import(void *handle, const struct gmt_import *imports, size_t count, void *api);

/* Loads a library with RTLD_LOCAL, for good. False unless it has all of the imports. */
bool gmt_dl_load(const char *name, const struct gmt_import *imports, size_t count, void *api);

/* False in a child that was forked while another thread was in dl_iterate_phdr() or dlopen(). That
 * call, and loading a library, would then wait for ever. The first answer may take a second. */
bool gmt_dl_loader_works(void);

/* The extent of the exported function that starts there, which is empty for NULL. */
struct gmt_code {
	uintptr_t start;
	size_t bytes;
};
struct gmt_code gmt_code_at(const void *start);
