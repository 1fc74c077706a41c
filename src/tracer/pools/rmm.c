/* RMM 26.06 to 26.10, under cuDF and cuML. The part of its pools that is compiled into librmm.so is
 * exported, and called through the import tables even from inside. This file knows those functions,
 * and rmm_requests.c what their calls mean.
 *
 * The names are exported one release at a time, since a name says nothing of the layout of what the
 * function returns. Any other release never calls us, and is left to opaque.c. */
#include "tracer/pools/rmm.h"

#include <dlfcn.h>

#include "tracer/core/hot.h"
#include "tracer/core/notes.h"
#include "tracer/loader/dlsym.h"
#include "tracer/loader/exports.h"
#include "tracer/pools/rmm_requests.h"

#define POOL "2mr6detail25pool_memory_resource_impl"
#define FIXED "2mr6detail31fixed_size_memory_resource_impl"
#define ARENA "2mr6detail26arena_memory_resource_impl"
#define LIMITER "2mr6detail30limiting_resource_adaptor_impl"
#define STREAM_REF "N4cuda3__410stream_refE"
#define UPSTREAM \
	"EN4cuda2mr3__420__version_bump_ver4_12any_resourceIJN" CCCL "17device_accessibleEEEE"

enum { ALIGNMENT = 256 };

/* These are passed and returned as RMM's own types are. */
struct optional {
	size_t value;
	bool has_value;
};

struct block {
	void *address;
	size_t bytes;
	bool is_head;
};

struct split {
	struct block taken, rest;
};

struct fixed_split {
	void *taken, *rest;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
struct functions {
#define HOOK(field, name, result, parameters, arguments) result(*_Atomic field) parameters;
#define GETTER(field, name) size_t (*_Atomic field)(const void *self);
#include "tracer/pools/rmm.def"
#undef HOOK
#undef GETTER
};
/* NOLINTEND(bugprone-macro-parentheses) */

enum { FUNCTIONS = sizeof(struct functions) / sizeof(void *) };
enum support { UNTRIED, WHOLE, PARTIAL };

struct release {
	const struct gmt_import *imports;
	struct functions real;
	_Atomic enum support support;
};

/* Python loads the library with RTLD_LOCAL, where RTLD_NEXT does not look. With only some of the
 * hooks, blocks would be counted twice or never freed. */
GMT_NOINLINE static void find_functions(struct release *release)
{
	bool is_whole = true;
	for (size_t i = 0; i < FUNCTIONS; i++) {
		const struct gmt_import *import = &release->imports[i];
		void *_Atomic *slot = (void *_Atomic *)((char *)&release->real + import->offset);
		void *found = *slot ? *slot : gmt_dl_find(RTLD_NEXT, import->name);
		if (found || (found = gmt_dl_find_anywhere(import->name)))
			*slot = found;
		is_whole &= found != NULL;
	}
	if (!is_whole)
		gmt_note("this build of RMM is not supported, so its pools' blocks are not traced");
	release->support = is_whole ? WHOLE : PARTIAL;
}

static uint64_t aligned(uint64_t bytes)
{
	return gmt_max(bytes, (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
}

/* A call that may throw, with whichever of these it has. */
struct call {
	struct gmt_rmm_request request;
	const struct functions *real;
	void *upstream;
	void *stream;
	void *list;
	size_t bytes;
	size_t extra; /* its other number */
	struct optional size;
	bool logs;
	struct block result;
};

static void make_pool(const struct functions *real, void *self, void *upstream, size_t bytes,
		      struct optional most)
{
	gmt_rmm_made(self, most.has_value ? most.value : 0);
	real->make_pool(self, upstream, bytes, most);
}

static void call_grow_pool(struct gmt_watch *watch)
{
	struct call *call = (struct call *)watch;
	call->result = call->real->grow_pool(call->request.resource, call->extra,
					     call->request.bytes, call->stream);
}

static struct block grow_pool(const struct functions *real, void *self, size_t wanted, size_t bytes,
			      void *stream)
{
	struct call call = { { .resource = self, .bytes = bytes, .fills = true },
			     real,
			     .stream = stream,
			     .extra = wanted };
	gmt_rmm_request(&call.request, call_grow_pool);
	gmt_rmm_grown(self, (uintptr_t)call.result.address);
	return call.result;
}

static inline struct split split_pool(const struct functions *real, void *self,
				      const struct block *from, size_t bytes)
{
	gmt_rmm_allocated(self, (uintptr_t)from->address, bytes);
	return real->split_pool(self, from, bytes);
}

static inline struct block free_in_pool(const struct functions *real, void *self, void *address,
					size_t bytes)
{
	gmt_rmm_freed(self, (uintptr_t)address, bytes);
	return real->free_in_pool(self, address, bytes);
}

static void call_make_fixed(struct gmt_watch *watch)
{
	struct call *call = (struct call *)watch;
	call->real->make_fixed(call->request.resource, call->upstream, call->bytes, call->extra);
}

static void make_fixed(const struct functions *real, void *self, void *upstream, size_t bytes,
		       size_t count)
{
	struct call call = { { .resource = self, .bytes = aligned(bytes) * count, .fills = true },
			     real,
			     upstream,
			     .bytes = bytes,
			     .extra = count };
	gmt_rmm_made(self, 0);
	gmt_rmm_request(&call.request, call_make_fixed);
}

static void call_grow_fixed(struct gmt_watch *watch)
{
	struct call *call = (struct call *)watch;
	call->result.address = call->real->grow_fixed(call->request.resource, call->request.bytes,
						      call->list, call->stream);
}

static void *grow_fixed(const struct functions *real, void *self, size_t bytes, void *list,
			void *stream)
{
	struct call call = { { .resource = self, .bytes = bytes, .fills = true },
			     real,
			     .stream = stream,
			     .list = list };
	gmt_rmm_request(&call.request, call_grow_fixed);
	return call.result.address;
}

static inline struct fixed_split split_fixed(const struct functions *real, void *self,
					     void *const *from, size_t bytes)
{
	gmt_rmm_allocated(self, (uintptr_t)*from, bytes);
	return real->split_fixed(self, from, bytes);
}

static inline void *free_in_fixed(const struct functions *real, void *self, void *address,
				  size_t bytes)
{
	gmt_rmm_freed(self, (uintptr_t)address, bytes);
	return real->free_in_fixed(self, address, bytes);
}

static void call_make_arena(struct gmt_watch *watch)
{
	struct call *call = (struct call *)watch;
	call->real->make_arena(call->request.resource, call->upstream, call->size, call->logs);
}

/* An arena takes all its memory at once. Without a size, that is half of what is free. */
static void make_arena(const struct functions *real, void *self, void *upstream,
		       struct optional size, bool logs)
{
	size_t bytes = size.has_value ? size.value : 0;
	struct call call = { { .resource = self, .bytes = bytes, .fills = true },
			     real,
			     upstream,
			     .size = size,
			     .logs = logs };
	gmt_rmm_made(self, bytes);
	gmt_rmm_request(&call.request, call_make_arena);
}

static void call_take_from_arena(struct gmt_watch *watch)
{
	struct call *call = (struct call *)watch;
	call->result.address = call->real->take_from_arena(call->request.resource, call->stream,
							   call->bytes, call->extra);
}

static void *take_from_arena(const struct functions *real, void *self, void *stream, size_t bytes,
			     size_t alignment)
{
	struct call call = { { .resource = self, .bytes = aligned(bytes) },
			     real,
			     .stream = stream,
			     .bytes = bytes,
			     .extra = alignment };
	gmt_rmm_request(&call.request, call_take_from_arena);
	if (call.result.address)
		gmt_rmm_allocated(self, (uintptr_t)call.result.address, aligned(bytes));
	return call.result.address;
}

static void free_in_arena(const struct functions *real, void *self, void *stream, void *address,
			  size_t bytes, size_t alignment)
{
	if (address && bytes)
		gmt_rmm_freed(self, (uintptr_t)address, aligned(bytes));
	real->free_in_arena(self, stream, address, bytes, alignment);
}

static void call_take_within_limit(struct gmt_watch *watch)
{
	struct call *call = (struct call *)watch;
	call->result.address = call->real->take_within_limit(call->request.resource, call->stream,
							     call->bytes, call->extra);
}

/* The one adaptor that refuses requests itself. Any other failure is for its upstream to report. */
static void *take_within_limit(const struct functions *real, void *self, void *stream, size_t bytes,
			       size_t alignment)
{
	struct call call = { { .resource = self, .bytes = aligned(bytes) },
			     real,
			     .stream = stream,
			     .bytes = bytes,
			     .extra = alignment };
	size_t limit_bytes = real->limit_of(self);
	if (aligned(bytes) <= gmt_excess(limit_bytes, real->used_of(self))) {
		call_take_within_limit(&call.request.watch);
	} else {
		gmt_rmm_made(self, limit_bytes);
		gmt_rmm_request(&call.request, call_take_within_limit);
	}
	gmt_rmm_succeeded(aligned(bytes));
	return call.result.address;
}

/* The mangling refers back to earlier parts of a name by number, so the release's namespace, new
 * in 26.08, changes those too. */
#define RELEASE rmm_26_06
#define NAMESPACE "3rmm"
#define DETAIL "S1_"
#define CCCL "S5_"
#define STREAM "NS_16cuda_stream_viewE"
#include "tracer/pools/rmm_exports.def"

#define RELEASE rmm_26_08
#define NAMESPACE "3rmm9_RMM_26_8"
#define DETAIL "S2_"
#define CCCL "S6_"
#define STREAM "NS0_16cuda_stream_viewE"
#include "tracer/pools/rmm_exports.def"

#define RELEASE rmm_26_10
#define NAMESPACE "3rmm10_RMM_26_10"
#define DETAIL "S2_"
#define CCCL "S6_"
#define STREAM STREAM_REF
#include "tracer/pools/rmm_exports.def"

bool gmt_rmm_is_known(void)
{
	static const struct release *const releases[] = { &rmm_26_06, &rmm_26_08, &rmm_26_10 };
	for (size_t i = 0; i < GMT_LENGTH(releases); i++)
		if (gmt_exports_find_in("librmm.so", releases[i]->imports[0].name))
			return true;
	return false;
}
