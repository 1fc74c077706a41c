# Stands in for CUDA.jl, and reaches the driver by the same routes: libraries opened with Julia's
# default flags, a pool of its own that keeps everything, one stream-ordered call for each array,
# frees by finalizer, and retries with a collection in between. With STAND_IN_QUEUES set, finalizers
# only queue their arrays, as in the releases that have lifecycle.jl.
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

const queues = Ref(false)

function __init__()
    has_pool[] = get(ENV, "JULIA_CUDA_MEMORY_POOL", "cuda") == "cuda"
    queues[] = haskey(ENV, "STAND_IN_QUEUES")
end

@noinline function create_context()
    check(@driver cuInit(0::Cuint))
    check(@driver cuDevicePrimaryCtxRetain(context::Ref{Ptr{Cvoid}}, 0::Cint))
    check(@driver cuCtxSetCurrent(context[]::Ptr{Cvoid}))
    properties = Base.zeros(UInt32, 64)
    properties[1] = properties[3] = 1
    properties[7] = parse(UInt32, get(ENV, "JULIA_CUDA_HARD_MEMORY_LIMIT", "0"))
    check(@driver cuMemPoolCreate(pool::Ref{Ptr{Cvoid}}, properties::Ptr{UInt32}))
    check(@driver cuDeviceSetMemPool(0::Cint, pool[]::Ptr{Cvoid}))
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
    drain_retired()
    activate()
    check(@driver cuCtxSynchronize())
end

# Each task that asks has one of its own.
stream() = get!(task_local_storage(), :stream) do
    activate()
    handle = Ref{Ptr{Cvoid}}()
    check(@driver cuStreamCreate(handle::Ref{Ptr{Cvoid}}, 0::Cuint))
    finalizer(h -> @driver(cuStreamDestroy_v2(h[]::Ptr{Cvoid})), handle)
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
    drain_retired()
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

primitive type CuPtr{T} 64 end

struct DeviceMemory
    ptr::CuPtr{Cvoid}
    bytesize::Int
end

mutable struct Managed
    const mem::DeviceMemory
end

# Views share one of these, and the last of them to go has it freed.
mutable struct RefCounted
    obj::Managed
    finalizer::Any
    count::Threads.Atomic{Int}
end

# It keeps the address once it has been freed.
mutable struct DataRef
    rc::RefCounted
    freed::Bool
end

mutable struct CuArray{T,N}
    data::DataRef
    dims::NTuple{N,Int}
end

function CuArray{T}(dims::Int...) where T
    bytes = prod(dims) * sizeof(T)
    managed = Managed(DeviceMemory(reinterpret(CuPtr{Cvoid}, pool_alloc(bytes)), bytes))
    data = DataRef(RefCounted(managed, pool_free, Threads.Atomic{Int}(1)), false)
    finalizer(unsafe_free!, CuArray{T,length(dims)}(data, dims))
end
CuArray(bytes::Int) = CuArray{UInt8}(bytes)

function Base.vec(array::CuArray{T}) where T
    Threads.atomic_add!(array.data.rc.count, 1)
    finalizer(unsafe_free!, CuArray{T,1}(DataRef(array.data.rc, false), (prod(array.dims),)))
end

mutable struct RetiredList
    head::Any
end
const retired_memory = RetiredList(nothing)

@noinline function drain_retired()
    while retired_memory.head !== nothing
        managed, retired_memory.head = retired_memory.head
        release_now(managed)
    end
end

function unsafe_free!(array::CuArray)
    array.data.freed && return
    array.data.freed = true
    rc = array.data.rc
    Threads.atomic_sub!(rc.count, 1) == 1 && rc.finalizer(rc.obj)
    return
end

function pool_free(managed::Managed)
    if queues[] && ccall(:jl_gc_is_in_finalizer, Int8, ()) != 0
        retired_memory.head = (managed, retired_memory.head)
    else
        release_now(managed)
    end
    return
end

function release_now(managed::Managed)
    address = reinterpret(UInt64, managed.mem.ptr)
    Threads.atomic_sub!(used, managed.mem.bytesize)
    activate()
    check(has_pool[] ? @driver(cuMemFreeAsync(address::UInt64, C_NULL::Ptr{Cvoid})) : free(address))
end

function zeros(bytes)
    array = CuArray(bytes)
    launch()
    array
end

Base.Array(array::CuArray) = Base.zeros(UInt8, 16)
Base.:+(first::CuArray, ::CuArray) = zeros(first.data.rc.obj.mem.bytesize)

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
precompile(pool_free, (Managed,))
precompile(unsafe_free!, (CuArray{UInt8,1},))

end
