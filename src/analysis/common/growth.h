/* The growth rule, a pure function of what a snapshot says of one site. A leak is memory that piles
 * up, has no limit, and is not used again. This weighs age and use. Limit and reach come from the
 * search for holders, and findings/growing.c applies them.
 *
 * Age. A pile is blocks from many passes, born at a steady pace until their loop ended, and older
 * than any that the site has freed. Where births cannot tell (a queue, a pile that has been
 * dropped, the driver's own memory, an older snapshot) it is the floor that must rise. A pile like
 * one that the site dropped before is only the latest tooth of a saw.
 *
 * Use then says how much evidence it takes:
 *
 *                       still live                                dropped
 *   never used again    a leak, unless it may be set-up           a leak, unless it may be set-up
 *   read as it grows    a leak if it grows to the end of the run  fine
 *   used once complete  fine                                      fine
 *   not known           a leak if it grows to the end of the run  a leak if it went only at exit
 *
 * One that ran the GPU out of memory is a leak unless it was then used. A block that is replaced by
 * a larger one is a pile only if each is a copy of the last.
 *
 * tests/unit/test_growth_*.c state the envelope, over runs of up to 4,000 steps of 1 to 300 events.
 * Shares of a run are in events, not in time. */
#pragma once

#include "model/snapshot.h"

struct gmt_series {
	const struct gmt_site *site;
	/* Either may be NULL. */
	const struct gmt_pile *live;
	const struct gmt_pile *dropped;

	uint64_t events;
	uint64_t window_events;
	bool has_ended;	 /* nothing will be used later */
	bool is_handles; /* the program made them itself, and has to destroy them */
};

enum gmt_trend {
	GMT_TREND_LEVEL,
	GMT_TREND_GROWING,
	/* The rest are too little evidence either way. */
	GMT_TREND_BRIEF,   /* it has been piling up for too little of the run */
	GMT_TREND_SLOWING, /* it piles up ever more slowly */
	GMT_TREND_STOPPED, /* its loop ended long ago, and it may be in use */
	GMT_TREND_LARGER, /* a block that keeps being replaced by a larger one, and may be in use */
	GMT_TREND_LEFT,	  /* handles that were never destroyed, and may have been used */
	GMT_TREND_READ,	  /* not from this rule: it is in use, and its limit is not known */
};

enum gmt_use { GMT_USE_UNKNOWN, GMT_USE_NEVER, GMT_USE_MEANWHILE, GMT_USE_AFTERWARDS };

struct gmt_growth {
	enum gmt_trend trend;
	enum gmt_use use;
	uint64_t bytes;
	uint64_t count;
	uint64_t passes;
	uint64_t first_event; /* the births that it is made of */
	uint64_t last_event;
	bool is_by_births; /* and blocks born outside them are no part of it */
	bool is_replaced;  /* its blocks are not more, but larger */
	bool is_gone;
	bool ran_out;
};

struct gmt_growth gmt_growth_judge(const struct gmt_series *series);
