/* Reads the ioctl requests that libcuda makes of NVIDIA's kernel driver. The layouts are those of
 * nvos.h and nv_escape.h in NVIDIA's open-gpu-kernel-modules. */
#pragma once

#include "base/util.h"

enum gmt_request_kind {
	GMT_REQUEST_IGNORED, /* failed, or of no interest */
	GMT_REQUEST_CLIENT,
	GMT_REQUEST_DEVICE, /* or subdevice */
	GMT_REQUEST_VIDEO_MEMORY,
	GMT_REQUEST_FREE,
	GMT_REQUEST_UUID,
	GMT_REQUEST_UNKNOWN_LAYOUT,
};

struct gmt_request {
	enum gmt_request_kind kind;
	uint32_t client;
	uint32_t parent;
	uint32_t handle;
	uint64_t bytes;
	uint8_t uuid[16];
};

/* Whether gmt_request_parse() could make anything of a request with this number. */
bool gmt_request_is_of_interest(unsigned long number);

/* Call it after the ioctl has succeeded. `readable` is asked before any memory is touched. */
struct gmt_request gmt_request_parse(unsigned long number, const void *argument,
				     bool (*readable)(const void *start, size_t bytes));
