/* TensorFlow 2.12 and later. Its BFC allocator is exported, and serves host memory too. */
#include <dlfcn.h>

#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/loader/dlsym.h"
#include "tracer/pools/record.h"

#define ALLOCATE "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"
#define DEALLOCATE "_ZN3tsl12BFCAllocator13DeallocateRawEPv"
#define SIZE_OF "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv"

struct allocator {
	/* The attributes start with whether the caller needs the memory or only would like it. */
	void *(*allocate)(void *self, size_t alignment, size_t bytes, const bool *attributes);
	void (*deallocate)(void *self, void *address);
	size_t (*size_of)(const void *self, const void *address);
	_Atomic uint32_t ordinal;
};

/* TensorFlow's allocators call the driver themselves. Other code is a custom operation's. */
static bool bypasses_pool(const struct gmt_adapter_call *call)
{
	return call->is_indirect;
}

GMT_ADAPTER(adapter) = {
	.name = "tensorflow",
	.module_file = "libtensorflow_",
	.kind = GMT_POOL_ARENA,
	.bypasses_pool = bypasses_pool,
};

static void *original(const void *class_table, const char *name)
{
	void *found = gmt_dl_find(RTLD_NEXT, name);
	if (!found)
		found = gmt_dl_find_near(class_table, name);
	return found ? found : gmt_dl_find_anywhere(name);
}

/* Several libraries may each have a copy of the class, so an object is sent on to its own. */
static struct allocator *describe(void *self, struct allocator *spare)
{
	const void *class_table = *(const void **)self;
	uint64_t key = gmt_hash_word(gmt_intern_key(GMT_INTERN_ALLOCATOR, (uintptr_t)self),
				     (uintptr_t)class_table);
	struct allocator *known = gmt_intern_get(key);
	if (known)
		return known;

	*spare = (struct allocator){ original(class_table, ALLOCATE),
				     original(class_table, DEALLOCATE),
				     original(class_table, SIZE_OF), GMT_NONE };
	if (!spare->size_of)
		gmt_note(
			"this version of TensorFlow is not supported, so its blocks are not traced");
	gmt_lock();
	known = gmt_intern_copy(key, spare, sizeof(*spare));
	gmt_unlock();
	return known ? known : spare;
}

GMT_EXPORT void *gmt_bfc_allocate(void *self, size_t alignment, size_t bytes,
				  const bool *attributes) __asm__(ALLOCATE);
void *gmt_bfc_allocate(void *self, size_t alignment, size_t bytes, const bool *attributes)
{
	struct allocator spare;
	struct allocator *real = describe(self, &spare);
	void *address = real->allocate(self, alignment, bytes, attributes);
	if (address && real->size_of)
		real->ordinal =
			gmt_pool_carved(&adapter, (uintptr_t)address, real->size_of(self, address));
	else if (!address && bytes && *attributes && real->ordinal != GMT_NONE)
		gmt_pool_failed(&adapter, real->ordinal, bytes);
	return address;
}

GMT_EXPORT void gmt_bfc_deallocate(void *self, void *address) __asm__(DEALLOCATE);
void gmt_bfc_deallocate(void *self, void *address)
{
	struct allocator spare;
	const struct allocator *real = describe(self, &spare);
	if (real->ordinal != GMT_NONE)
		gmt_pool_freed(&adapter, (uintptr_t)address);
	real->deallocate(self, address);
}
