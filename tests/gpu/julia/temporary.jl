# "Why does my pool keep growing?" A dot is missing, so each pass makes an array.
include("figures.jl")

function relax!(x, y, passes)
    for _ in 1:passes
        if asked("fused")
            x .= x .+ y
        elseif asked("freed")
            total = x + y
            x .= total
            CUDA.unsafe_free!(total)
        else
            x .= x + y  # @temporary
        end
    end
end

x = CUDA.zeros(floats(64))
y = CUDA.ones(floats(64))
relax!(x, y, asked("long") ? 100 : 10)
asked("collect") && GC.gc()
asked("reclaim") && CUDA.reclaim()
state_figures()
