// A C++ program whose buffers belong to objects. It is built with each kind of runtime.
#include <memory>
#include <vector>

#include "runtime/runtime.h"
#include "support.h"

namespace imaging
{

struct Buffer {
	void *address = nullptr;

	Buffer() = default;
	Buffer(const Buffer &) = delete;
	Buffer &operator=(const Buffer &) = delete;

	void reserve(size_t bytes)
	{
		CHECK(cudaMalloc(&address, bytes));
	}

	~Buffer()
	{
		if (address)
			fact("destructor_result", cudaFree(address));
	}
};

template <typename Pixel> struct Pyramid {
	static void build(size_t pixels)
	{
		void *level = nullptr;
		CHECK(cudaMalloc(&level, pixels * sizeof(Pixel))); // @level
	}
};

} // namespace imaging

static imaging::Buffer global;
static std::vector<std::unique_ptr<imaging::Buffer>> global_list;

static void fill_globals()
{
	global.reserve(8 * MIB);
	for (int i = 0; i < 3; i++)
		global_list.emplace_back(new imaging::Buffer)->reserve(2 * MIB);
}

static void fill_local_static()
{
	CHECK(cudaFree(nullptr));
	static imaging::Buffer local;
	local.reserve(8 * MIB);
}

static void forget_beside_globals()
{
	fill_globals();
	imaging::Pyramid<float>::build(3 * MIB); // @build
}

int main(int argc, char **argv)
{
	static const scenario scenarios[] = {
		{ "fill-globals", fill_globals },
		{ "fill-local-static", fill_local_static },
		{ "forget-beside-globals", forget_beside_globals },
	};
	return run_scenario(scenarios, LENGTH(scenarios), argc, argv);
}
