# What the programs here share. Each ends by stating CUDA.jl's own figures.
using CUDA

const MIB = 1 << 20
floats(mib) = mib * MIB ÷ sizeof(Float32)
asked(word) = word in ARGS

fact(name, value) = (println("fact ", name, " ", value); flush(stdout))

function state_figures()
    CUDA.synchronize()
    fact("used", coalesce(CUDA.used_memory(), "null"))
    fact("cached", coalesce(CUDA.cached_memory(), "null"))
end

# Compiling it at the end could start a collection, after it had read the figures.
state_figures()
