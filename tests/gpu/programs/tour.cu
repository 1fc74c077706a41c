// Takes and returns each kind of memory, and prints "nvml BYTES STEP" after every step. Under
// record_requests.c that makes a recording; under the tracer, with GPUMEMTRACE_CLI set, it dumps
// itself at each step.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <string>

constexpr size_t MIB = 1 << 20;

struct nvml_process {
	unsigned pid;
	unsigned long long bytes;
	unsigned gpu_instance, compute_instance;
};

static unsigned long long nvml_bytes()
{
	static void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
	static int started = ((int (*)())dlsym(library, "nvmlInit_v2"))();
	void *device = nullptr;
	nvml_process processes[64];
	unsigned count = 64;
	if (started ||
	    ((int (*)(unsigned, void **))dlsym(library, "nvmlDeviceGetHandleByIndex_v2"))(
		    0, &device) ||
	    ((int (*)(void *, unsigned *, nvml_process *))dlsym(
		    library, "nvmlDeviceGetComputeRunningProcesses_v3"))(device, &count, processes))
		exit(1);
	for (unsigned i = 0; i < count; i++)
		if (processes[i].pid == (unsigned)getpid())
			return processes[i].bytes;
	return 0;
}

static void step(const char *name, int result)
{
	if (result || cudaDeviceSynchronize()) {
		fprintf(stderr, "%s failed with %d\n", name, result);
		exit(1);
	}
	printf("nvml %llu %s\n", nvml_bytes(), name);
	fflush(stdout);
	std::string dump = "LD_PRELOAD= \"$GPUMEMTRACE_CLI\" dump --format json --output ";
	dump += std::string(name) + ".json " + std::to_string(getpid());
	if (getenv("GPUMEMTRACE_CLI") && system(dump.c_str()))
		exit(1);
}

__global__ void deep(int *out, int n)
{
	volatile int values[1024];
	for (int i = 0; i < n; i++)
		values[i] = i;
	*out = values[n / 2];
}

__global__ void allocating(int *out)
{
	int *cell = (int *)malloc(64);
	*out = cell != nullptr;
	free(cell);
}

static void buffers()
{
	void *small, *odd, *pitched, *managed, *pinned;
	size_t pitch;
	step("small", cudaMalloc(&small, 16));
	step("odd", cudaMalloc(&odd, 3 * MIB + 1));
	step("pitched", cudaMallocPitch(&pitched, &pitch, 1000, 5000));
	step("managed", cudaMallocManaged(&managed, 8 * MIB));
	step("pinned", cudaMallocHost(&pinned, 8 * MIB));
	cudaArray_t array;
	cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
	step("array", cudaMallocArray(&array, &format, 2048, 2048));
	step("freed", cudaFree(small) | cudaFree(odd) | cudaFree(pitched) | cudaFree(managed) |
			      cudaFreeHost(pinned) | cudaFreeArray(array));
}

static void virtual_memory()
{
	CUmemAllocationProp where = {};
	where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
	where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
	CUmemGenericAllocationHandle handle;
	CUdeviceptr address;
	step("created", cuMemCreate(&handle, 20 * MIB, &where, 0));
	step("mapped", cuMemAddressReserve(&address, 20 * MIB, 0, 0, 0) ||
			       cuMemMap(address, 20 * MIB, 0, handle, 0));
	step("released", cuMemRelease(handle));
	step("unmapped", cuMemUnmap(address, 20 * MIB) || cuMemAddressFree(address, 20 * MIB));
}

static void stream_ordered()
{
	cudaStream_t stream;
	void *buffer;
	step("stream", cudaStreamCreate(&stream));
	step("async", cudaMallocAsync(&buffer, 5 * MIB, stream));
	step("async-freed", cudaFreeAsync(buffer, stream));

	cudaGraph_t graph;
	cudaGraphExec_t executable;
	cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
	cudaMallocAsync(&buffer, 48 * MIB, stream);
	cudaStreamEndCapture(stream, &graph);
	step("graph",
	     cudaGraphInstantiate(&executable, graph) || cudaGraphLaunch(executable, stream));
	step("graph-freed", cudaFree(buffer));
	step("graph-trimmed", cudaGraphExecDestroy(executable) || cudaGraphDestroy(graph) ||
				      cudaDeviceGraphMemTrim(0) || cudaStreamDestroy(stream));
}

static void kernels()
{
	int *out;
	cudaMalloc(&out, sizeof(*out));
	deep<<<1, 1>>>(out, 100);
	step("deep-kernel", cudaGetLastError());
	allocating<<<1, 1>>>(out);
	step("kernel-heap", cudaGetLastError());
	step("stack-limit", cudaDeviceSetLimit(cudaLimitStackSize, 1024) || cudaFree(out));
}

int main()
{
	step("context", cudaFree(nullptr));
	buffers();
	virtual_memory();
	stream_ordered();
	kernels();
	return 0;
}
