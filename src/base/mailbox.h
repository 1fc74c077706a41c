/* How `gpumemtrace dump` and `top` reach a traced process with no signal.
 *
 * The process keeps one page of System V shared memory, mode 0600 and already marked for removal.
 * The command finds its id in /proc/PID/maps. Unlike a socket, this takes no descriptor that the
 * program could close and reuse, and unlike a file it leaves nothing behind after SIGKILL. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define GMT_MAILBOX_MAGIC UINT64_C(0x313078626d746d67)

struct gmt_mailbox {
	uint64_t magic;
	/* Goes up whenever the service thread has something to do. */
	_Atomic uint32_t bell;
	/* A client adds 1 to `asked`, rings, and waits for `answered` to catch up. */
	_Atomic uint32_t asked;
	_Atomic uint32_t answered;
	/* The answer: an errno, or 0 and the snapshot's path. */
	int32_t error;
	char path[4060];
	/* 0, or 1 more than the id of a segment that waits to be filled: see base/view.h. */
	_Atomic uint32_t viewer;
};

/* Sleeps while the word holds `seen`, for at most `ms`. May return early. */
static inline void gmt_futex_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t ms)
{
	struct timespec limit = { .tv_sec = (time_t)(ms / 1000),
				  .tv_nsec = (long)(ms % 1000) * 1000000 };
	syscall(SYS_futex, word, FUTEX_WAIT, seen, &limit, NULL, 0);
}

static inline void gmt_futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

/* Safe in a signal handler. */
static inline void gmt_mailbox_ring(struct gmt_mailbox *mailbox)
{
	atomic_fetch_add(&mailbox->bell, 1);
	gmt_futex_wake(&mailbox->bell);
}
