/* Follows CuPy's arrays without its memory hooks, which cost four Python calls for each. All of
 * this runs with the GIL. */
#pragma once

#include "tracer/core/adapter.h"

/* Takes what PyInit_memory returned, and wraps the module's methods once it has run. A version
 * that is not known is left alone. */
void gmt_cupy_direct_start(void *definition, const struct gmt_adapter *adapter);

/* The answer when CuPy asks whether there are hooks. It is 0 only if a wrapper will report this
 * block, so whatever the wrappers miss still reaches our hook. */
int gmt_cupy_direct_has_hooks(int (*has_own)(int skip_dispatch));

/* A pool has given up on a request, and holds no lock. */
void gmt_cupy_failed(const struct gmt_adapter *adapter, uint32_t ordinal, uint64_t bytes);
