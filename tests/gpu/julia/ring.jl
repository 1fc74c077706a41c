# "My replay buffer is bounded, so why does the GPU fill up?"
include("figures.jl")

mutable struct Ring
    const entries::Vector{CuVector{Float32}}
    const capacity::Int
    count::Int
end

function remember!(ring, entry)
    slot = ring.count % ring.capacity + 1
    if slot > length(ring.entries)
        push!(ring.entries, entry)
    else
        asked("freed") && CUDA.unsafe_free!(ring.entries[slot])
        ring.entries[slot] = entry
    end
    ring.count += 1
end

function play!(ring, state, steps)
    for _ in 1:steps
        state .+= 1
        remember!(ring, copy(state))  # @entry
    end
end

replay = Ring([], 20, 0)
state = CUDA.zeros(floats(4))
play!(replay, state, 200)
state_figures()
