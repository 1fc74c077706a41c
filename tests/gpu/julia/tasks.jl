# Requests that are served by a task each. CUDA.jl gives every task a stream.
include("figures.jl")

serve!(x) = (x .+= 1; CUDA.synchronize())

x = CUDA.zeros(floats(1))
serve!(x)
if asked("worker")
    wait(@async foreach(_ -> serve!(x), 1:400))
else
    foreach(_ -> wait(@async serve!(x)), 1:400)
end
GC.gc()
state_figures()
