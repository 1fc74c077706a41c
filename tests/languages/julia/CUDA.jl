# Stands in for CUDA.jl, and reaches the driver by the same routes: libraries opened with Julia's
# default flags, a pool of its own that keeps everything, one stream-ordered call for each array,
# frees by finalizer, and retries with a collection in between.
module CUDA

using Libdl

export CuArray, OutOfGPUMemoryError

const libcuda = "libcuda.so.1"
const OUT_OF_MEMORY = 2
const RELEASE_THRESHOLD, RESERVED = 4, 5

struct OutOfGPUMemoryError <: Exception end

macro driver(call)
    call.args[1] = :(libcuda.$(call.args[1]))
    esc(:(@ccall $call::Cint))
end

check(result) = result == 0 ? nothing : error("CUDA error $result")

const context = Ref{Ptr{Cvoid}}(C_NULL)
const pool = Ref{Ptr{Cvoid}}(C_NULL)
const kernel = Ref{Ptr{Cvoid}}(C_NULL)
const has_pool = Ref(true)

__init__() = has_pool[] = get(ENV, "JULIA_CUDA_MEMORY_POOL", "cuda") == "cuda"

@noinline function create_context()
    check(@driver cuInit(0::Cuint))
    check(@driver cuDevicePrimaryCtxRetain(context::Ref{Ptr{Cvoid}}, 0::Cint))
    check(@driver cuCtxSetCurrent(context[]::Ptr{Cvoid}))
    properties = Base.zeros(UInt32, 64)
    properties[1] = properties[3] = 1
    check(@driver cuMemPoolCreate(pool::Ref{Ptr{Cvoid}}, properties::Ptr{UInt32}))
    check(@driver cuMemPoolSetAttribute(pool[]::Ptr{Cvoid}, RELEASE_THRESHOLD::Cint,
                                        typemax(UInt64)::Ref{UInt64}))
    code = Ref{Ptr{Cvoid}}()
    check(@driver cuModuleLoadData(code::Ref{Ptr{Cvoid}}, "kernel broadcast 0\n"::Cstring))
    check(@driver cuModuleGetFunction(kernel::Ref{Ptr{Cvoid}}, code[]::Ptr{Cvoid},
                                      "broadcast"::Cstring))
end

# A task may have moved to another thread.
function activate()
    context[] == C_NULL && create_context()
    check(@driver cuCtxSetCurrent(context[]::Ptr{Cvoid}))
end

function synchronize()
    yield()
    activate()
    check(@driver cuCtxSynchronize())
end

function launch()
    activate()
    check(ccall((:cuLaunchKernel, libcuda), Cint,
                (Ptr{Cvoid}, Cuint, Cuint, Cuint, Cuint, Cuint, Cuint, Cuint, Ptr{Cvoid},
                 Ptr{Cvoid}, Ptr{Cvoid}), kernel[], 1, 1, 1, 1, 1, 1, 0, C_NULL, C_NULL, C_NULL))
end

function reclaim()
    synchronize()
    check(@driver cuMemPoolTrimTo(pool[]::Ptr{Cvoid}, 0::Csize_t))
end

function cached_memory()
    value = Ref{UInt64}()
    check(@driver cuMemPoolGetAttribute(pool[]::Ptr{Cvoid}, RESERVED::Cint, value::Ref{UInt64}))
    Int(value[])
end

const used = Threads.Atomic{Int}(0)
used_memory() = used[]

const refusals = Ref(0)

@inline function retry_reclaim(attempt)
    attempt() == OUT_OF_MEMORY && retry_reclaim_slow(attempt)
end

@noinline function retry_reclaim_slow(attempt)
    for remedy in (synchronize, () -> GC.gc(false), () -> GC.gc(true), reclaim)
        refusals[] += 1
        remedy()
        attempt() == OUT_OF_MEMORY || return
    end
    throw(OutOfGPUMemoryError())
end

# Raw memory, which has no finalizer.
function alloc(bytes)
    activate()
    address = Ref{UInt64}()
    check(@driver cuMemAlloc_v2(address::Ref{UInt64}, bytes::Csize_t))
    address[]
end
free(address) = @driver cuMemFree_v2(address::UInt64)

@inline function pool_alloc(bytes)
    activate()
    address = Ref{UInt64}()
    retry_reclaim() do
        has_pool[] || return @driver cuMemAlloc_v2(address::Ref{UInt64}, bytes::Csize_t)
        @driver cuMemAllocFromPoolAsync(address::Ref{UInt64}, bytes::Csize_t, pool[]::Ptr{Cvoid},
                                        C_NULL::Ptr{Cvoid})
    end
    Threads.atomic_add!(used, bytes)
    address[]
end

mutable struct CuArray
    address::UInt64
    bytes::Int
    CuArray(bytes) = finalizer(unsafe_free!, new(pool_alloc(bytes), bytes))
end

function unsafe_free!(array::CuArray)
    address, array.address = array.address, 0
    address == 0 && return
    Threads.atomic_sub!(used, array.bytes)
    activate()
    check(has_pool[] ? @driver(cuMemFreeAsync(address::UInt64, C_NULL::Ptr{Cvoid})) : free(address))
end

function zeros(bytes)
    array = CuArray(bytes)
    launch()
    array
end

Base.Array(array::CuArray) = Base.zeros(UInt8, 16)
Base.:+(first::CuArray, ::CuArray) = zeros(first.bytes)

function cublas_handle()
    activate()
    handle = Ref{Ptr{Cvoid}}()
    library = dlopen("libcublas.so.13", RTLD_LAZY | RTLD_DEEPBIND)
    check(ccall(dlsym(library, :cublasCreate_v2), Cint, (Ref{Ptr{Cvoid}},), handle))
    finalizer(h -> ccall(dlsym(library, :cublasDestroy_v2), Cint, (Ptr{Cvoid},), h[]), handle)
end

macro sync(expression)
    :(let value = $(esc(expression))
        synchronize()
        value
    end)
end

# The driver's package starts such a helper, to see which driver works.
inspect_driver() = run(`$(Base.julia_cmd()) --startup-file=no -e 'ccall((:cuInit, "libcuda.so.1"), Cint, (Cuint,), 0)'`)

# These go into the package's image, and the rest is compiled when it is first called.
precompile(zeros, (Int,))
precompile(unsafe_free!, (CuArray,))

end
