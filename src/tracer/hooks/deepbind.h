/* A library that is opened with RTLD_DEEPBIND binds to its own dependencies before us, and so do
 * those that it brings in. The flag is left alone. Instead, their import tables are patched once
 * they have loaded, which is too late only for calls that their constructors make. */
#pragma once

/* Patches libraries that were opened by a bare name since the last call. With none, it calls
 * nothing. Takes the loader's lock, and keeps errno. */
void gmt_deepbind_patch(void);
