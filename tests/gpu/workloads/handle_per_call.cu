// A cuBLAS handle is made for every call and never destroyed.
// expect: fails
#include <cublas_v2.h>
#include <cuda_runtime.h>

int main()
{
	float *values;
	cudaMalloc(&values, 4096);
	for (int call = 0; call < 30; call++) {
		cublasHandle_t handle;
		float norm;
		cublasCreate(&handle); // expect: finding growing
		cublasSnrm2(handle, 1024, values, 1, &norm);
	}
	cudaFree(values);
	return 0;
}
