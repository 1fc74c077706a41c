"""Growth in CuPy, JAX and Numba. Each is imported after the fork, since it may start CUDA."""

import functools

import numpy
from cases import healthy, leaks, main


@leaks(".get()", held_by="kept[")
def cupy_results(fix):
    import cupy

    results = (cupy.ones(1 << 16) * step for step in range(60))
    return [result.get() if fix else result for result in results]


@healthy
def cupy_arrays_made_used_and_dropped():
    import cupy

    arrays = [cupy.ones(1 << 16) for _ in range(60)]
    sum(arrays).get()


@leaks("reuse a few plans", "destroy each", summary="cuFFT plans")
def cupy_plans(fix):
    import cupy
    from cupy.cuda import cufft

    signal, plans = cupy.ones(1 << 18, dtype=cupy.complex64), []
    for length in range(100_001, 100_061, 2):
        if fix == "destroy each":
            plans.clear()
        if not plans or not fix:
            plans.append(cufft.Plan1d(length, cufft.CUFFT_C2C, 1))
        plans[-1].fft(signal, signal, cufft.CUFFT_FORWARD)
    return plans


@leaks("as an argument", summary="CuPy compiles")
def cupy_kernels(fix):
    import cupy

    @cupy.memoize()
    def kernel_for(scale):
        source = f"""__device__ float table[1 << 19];
            extern "C" __global__ void fill(float *out, int at)
            {{ *out = table[at]++ * {scale}; }}"""
        return cupy.RawKernel(source, "fill")

    out = cupy.ones(1, dtype=cupy.float32)
    for scale in range(24):
        kernel_for(1 if fix else scale)((1,), (1,), (out, numpy.int32(scale)))


@leaks("jax.device_get()", held_by="kept[")
def jax_results(fix):
    import jax

    double = jax.jit(lambda values: values * 2)
    values = jax.numpy.ones(1 << 16)
    return [jax.device_get(double(values)) if fix else double(values) for _ in range(60)]


@leaks("ordinary argument", "jax.clear_caches()", summary="XLA compiles")
def jax_constants(fix):
    import jax

    table = numpy.random.default_rng(1).random(1 << 19, dtype=numpy.float32)

    @functools.partial(jax.jit, static_argnums=() if fix == "ordinary argument" else 1)
    def scale(values, factor):
        return values * (table * factor)

    values = jax.numpy.ones(1 << 19)
    for factor in range(2, 26):
        scale(values, factor).block_until_ready()
        if fix == "jax.clear_caches()" and factor % 4 == 0:
            jax.clear_caches()
    return scale


@leaks(".copy_to_host()", held_by="kept[")
def numba_results(fix):
    from numba import cuda

    source, kept = cuda.to_device(numpy.ones(1 << 16)), []
    for _ in range(60):
        result = cuda.device_array_like(source)
        result.copy_to_device(source)
        kept.append(result.copy_to_host() if fix else result)
        cuda.device_array_like(source)
    return kept


if __name__ == "__main__":
    main()
