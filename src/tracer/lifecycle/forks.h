/* Holds the lock across every fork, and runs the resets of core/fork.h in the child. */
#pragma once

void gmt_forks_init(void);
