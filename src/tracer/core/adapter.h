/* What the tracer knows of a framework that manages GPU memory. Each adapter is one file in pools/,
 * which registers itself with GMT_ADAPTER(). The layers below reach it only through these fields.
 *
 * Memory that a pool takes from the driver is a segment, never a live buffer. An adapter that sees
 * into its pool reports each block to pools/record.h. One that meets a version that it does not
 * know reports nothing, and its pool is shown as opaque. */
#pragma once

#include "model/snapshot.h"

/* What a frame of a language says of the call that it is making. */
enum gmt_frame_sign {
	GMT_FRAME_PLAIN,
	GMT_FRAME_MAKES_ARRAY, /* each stream-ordered allocation beneath it is one array */
	GMT_FRAME_RETRY_LOOP,  /* it frees memory and tries again, from other stacks */
	GMT_FRAME_COLLECTS,    /* it frees what finalizers have queued */
	GMT_FRAME_RECOVERS,    /* a failure beneath it may yet be overcome */
	GMT_FRAME_MAKES_ONE,   /* it constructs one array, and so is not building a model */
};

/* A stack on its way to the driver, from its innermost frame in an allocator's library. */
struct gmt_adapter_call {
	const char *entry; /* the driver's function */
	const uintptr_t *pcs;
	size_t depth; /* of the frames that are in that library, before any other's */
	size_t stack_depth;
	bool is_indirect; /* the library had called other code, which called the driver */
};

struct gmt_adapter {
	const char *name;
	enum gmt_pool_kind kind;

	/* How the name of the allocator's library starts, how the name of its folder ends, or
	 * both. An allocator with no library sets gmt_thread.filling while it takes memory. */
	const char *module_file;
	const char *module_folder;

	/* Given a stream-ordered pool, it makes one driver call for each block and reports none. */
	bool passes_async_through;
	/* It may get its segments from a library such as NCCL. Any other is merely the user of one.
	 */
	bool fills_from_libraries;
	/* Its caller may answer a failure by moving memory to the host, and ask again. */
	bool may_spill;

	/* For one that serves captures, and perhaps other work, from private pools, which emptying
	 * its cache leaves alone. NULL for any other. */
	const struct gmt_private_pools {
		const char
			*graph_file; /* how the path of the code that fills a graph's pool ends */
		const char *source;  /* Python that lists their segments, as "ADDRESS BYTES" */
	} * private_pools;

	/* The rest are optional. True if what the library is asking for is not for its pool. */
	bool (*is_bypassed)(void);

	/* The same where the stack tells, which is asked once for each. Without the lock. */
	bool (*bypasses_pool)(const struct gmt_adapter_call *call);

	/* For a framework that is written in its users' language. Called with the lock held. */
	enum gmt_frame_sign (*read_frame)(const char *file, const char *function);

	/* Adds what the framework knows of the calling thread to the tag of a stack that is new and
	 * passes through its allocator. Without the lock. */
	void (*describe)(struct gmt_tag *tag);

	/* What dlsym is to return for `entry_symbol`, given what it found in that library. */
	const char *entry_symbol;
	void *(*wrap_entry)(void *found);

	/* Asks the allocator for its own figures. On the service thread, before a snapshot. */
	void (*refresh)(void);

	/* Corrects a snapshot that has its buffers, from Python's objects. Without the GIL. */
	void (*amend)(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
};

/* Defines an adapter, and adds it to the table that the linker gathers. */
#define GMT_ADAPTER(variable) \
	static const struct gmt_adapter variable; \
	static const struct gmt_adapter *const variable##_entry \
		__attribute__((used, section("gmt_adapters"))) = &variable; \
	static const struct gmt_adapter variable

extern const struct gmt_adapter *const __start_gmt_adapters[] __attribute__((visibility("hidden")));
extern const struct gmt_adapter *const __stop_gmt_adapters[] __attribute__((visibility("hidden")));
#define GMT_EACH_ADAPTER(row) \
	for (const struct gmt_adapter *const *row = __start_gmt_adapters; \
	     row != __stop_gmt_adapters; row++)

static inline bool gmt_adapter_sees_blocks(const struct gmt_adapter *adapter)
{
	return adapter && adapter->kind != GMT_POOL_OPAQUE;
}

bool gmt_adapter_lives_in(const struct gmt_adapter *adapter, const char *module_path);

/* The adapter whose allocator lives in this library, or NULL. */
const struct gmt_adapter *gmt_adapter_for(const char *module_path);

void gmt_adapters_refresh(void);
void gmt_adapters_amend(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
