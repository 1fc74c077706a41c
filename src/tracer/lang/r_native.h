/* The walk through what libtorch holds behind R's external pointers: gradients, graphs, and the
 * insides of its own optimizers and modules. None of these has an object in R. */
#pragma once

#include "tracer/lang/walk.h"

/* The names that a user would give come first. What comes after autograd's round may be garbage. */
enum gmt_r_round {
	GMT_R_ROUND_GLOBAL,
	GMT_R_ROUND_CALLS,
	GMT_R_ROUND_PACKAGES,
	GMT_R_ROUND_STACKS,    /* values with no name yet, such as the list that lapply() fills */
	GMT_R_ROUND_AUTOGRAD,  /* through members that are known to be in use */
	GMT_R_ROUND_PRESERVED, /* by C++ code, such as a hook, whose owner is not known */
	GMT_R_ROUND_UNKNOWN,   /* through words that may be stale */
	GMT_R_ROUNDS
};

/* Of steps, above R's own types. */
enum gmt_r_native_type {
	GMT_R_NATIVE_UNKNOWN = 0x80,
	GMT_R_NATIVE_TENSOR,
	GMT_R_NATIVE_GRADIENT,
	GMT_R_NATIVE_NODE,
};

/* For the step of an external pointer. */
void gmt_r_native_enter(struct gmt_walk *walk, uint32_t step, uintptr_t address, bool is_tensor);

/* For a step of one of the types above. */
void gmt_r_native_look_into(struct gmt_walk *walk, uint32_t step);
