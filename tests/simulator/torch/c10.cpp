#include <atomic>

#include "torch/torch.hpp"

namespace c10
{

static std::atomic<int64_t> events;
static std::atomic<int64_t> net_bytes;
static std::atomic<int64_t> failures;

void reportMemoryUsageToProfiler(void * /*address*/, int64_t bytes, size_t /*allocated*/,
				 size_t /*reserved*/, Device /*device*/)
{
	events++;
	net_bytes += bytes;
}

void reportOutOfMemoryToProfiler(int64_t /*bytes*/, size_t /*allocated*/, size_t /*reserved*/,
				 Device /*device*/)
{
	failures++;
}

struct GradMode {
	static bool is_enabled();
};

bool GradMode::is_enabled()
{
	return false;
}

Profile profile()
{
	return { events, net_bytes, failures };
}

} // namespace c10
