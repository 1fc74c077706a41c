# "What is on my GPU?" Arrays that are held in the usual ways, each with a size of its own.
include("figures.jl")

struct Dense{W,B}
    weight::W
    bias::B
end
Dense(inputs::Int, outputs::Int) = Dense(CUDA.zeros(outputs, inputs), CUDA.zeros(outputs))  # @layer

mutable struct Handle
    memory::CUDA.DeviceMemory
end

images = CuArray(zeros(Float32, 256, 256, 3, 128))  # @images
const labels = cu(zeros(Int32, floats(3)))  # @labels
model = (layers = [Dense(4096, 2048), Dense(2048, 1024)],)
spectrum = CUDA.zeros(ComplexF32, 1024, 640)  # @spectrum
cache = Dict("mask" => CUDA.ones(Bool, 6MIB))  # @mask
flat = vec(images)
corner = view(CUDA.zeros(1024, 1792), 1:8, 1:8)  # @corner
column = view(CUDA.zeros(1024, 2304), :, 2)  # @column
turned = CUDA.zeros(1024, 2560)'  # @turned
handle = Handle(CUDA.alloc(CUDA.DeviceMemory, 12MIB))  # @raw
scaled = 2 .* labels  # @scaled

state_figures()
