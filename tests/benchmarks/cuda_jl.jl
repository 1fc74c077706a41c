# The process of overhead.py for the real CUDA.jl. It takes its turns as the Python ones do.
using CUDA, Libdl

const CALLS = 5000
const JUMP = [0xff, 0x25, 0x00, 0x00, 0x00, 0x00]  # to the address that follows
const PAGE_BYTES, ANY_ACCESS = 4096, 7

"A hook's first bytes, what they are, and what skips the hook."
function switch_for(name)
    driver, real_dlsym = dlopen("libcuda.so.1"), dlsym(dlopen("libdl.so.2"), :dlsym)
    hook = dlsym(driver, name)
    real = @ccall $real_dlsym(driver::Ptr{Cvoid}, name::Cstring)::Ptr{Cvoid}
    hook == real && error("$name is not hooked")
    jump = [JUMP; reinterpret(UInt8, [real])]
    before = UInt(hook) % PAGE_BYTES
    bytes = before + length(jump)
    failed = @ccall mprotect((hook - before)::Ptr{Cvoid}, bytes::Csize_t, ANY_ACCESS::Cint)::Cint
    systemerror("mprotect", failed != 0)
    code = unsafe_wrap(Array, Ptr{UInt8}(hook), length(jump))
    return (; code, traced = copy(code), bare = jump)
end

function time_turn(switches, way)
    foreach(switch -> switch.code .= getfield(switch, way), switches)
    seconds = @elapsed begin
        for _ in 1:CALLS
            CUDA.unsafe_free!(CuVector{Float32}(undef, 256))
        end
        @ccall sched_yield()::Cint
    end
    foreach(switch -> switch.code .= switch.traced, switches)
    return seconds / CALLS
end

function take_pair(switches)
    ways = rand([(:bare, :traced), (:traced, :bare)])
    taken = Dict(way => time_turn(switches, way) for way in ways)
    return [taken[:bare], taken[:traced]]
end

function work()
    kept = CuVector{Float32}(undef, 256)  # keeps the pool from shrinking
    switches = switch_for.(["cuMemAllocFromPoolAsync", "cuMemFreeAsync"])
    take_pair(switches)
    println("ready")
    flush(stdout)
    GC.@preserve kept for line in eachline(stdin)
        deadline = time() + parse(Float64, match(r"([\d.]+)\]", line)[1])
        pairs = Vector{Float64}[]
        while length(pairs) < 3 || time() < deadline
            push!(pairs, take_pair(switches))
        end
        println(pairs)
        flush(stdout)
    end
end

work()
