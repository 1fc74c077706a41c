/* Tells the methods of torch's modules and optimizers from other functions. R calls them directly,
 * under whatever name the caller has for them, so no frame of the package's shows it. */
#pragma once

#include "tracer/lang/r_objects.h"

/* Such as "(forward pass)", which no call can be named, or NULL. The phases in
 * analysis/frameworks/torch.c and the operations in stacks/classify.c go by these. */
const char *gmt_r_method_name(struct gmt_r_reader *reader, const void *function, bool makes_state);

/* Whether optimizers make their state with this function. Lifetimes cannot tell state from a
 * step's temporaries, which outlive it too, as garbage. */
bool gmt_r_makes_state(const char *function);
