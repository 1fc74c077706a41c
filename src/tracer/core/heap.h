/* The tracer's long-lived memory, apart from the program's malloc. Needs the lock. */
#pragma once

#include "base/util.h"

/* Zeroed. On failure returns NULL and counts a dropped record. */
void *gmt_heap_alloc(size_t bytes);
void gmt_heap_free(void *pointer, size_t bytes);

/* Zeroed pages for what the tracer can do without, so NULL counts as no loss. Needs no lock. */
void *gmt_heap_map(size_t bytes);

/* Counts a record that was not kept for another reason, so that reports can admit the gap. */
void gmt_heap_drop(void);
uint64_t gmt_heap_dropped(void);
