// What nvcc's stubs call. Each kernel becomes a library of the simulator's at its first launch.
#include <cxxabi.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "compiled/does_nothing.h"
#include "runtime/runtime.h"

namespace
{
struct Kernel {
	const char *name;
	void *loaded;
};

struct Configuration {
	dim3 grid, block;
	size_t shared_bytes;
	void *stream;
};

std::mutex lock;
std::map<const void *, Kernel> by_stub;
thread_local Configuration configuration;

// The sizes of the parameters up to the first that is no pointer, which its name does not tell.
std::string leading_pointers(const char *mangled)
{
	char *demangled = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
	std::string name = demangled ? demangled : "";
	std::free(demangled);

	std::string sizes;
	int depth = 0;
	for (size_t i = name.size(); i-- > 1;) {
		bool ends_parameter = name[i] == ',' ? depth == 1 : name[i] == ')' && !depth;
		if (ends_parameter && name[i - 1] == '*')
			sizes += " 8";
		else if (ends_parameter)
			sizes.clear();
		depth += (name[i] == ')' || name[i] == '>') - (name[i] == '(' || name[i] == '<');
		if (!depth)
			break;
	}
	return sizes;
}

void *kernel_of(const void *stub)
{
	std::lock_guard<std::mutex> guard(lock);
	Kernel &kernel = by_stub.at(stub);
	if (kernel.loaded)
		return kernel.loaded;
	std::string image =
		std::string("kernel ") + kernel.name + " 0 takes" + leading_pointers(kernel.name);
	void *library = nullptr;
	cudaLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
	cudaLibraryGetKernel(&kernel.loaded, library, kernel.name);
	return kernel.loaded;
}
} // namespace

#pragma GCC diagnostic ignored "-Wmissing-declarations"

extern "C" {
decltype(cudaLaunchKernel) sim_launch_kernel;

SIM_DOES_NOTHING(__cudaRegisterFatBinary)
SIM_DOES_NOTHING(__cudaRegisterFatBinaryEnd)
SIM_DOES_NOTHING(__cudaRegisterVar)
SIM_DOES_NOTHING(__cudaUnregisterFatBinary)

void __cudaRegisterFunction(void ** /*binary*/, const void *stub, char * /*entry*/,
			    const char *name)
{
	std::lock_guard<std::mutex> guard(lock);
	by_stub[stub] = { name, nullptr };
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream)
{
	configuration = { grid, block, shared_bytes, stream };
	return cudaSuccess;
}

int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void **stream)
{
	*grid = configuration.grid;
	*block = configuration.block;
	*shared_bytes = configuration.shared_bytes;
	*stream = configuration.stream;
	return cudaSuccess;
}

int cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
		     size_t shared_bytes, void *stream)
{
	return sim_launch_kernel(kernel_of(kernel), grid, block, arguments, shared_bytes, stream);
}

int cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
				size_t shared_bytes, void *stream)
{
	return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
}
