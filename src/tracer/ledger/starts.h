/* An ordered set of addresses, by which a pointer into a block leads to the block's start. Every
 * operation takes the same few steps, however many there are. Needs the lock. */
#pragma once

#include "base/util.h"

enum { GMT_START_ALIGNMENT = 256 };

/* False if it is there already, is 0 or misaligned, is beyond any GPU's reach, or if memory ran
 * out. */
bool gmt_starts_add(uint64_t address);

/* Only for one that was added. */
void gmt_starts_remove(uint64_t address);

/* The highest that is not above this address, or 0. */
uint64_t gmt_starts_floor(uint64_t address);

/* The most by which gmt_starts_floor() can be asked. Higher addresses give 0. */
#define GMT_STARTS_LAST ((UINT64_C(1) << 50) - 1)
