#pragma once

#include "tracer/dump/dump.h"

/* Keeps, with each failure that has asked for it, the state of its GPU as the collection has it.
 * Later collections include that. */
void gmt_examine_failures(const struct gmt_collection *collection);
