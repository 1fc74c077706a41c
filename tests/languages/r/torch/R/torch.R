# Sizes are in bytes. The tests say where the stand-in for liblantern is.
.onLoad <- function(libname, pkgname) .Call("open_lantern", Sys.getenv("LANTERN"))

# A tensor is an external pointer, and its methods are made as they are asked for.
`$.torch_tensor` <- function(x, name) switch(name,
  item = function() 0,
  square = function(bytes) .Call("square", x, bytes),
  grad = .Call("read_gradient", x),
  register_hook = function(hook) invisible(.Call("register_hook", hook)),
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

torch_zeros_like <- function(x) torch_randn(attr(x, "bytes"))

# As R6 makes one: each method's environment has the object, and its private part.
new_object <- function(class, methods, ...) {
  self <- structure(new.env(), class = c(class, "R6"))
  for (name in names(methods)) {
    method <- methods[[name]]
    enclosure <- list2env(list(self = self), parent = environment(method))
    enclosure$private <- self$.__enclos_env__$private
    if (is.null(enclosure$private)) enclosure$private <- new.env()
    self$.__enclos_env__ <- enclosure
    environment(method) <- enclosure
    self[[name]] <- method
  }
  self$initialize(...)
  self
}

# A module is called as its own forward(), with no function of the package's in between.
nn_module <- function(...) {
  methods <- list(...)
  function(...) {
    self <- new_object("nn_Module", methods, ...)
    structure(self$forward, class = "nn_module", module = self)
  }
}

nn_linear <- nn_module(
  initialize = function(bytes) private$parameters_ <- list(weight = torch_randn(bytes)),
  forward = function(x) x$square(attr(x, "bytes"))
)

nn_sequential <- nn_module(
  initialize = function(...) {
    private$modules_ <- list(...)
    names(private$modules_) <- paste(seq_len(...length()) - 1)
  },
  forward = function(x) {
    for (module in private$modules_) x <- module(x)
    x
  }
)

nn_parameters <- function(module) {
  private <- environment(module)$private
  c(private$parameters_, unlist(lapply(private$modules_, nn_parameters)))
}

optim_adam <- function(...) new_object("torch_optimizer", adam_methods, ...)

adam_methods <- list(
  initialize = function(parameters) self$param_groups <- list(list(params = parameters)),
  step = function() for (i in seq_along(self$param_groups[[1]]$params)) {
    parameter <- self$param_groups[[1]]$params[[i]]
    key <- sprintf("0x%x", i)
    if (is.null(self$state[[key]])) self$state[[key]] <- list(exp_avg = torch_zeros_like(parameter))
    parameter + parameter
  }
)

with_no_grad <- function(code) code

cuda_empty_cache <- function() invisible(.Call("empty_cache"))
cuda_allocated <- function() .Call("read_memory", FALSE)
cuda_reserved <- function() .Call("read_memory", TRUE)
