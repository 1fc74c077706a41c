/* Virtual-memory allocations. One lives until its handle is released and it is mapped nowhere. */
#include "tracer/core/table.h"
#include "tracer/cuda/driver.h"
#include "tracer/hooks/handlers.h"
#include "tracer/ledger/frees.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/sleep.h"

struct mapping {
	uint64_t bytes;
	uint64_t handle;
};

static struct gmt_table mappings;

void gmt_after_create(struct gmt_call *call, uint64_t handle, const CUmemAllocationProp *where)
{
	/* From CUDA 13.4, a part of a GPU. The first byte of its id is the GPU's. */
	enum { LOCALITY_DOMAIN = 6 };
	bool is_part = (int)where->location.type == LOCALITY_DOMAIN;
	bool on_gpu = is_part || where->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
	if (on_gpu)
		call->gpu =
			gmt_driver_gpu(is_part ? where->location.id & 0xFF : where->location.id);
	gmt_call_record(call, (struct gmt_allocation){
				      .space = GMT_SPACE_HANDLE,
				      .key = handle,
				      .kind = on_gpu ? GMT_KIND_BUFFER : GMT_KIND_PINNED,
				      .block = { .bytes = call->bytes, .is_page = true },
			      });
}

static bool add_reference(uint64_t handle)
{
	struct gmt_block *block = gmt_blocks_find(GMT_SPACE_HANDLE, handle);
	if (block && block->references < UINT16_MAX)
		block->references++;
	return block != NULL;
}

void gmt_after_retain(uint64_t handle)
{
	gmt_ledger_lock();
	add_reference(handle);
	gmt_unlock();
}

/* Its size is not known until it is mapped. */
void gmt_after_import_handle(struct gmt_call *call, uint64_t handle)
{
	gmt_ledger_lock();
	bool known = add_reference(handle);
	gmt_unlock();
	if (!known)
		gmt_call_record(call, (struct gmt_allocation){
					      .space = GMT_SPACE_HANDLE,
					      .key = handle,
					      .kind = GMT_KIND_IMPORTED,
					      .borrowed = true,
				      });
}

void gmt_after_map(uint64_t address, uint64_t bytes, uint64_t handle)
{
	gmt_ledger_lock();
	struct mapping *mapping = gmt_table_ensure(&mappings, address, sizeof(*mapping));
	if (mapping)
		*mapping = (struct mapping){ bytes, handle };
	gmt_sleep_end(address, bytes, handle);
	if (mapping && add_reference(handle)) {
		struct gmt_block *block = gmt_blocks_find(GMT_SPACE_HANDLE, handle);
		gmt_blocks_place(block, address);
		if (!block->bytes) {
			block->bytes = bytes;
			gmt_site_adjust(block->site, (int64_t)bytes, 0);
		}
	}
	gmt_unlock();
}

/* One call may undo several mappings that lie side by side. */
void gmt_after_unmap(struct gmt_call *call, uint64_t address, uint64_t bytes)
{
	struct gmt_callsite *callsite = gmt_call_callsite(call);
	gmt_ledger_lock();
	struct mapping *mapping;
	for (uint64_t at = address;
	     at - address < bytes && (mapping = gmt_table_find(&mappings, at));) {
		struct gmt_block *block = gmt_blocks_find(GMT_SPACE_HANDLE, mapping->handle);
		if (block && block->address == at && !callsite->adapter)
			gmt_sleep_begin(block);
		if (block && block->address == at)
			gmt_blocks_place(block, 0);
		if (block && block->references == 1)
			gmt_frees_remember(mapping->handle, block, callsite, false);
		gmt_blocks_take(GMT_SPACE_HANDLE, mapping->handle, NULL);
		at += mapping->bytes;
		gmt_table_remove(&mappings, mapping, sizeof(*mapping));
	}
	gmt_unlock();
}
