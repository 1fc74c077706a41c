# Runs out of memory, at a hard limit or at the GPU's own.
include("figures.jl")

data = CUDA.zeros(floats(192))  # @data
try
    asked("huge") && CuArray{UInt8}(undef, CUDA.total_memory() - 64MIB)  # @huge
    global twice = data .* 2  # @twice
    fact("fits", 1)
catch error
    error isa OutOfGPUMemoryError || rethrow()
    fact("fits", 0)
end
state_figures()
