// A module is loaded for every call and never unloaded.
// expect: fails
#include <cuda.h>
#include <cuda_runtime.h>

static const char source[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
			     ".visible .global .b8 table[300000];\n"
			     ".visible .entry idle() { ret; }\n";

int main()
{
	cudaFree(nullptr);
	for (int call = 0; call < 200; call++) {
		CUmodule module;
		CUfunction kernel;
		if (cuModuleLoadData(&module, source) || // expect: finding growing
		    cuModuleGetFunction(&kernel, module, "idle"))
			return 1;
		cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
		cuCtxSynchronize();
	}
	return 0;
}
