/* cudaMalloc, cudaFree and their relatives, as a shared runtime exports them.
 *
 * The driver hooks beneath normally see each of these, and then it counts once, there. These hooks
 * record only what did not get that far: calls that reach the driver by a route that we do not
 * know, and frees that the runtime turns away because it has shut down. */
#pragma once

#include "base/util.h"

bool gmt_runtime_is_hooked(const char *symbol);
