/* Tensors that a framework makes for itself when a feature is first used, and then keeps. */
#pragma once

#include "tracer/stacks/callsite.h"

/* Needs the lock, and reads libtorch's symbol table once for each of its frames that is new. */
bool gmt_first_use_includes(const struct gmt_callsite *callsite);
