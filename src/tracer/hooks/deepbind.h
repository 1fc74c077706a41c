/* A library that is opened with RTLD_DEEPBIND binds to its own dependencies before us, and so do
 * they. The flag is left alone. Instead, their import tables are patched after they have loaded. */
#pragma once

/* Patches whatever has been loaded since the last call. Does nothing, and calls nothing, in a
 * process that has never used the flag. Takes the loader's lock, and keeps errno. */
void gmt_deepbind_patch(void);
