/* cuBLAS's products, which are not computed. */
#include "compiled/does_nothing.h"

SIM_DOES_NOTHING(cublasGemmBatchedEx)
SIM_DOES_NOTHING(cublasGemmEx)
SIM_DOES_NOTHING(cublasGemmStridedBatchedEx)
SIM_DOES_NOTHING(cublasGetStatusString)
SIM_DOES_NOTHING(cublasSetMathMode)
SIM_DOES_NOTHING(cublasSetStream_v2)
SIM_DOES_NOTHING(cublasSgemm_v2)
SIM_DOES_NOTHING(cublasStrsmBatched)
