/* The exit statuses of the command, and of a program that is gated by GPUMEMTRACE_CHECK. */
#pragma once

enum gmt_status {
	GMT_STATUS_FINE = 0,
	GMT_STATUS_BAD_INPUT = 2,
	GMT_STATUS_INCOMPLETE = 3,
	GMT_STATUS_FAILED = 23,
};
