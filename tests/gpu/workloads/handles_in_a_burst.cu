// Handles are made one after another, and neither used nor destroyed.
// expect: fails
#include <cublas_v2.h>

int main()
{
	for (int call = 0; call < 10; call++) {
		cublasHandle_t handle;
		cublasCreate(&handle); // expect: finding growing
	}
	return 0;
}
