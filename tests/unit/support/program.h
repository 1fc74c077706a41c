/* A made-up program that runs against the real ledger: set-up, a loop of steps, and an epilogue.
 * One of its sites is watched, and the growth rule judges that site's history. */
#pragma once

#include "analysis/common/growth.h"
#include "random.h"
#include "tracer/ledger/blocks.h"

enum { PROGRAM_MAX_STEPS = 4096 };

/* These are drawn for each run. A scenario may change them before it starts its loop. */
extern struct program {
	uint64_t step_events; /* 1 to 300 on average; a step varies by a quarter */
	uint64_t unit_bytes;  /* 512 B to 256 MiB */
	enum gmt_kind kind;
	bool builds;	      /* all but the epilogue is inside a call that builds a model */
	bool sees_use;	      /* in three runs of four */
	bool has_only_floors; /* as a snapshot from an earlier release has */
	bool has_ended;	      /* rather than being looked at while it runs */
	bool is_handles;
} program;

/* The watched site. A block is known by the number that its allocation returns. */
uint64_t site_allocate(uint64_t bytes);
void site_free(uint64_t block);
/* Names it, as of the latest event. */
void site_use(uint64_t block);
size_t site_live_count(void);
/* A queue of its blocks. Dropping all takes the one from site_replace() too. */
uint64_t site_keep(uint64_t bytes);
uint64_t site_kept(size_t index);
void site_use_all(void);
void site_drop_oldest(void);
void site_drop_newest(void);
void site_drop_all(void);
size_t site_kept_count(void);
/* As in `x = f()` and `x = cat(x, y)`: the new block is made before the previous one goes. */
uint64_t site_replace(uint64_t bytes);
uint64_t site_extend(uint64_t bytes);
/* A block that lives for one launch. */
void site_temporary(uint64_t bytes);

/* The rest of the program. Each of the three allocates its temporaries from a site of its own. */
void program_set_up(uint64_t events);
void program_step(void);
void program_epilogue(uint64_t events);

/* Half of the time nothing, and otherwise up to that share of a loop of `steps`, or of the run. */
void program_maybe_set_up(uint64_t steps, uint64_t percent);
void program_maybe_epilogue(uint64_t percent);

void program_start(uint64_t seed);
struct gmt_growth program_judge(void);

/* Runs the scenario with many seeds, and fails the test unless the share of them that are judged
 * to be growing lies in the range, in runs per thousand. */
void expect_growing_between(void (*scenario)(void), unsigned least, unsigned most);

static inline void expect_always_growing(void (*scenario)(void))
{
	expect_growing_between(scenario, 1000, 1000);
}

static inline void expect_never_growing(void (*scenario)(void))
{
	expect_growing_between(scenario, 0, 0);
}
