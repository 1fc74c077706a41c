# Sizes are in bytes. The tests say where the stand-in for liblantern is.
.onLoad <- function(libname, pkgname) .Call("open_lantern", Sys.getenv("LANTERN"))

# A tensor is an external pointer, and its methods are made as they are asked for.
`$.torch_tensor` <- function(x, name) switch(name,
  item = function() 0,
  backward = function(bytes) .Call("run_backward", bytes),
  # The gradient stays in libtorch, with no object in R.
  accumulate = function(bytes) invisible(.Call("add_gradient", x, bytes)),
  # As when memory is short on the autograd thread.
  backward_and_collect = function(bytes) {
    .Call("defer_deletes")
    gc()
    .Call("run_backward", bytes)
  }
)

cpp_empty <- function(bytes, at_exit) .Call("make_tensor", bytes, at_exit)

torch_randn <- function(bytes, free_at_exit = FALSE) {
  pointer <- cpp_empty(bytes, free_at_exit)
  pointer
}

`+.torch_tensor` <- function(e1, e2) torch_randn(attr(e1, "bytes"))

nn_module <- function(forward) function(...) forward(...)

with_no_grad <- function(code) code

cuda_empty_cache <- function() invisible(.Call("empty_cache"))
cuda_allocated <- function() .Call("read_memory", FALSE)
cuda_reserved <- function() .Call("read_memory", TRUE)
