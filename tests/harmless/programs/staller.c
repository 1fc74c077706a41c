/* Preloaded after the tracer, it makes a wait for the GPU last until the program's alarm rings. */
#include <cuda.h>
#include <signal.h>

CUresult cuCtxSynchronize(void)
{
	return raise(SIGALRM) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}
