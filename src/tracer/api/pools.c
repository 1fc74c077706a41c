/* Pools that a program declares with the calls in gpumemtrace.h. */
#include <errno.h>

#include "tracer/core/heap.h"
#include "tracer/core/intern.h"
#include "tracer/core/notes.h"
#include "tracer/core/thread.h"
#include "tracer/cuda/driver.h"
#include "tracer/pools/record.h"

enum { MAX_POOLS = 256 };

/* The program holds a pool as a pointer to its adapter. */
GMT_EXPORT const struct gmt_adapter *gpumemtrace_pool_v1(const char *name);
GMT_EXPORT void gpumemtrace_pool_growing_v1(const struct gmt_adapter *pool, int is_growing);
GMT_EXPORT void gpumemtrace_pool_alloc_v1(const struct gmt_adapter *pool, const void *block,
					  size_t bytes);
GMT_EXPORT void gpumemtrace_pool_free_v1(const struct gmt_adapter *pool, const void *block);
GMT_EXPORT void gpumemtrace_pool_refused_v1(const struct gmt_adapter *pool, size_t bytes);

const struct gmt_adapter *gpumemtrace_pool_v1(const char *name)
{
	static size_t count;
	name = name && *name ? name : "custom";
	uint64_t key = gmt_hash_text(gmt_intern_key(GMT_INTERN_POOL, 0), name);
	int saved_errno = errno;
	gmt_lock();
	struct gmt_adapter *pool = gmt_intern_get(key);
	if (!pool && count < MAX_POOLS && (pool = gmt_heap_alloc(sizeof(*pool)))) {
		*pool = (struct gmt_adapter){ .name = gmt_intern_text(name),
					      .kind = GMT_POOL_CACHE };
		gmt_intern_put(key, pool);
		count++;
	}
	if (!pool)
		gmt_note_locked(
			"pools had more than 256 names, and the later ones count as plain buffers");
	gmt_unlock();
	errno = saved_errno;
	return pool;
}

void gpumemtrace_pool_growing_v1(const struct gmt_adapter *pool, int is_growing)
{
	gmt_thread.filling = is_growing ? pool : NULL;
}

void gpumemtrace_pool_alloc_v1(const struct gmt_adapter *pool, const void *block, size_t bytes)
{
	if (block && bytes && gmt_pool_carved(pool, (uintptr_t)block, bytes) == GMT_NONE)
		gmt_note(
			"the pool %.100s declared blocks outside the GPU memory that it took between "
			"gpumemtrace_pool_grow_begin() and _end(), and those are not counted",
			pool->name);
}

void gpumemtrace_pool_free_v1(const struct gmt_adapter *pool, const void *block)
{
	gmt_pool_freed(pool, (uintptr_t)block);
}

void gpumemtrace_pool_refused_v1(const struct gmt_adapter *pool, size_t bytes)
{
	(void)pool;
	int saved_errno = errno;
	gmt_pool_failed(NULL, (uint32_t)gmt_driver_current_ordinal(), bytes);
	errno = saved_errno;
}
