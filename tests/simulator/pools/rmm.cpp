// Stands in for librmm.so, with the names, layouts and order of calls of release SIM_RELEASE. As in
// the wheels, its runtime is static and its own functions are called through the import table.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <vector>

#include "runtime/runtime.h"

struct resource {
	virtual ~resource() = default;
	virtual void *take(size_t bytes) = 0;
	virtual void give(void *address, size_t bytes) = 0;
};

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace cuda
{
inline namespace __4
{
struct stream_ref {
	void *handle;
};
} // namespace __4

namespace mr
{
inline namespace __4
{
struct device_accessible;
inline namespace __version_bump_ver4_
{
// Its destructor makes it be passed by address.
template <class... Properties> struct any_resource {
	resource *held;
	~any_resource()
	{
		held = nullptr;
	}
};
} // namespace __version_bump_ver4_
} // namespace __4
} // namespace mr
} // namespace cuda
// NOLINTEND(bugprone-reserved-identifier)

using upstream_type = cuda::mr::any_resource<cuda::mr::device_accessible>;
enum : size_t { ALIGNMENT = 256 };

static size_t aligned(size_t bytes)
{
	return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

// Free space, by address. The first piece that fits is used, and pieces are never joined.
struct holes : std::map<char *, size_t> {
	std::pair<char *, size_t> remove(size_t bytes)
	{
		auto found = std::find_if(begin(), end(),
					  [&](auto &hole) { return hole.second >= bytes; });
		if (found == end())
			return {};
		std::pair<char *, size_t> hole = *found;
		erase(found);
		return hole;
	}
};

namespace rmm
{
#ifdef SIM_NAMESPACE
inline namespace SIM_NAMESPACE
{
#endif

struct out_of_memory : std::bad_alloc {
};

struct cuda_stream_view {
	void *handle;
};
using stream_type = std::conditional_t<(SIM_RELEASE < 2610), cuda_stream_view, cuda::stream_ref>;

namespace mr
{

struct cuda_memory_resource : resource {
	void *allocate(cuda::stream_ref, size_t bytes, size_t)
	{
		void *address;
		if (cudaMalloc(&address, bytes))
			throw out_of_memory();
		return address;
	}
	void *take(size_t bytes) override
	{
		return allocate({}, bytes, ALIGNMENT);
	}
	void give(void *address, size_t) override
	{
		cudaFree(address);
	}
};

namespace detail
{

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are RMM's.
struct block_base {
	char *address;
};

struct block : block_base {
	size_t bytes;
	bool is_head;
};

struct fixed_size_free_list : std::vector<block_base> {
};

struct keeper : resource {
	resource *upstream;
	std::mutex lock;
	std::map<void *, size_t> segments;

	explicit keeper(resource *from) : upstream(from)
	{
	}
	~keeper() override
	{
		for (auto [address, bytes] : segments)
			upstream->give(address, bytes);
	}
	char *fill(size_t bytes)
	{
		void *address = upstream->take(bytes);
		segments[address] = bytes;
		return static_cast<char *>(address);
	}
};

struct pool_memory_resource_impl : keeper {
	std::optional<size_t> most_bytes;
	size_t held_bytes = 0;
	holes free;

	pool_memory_resource_impl(upstream_type from, size_t bytes, std::optional<size_t> most);
	block try_to_expand(size_t wanted, size_t least, stream_type)
	{
		for (; wanted >= least; wanted = std::max(least, wanted / 2)) {
			try {
				char *address = fill(wanted);
				held_bytes += wanted;
				return { { address }, wanted, true };
			} catch (const std::exception &) {
				if (wanted == least)
					throw out_of_memory();
			}
		}
		throw out_of_memory();
	}
	std::pair<block, block> allocate_from_block(const block &from, size_t bytes)
	{
		return { { { from.address }, bytes, from.is_head },
			 { { from.address + bytes }, from.bytes - bytes, false } };
	}
	block free_block(void *address, size_t bytes)
	{
		return { { static_cast<char *>(address) }, bytes, false };
	}
	size_t size_to_grow(size_t bytes) const
	{
		if (!most_bytes)
			return std::max(bytes, held_bytes);
		size_t left = *most_bytes - held_bytes;
		return bytes <= left ? std::max(bytes, aligned(left / 2)) : 0;
	}
	void *take(size_t bytes) override
	{
		std::lock_guard guard(lock);
		bytes = aligned(bytes);
		auto [address, room] = free.remove(bytes);
		auto [taken, rest] =
			allocate_from_block(address ? block{ { address }, room, false }
						    : try_to_expand(size_to_grow(bytes), bytes, {}),
					    bytes);
		if (rest.bytes)
			free[rest.address] = rest.bytes;
		return taken.address;
	}
	void give(void *address, size_t bytes) override
	{
		std::lock_guard guard(lock);
		block freed = free_block(address, aligned(bytes));
		free[freed.address] = freed.bytes;
	}
};

pool_memory_resource_impl::pool_memory_resource_impl(upstream_type from, size_t bytes,
						     std::optional<size_t> most)
    : keeper(from.held), most_bytes(most)
{
	if (bytes)
		free[try_to_expand(bytes, bytes, {}).address] = bytes;
}

struct fixed_size_memory_resource_impl : keeper {
	size_t block_bytes, count;
	fixed_size_free_list free;

	fixed_size_memory_resource_impl(upstream_type from, size_t bytes, size_t blocks);
	void add_blocks()
	{
		char *start = fill(block_bytes * count);
		for (size_t i = count; i--;)
			free.push_back({ start + i * block_bytes });
	}
	block_base next()
	{
		block_base found = free.back();
		free.pop_back();
		return found;
	}
	block_base expand_pool(size_t, fixed_size_free_list &, stream_type)
	{
		add_blocks();
		return next();
	}
	std::pair<block_base, block_base> allocate_from_block(const block_base &from, size_t)
	{
		return { from, {} };
	}
	block_base free_block(void *address, size_t)
	{
		return { static_cast<char *>(address) };
	}
	void *take(size_t bytes) override
	{
		std::lock_guard guard(lock);
		bytes = aligned(bytes);
		return allocate_from_block(free.empty() ? expand_pool(bytes, free, {}) : next(),
					   bytes)
			.first.address;
	}
	void give(void *address, size_t bytes) override
	{
		std::lock_guard guard(lock);
		free.push_back(free_block(address, aligned(bytes)));
	}
};

fixed_size_memory_resource_impl::fixed_size_memory_resource_impl(upstream_type from, size_t bytes,
								 size_t blocks)
    : keeper(from.held), block_bytes(aligned(bytes)), count(blocks)
{
	add_blocks();
}

struct arena_memory_resource_impl : keeper {
	holes free;

	arena_memory_resource_impl(upstream_type from, std::optional<size_t> bytes, bool logs);
	void *allocate(cuda::stream_ref, size_t bytes, size_t)
	{
		std::lock_guard guard(lock);
		bytes = aligned(bytes);
		auto [address, room] = free.remove(bytes);
		if (!address)
			throw out_of_memory();
		if (room > bytes)
			free[address + bytes] = room - bytes;
		return address;
	}
	void deallocate(cuda::stream_ref, void *address, size_t bytes, size_t)
	{
		std::lock_guard guard(lock);
		free[static_cast<char *>(address)] = aligned(bytes);
	}
	void *take(size_t bytes) override
	{
		return allocate({}, bytes, ALIGNMENT);
	}
	void give(void *address, size_t bytes) override
	{
		deallocate({}, address, bytes, ALIGNMENT);
	}
};

arena_memory_resource_impl::arena_memory_resource_impl(upstream_type from,
						       std::optional<size_t> bytes, bool)
    : keeper(from.held)
{
	if (!bytes || *bytes < 1 << 20)
		throw std::logic_error("the arena is too small");
	free[fill(*bytes)] = *bytes;
}

struct limiting_resource_adaptor_impl : resource {
	resource *upstream;
	size_t limit_bytes, used_bytes = 0;

	limiting_resource_adaptor_impl(resource *from, size_t bytes)
	    : upstream(from), limit_bytes(bytes)
	{
	}
	size_t get_allocation_limit() const
	{
		return limit_bytes;
	}
#ifndef SIM_LACKS_A_FUNCTION
	size_t get_allocated_bytes() const;
#endif
	void *allocate(cuda::stream_ref, size_t bytes, size_t)
	{
		if (used_bytes + aligned(bytes) > get_allocation_limit())
			throw out_of_memory();
		void *address = upstream->take(bytes);
		used_bytes += aligned(bytes);
		return address;
	}
	void *take(size_t bytes) override
	{
		return allocate({}, bytes, ALIGNMENT);
	}
	void give(void *address, size_t bytes) override
	{
		upstream->give(address, bytes);
		used_bytes -= aligned(bytes);
	}
};

#ifndef SIM_LACKS_A_FUNCTION
size_t limiting_resource_adaptor_impl::get_allocated_bytes() const
{
	return used_bytes;
}
#endif

// NOLINTEND(performance-unnecessary-value-param)
} // namespace detail
} // namespace mr
#ifdef SIM_NAMESPACE
} // namespace SIM_NAMESPACE
#endif
} // namespace rmm

// The rest is for simrmm.py. These resources have no function that is hooked.
struct other_resource : resource {
	std::function<int(void **, size_t)> allocate;
	std::function<int(void *)> deallocate;

	other_resource(decltype(allocate) first, decltype(deallocate) second)
	    : allocate(std::move(first)), deallocate(std::move(second))
	{
	}
	void *take(size_t bytes) override
	{
		void *address;
		if (allocate(&address, bytes))
			throw rmm::out_of_memory();
		return address;
	}
	void give(void *address, size_t) override
	{
		deallocate(address);
	}
};

enum kind { PLAIN, ASYNC, MANAGED, PINNED, POOL, ARENA, FIXED, LIMITING };
enum outcome { DONE, OUT_OF_MEMORY, LOGIC_ERROR };

static resource *make(kind which, resource *from, size_t bytes, size_t other)
{
	using namespace rmm::mr::detail;
	switch (which) {
	case PLAIN:
		return new rmm::mr::cuda_memory_resource;
	case ASYNC:
		return new other_resource(
			[](void **to, size_t size) { return cudaMallocAsync(to, size, nullptr); },
			[](void *address) { return cudaFreeAsync(address, nullptr); });
	case MANAGED:
		return new other_resource(
			[](void **to, size_t size) { return cudaMallocManaged(to, size, 1); },
			cudaFree);
	case PINNED:
		return new other_resource(cudaMallocHost, cudaFreeHost);
	case POOL:
		return new pool_memory_resource_impl({ from }, bytes,
						     other ? std::optional(other) : std::nullopt);
	case ARENA:
		return new arena_memory_resource_impl({ from }, bytes, false);
	case FIXED:
		return new fixed_size_memory_resource_impl({ from }, bytes, other);
	default:
		return new limiting_resource_adaptor_impl(from, bytes);
	}
}

static outcome attempt(const std::function<void()> &work)
{
	try {
		work();
		return DONE;
	} catch (const rmm::out_of_memory &) {
		return OUT_OF_MEMORY;
	} catch (const std::logic_error &) {
		return LOGIC_ERROR;
	}
}

extern "C" {

outcome simMake(resource **made, kind which, resource *from, size_t bytes, size_t other)
{
	return attempt([&] { *made = make(which, from, bytes, other); });
}

resource *simMakeCallback(int (*allocate)(void **, size_t), int (*deallocate)(void *))
{
	return new other_resource(allocate, deallocate);
}

outcome simTake(void **address, resource *from, size_t bytes)
{
	return attempt([&] { *address = from->take(bytes); });
}

// As failure_callback_resource_adaptor does, which has no name in the wheels.
outcome simTakeOrCall(void **address, resource *from, size_t bytes, bool (*should_retry)())
{
	outcome result;
	do
		result = simTake(address, from, bytes);
	while (result == OUT_OF_MEMORY && should_retry());
	return result;
}

void *simTakeUncaught(resource *from, size_t bytes)
{
	return from->take(bytes);
}

void simGive(resource *to, void *address, size_t bytes)
{
	to->give(address, bytes);
}

void simDestroy(resource *old)
{
	delete old;
}
}
