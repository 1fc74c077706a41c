// Handles and streams are made one after another, used once and destroyed.
// expect: passes
#include <cublas_v2.h>
#include <cuda_runtime.h>

int main()
{
	cublasHandle_t handles[10];
	cudaStream_t streams[64];
	float *values;
	float norm;
	cudaMalloc(&values, 4096);
	for (cudaStream_t &stream : streams)
		cudaStreamCreate(&stream);
	for (cublasHandle_t &handle : handles)
		cublasCreate(&handle);
	for (cublasHandle_t handle : handles)
		cublasSnrm2(handle, 1024, values, 1, &norm);
	for (cublasHandle_t handle : handles)
		cublasDestroy(handle);
	for (cudaStream_t stream : streams)
		cudaStreamDestroy(stream);
	return cudaFree(values);
}
