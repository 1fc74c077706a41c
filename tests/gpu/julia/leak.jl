# Each step's result is kept for ever.
include("figures.jl")

function simulate!(history, state, steps)
    for _ in 1:steps
        result = state .* 2  # @kept
        state .+= 1
        if asked("host")
            push!(history, Array(result))
        elseif asked("limited")
            push!(history, result)
            length(history) > 4 && popfirst!(history)
        else
            push!(history, result)
            asked("freed") && CUDA.unsafe_free!(result)
        end
    end
end

history = []
state = CUDA.zeros(floats(4))
simulate!(history, state, 100)
state_figures()
