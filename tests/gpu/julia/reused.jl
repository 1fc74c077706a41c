# Arrays that were freed by hand still have their addresses, which garbage then gets.
include("figures.jl")

function relax!(x, passes)
    for _ in 1:passes
        x .= x + x
    end
end

batches = [CUDA.zeros(floats(4)) for _ in 1:60]
x = CUDA.zeros(floats(4))
foreach(CUDA.unsafe_free!, batches)
relax!(x, 60)
state_figures()
