# Sizes are in bytes. The tests say where the stand-in for liblantern is.
.onLoad <- function(libname, pkgname) .Call("open_lantern", Sys.getenv("LANTERN"))

as_tensor <- function(pointer) {
  backward <- function(bytes) as_tensor(.Call("run_backward", bytes))
  methods <- list(backward = backward, item = function() 0)
  structure(c(list(pointer = pointer), methods), class = "torch_tensor")
}

cpp_empty <- function(bytes, at_exit) .Call("make_tensor", bytes, at_exit)

torch_randn <- function(bytes, free_at_exit = FALSE) {
  pointer <- cpp_empty(bytes, free_at_exit)
  as_tensor(pointer)
}

`+.torch_tensor` <- function(e1, e2) torch_randn(attr(e1$pointer, "bytes"))

nn_module <- function(forward) function(...) forward(...)

with_no_grad <- function(code) code

cuda_empty_cache <- function() invisible(.Call("empty_cache"))
cuda_allocated <- function() .Call("read_memory", FALSE)
cuda_reserved <- function() .Call("read_memory", TRUE)
