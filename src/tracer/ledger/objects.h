/* The kernel driver's objects that matter to us: clients, the devices under them, and the video
 * memory under those. Their sum is the figure in nvidia-smi. Needs the lock. */
#pragma once

#include "tracer/ledger/sites.h"

/* An object is named by its client and its handle. */
static inline uint64_t gmt_object_id(uint32_t client, uint32_t handle)
{
	return (uint64_t)client << 32 | handle;
}

/* `bytes` is 0 for all but video memory, which is not counted until it is assigned. */
void gmt_objects_add(uint64_t id, uint64_t parent, uint64_t bytes);

/* Frees everything under it too. */
void gmt_objects_free(uint64_t id);

/* The kernel driver has said which GPU this subdevice, and so its device, is. */
void gmt_objects_identify(uint64_t subdevice, struct gmt_gpu *gpu);

/* The GPU of a live memory object, or NULL if it is gone. A device that was never identified
 * becomes `likely`. */
struct gmt_gpu *gmt_objects_gpu(uint64_t id, struct gmt_gpu *likely);

/* Counts a memory object, under a site if there is one. */
void gmt_objects_assign(uint64_t id, struct gmt_gpu *gpu, struct gmt_site_record *site);

/* Whether any memory has been added and not yet assigned. */
bool gmt_objects_await_sites(void);
