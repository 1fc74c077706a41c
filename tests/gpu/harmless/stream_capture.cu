// Stream capture in each mode, with a checkpoint and a report taken in the middle, and with another
// thread allocating meanwhile.
#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#define CHECK(call) check(call, #call)

static void check(cudaError_t error, const char *call)
{
	if (error == cudaSuccess)
		return;
	std::fprintf(stderr, "%s: %s\n", call, cudaGetErrorName(error));
	std::exit(1);
}

__global__ void fill(int *value, int with)
{
	*value = with;
}

__global__ void add(int *sum, const int *value)
{
	*sum += *value;
}

static std::string written(const char *trigger)
{
	std::string pattern =
		std::string(std::getenv("GPUMEMTRACE_DIR")) + "/*-" + trigger + ".gmt.json";
	std::string times;
	glob_t found{};
	struct stat status;
	glob(pattern.c_str(), 0, nullptr, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (stat(found.gl_pathv[i], &status) == 0)
			times += std::to_string(status.st_mtim.tv_sec) + "." +
				 std::to_string(status.st_mtim.tv_nsec);
	globfree(&found);
	return times;
}

template <typename Cause> static void awaitSnapshot(const char *trigger, Cause cause)
{
	bool traced = dlsym(RTLD_DEFAULT, "gpumemtrace_mark_v1");
	std::string before = traced ? written(trigger) : "";
	cause(traced);
	while (traced && written(trigger) == before)
		usleep(10000);
}

static void allocateBeside()
{
	cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
	cudaStream_t stream;
	void *buffer;
	CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CHECK(cudaMallocAsync(&buffer, 64 << 20, stream));
	CHECK(cudaFreeAsync(buffer, stream));
	CHECK(cudaStreamDestroy(stream));
}

static int capture(cudaStreamCaptureMode mode, int *sum)
{
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t executable;
	int *value;
	int result;
	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CHECK(cudaStreamBeginCapture(stream, mode));
	CHECK(cudaMallocAsync(&value, 1 << 20, stream));
	fill<<<1, 1, 0, stream>>>(value, 7);
	awaitSnapshot("checkpoint", [](bool) { std::thread(allocateBeside).join(); });
	awaitSnapshot("signal", [](bool traced) { return traced && kill(getpid(), SIGUSR1); });
	add<<<1, 1, 0, stream>>>(sum, value);
	CHECK(cudaFreeAsync(value, stream));
	CHECK(cudaStreamEndCapture(stream, &graph));

	CHECK(cudaGraphInstantiate(&executable, graph, 0));
	CHECK(cudaGraphLaunch(executable, stream));
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaMemcpy(&result, sum, sizeof(result), cudaMemcpyDeviceToHost));
	CHECK(cudaGraphExecDestroy(executable));
	CHECK(cudaGraphDestroy(graph));
	CHECK(cudaStreamDestroy(stream));
	return result;
}

int main()
{
	int *sum;
	CHECK(cudaMalloc(&sum, sizeof(*sum)));
	fill<<<1, 1>>>(sum, 0);
	CHECK(cudaDeviceSynchronize());
	int expected = 0;
	for (auto mode : { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
			   cudaStreamCaptureModeRelaxed }) {
		int result = capture(mode, sum);
		std::printf("mode %d: %d\n", mode, result);
		if (result != (expected += 7))
			return 1;
	}
	CHECK(cudaFree(sum));
}
