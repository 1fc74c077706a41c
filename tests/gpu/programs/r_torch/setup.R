# Runs one of the programs beside it, with line numbers: Rscript setup.R PROGRAM DEVICE [WAY]
arguments <- commandArgs(TRUE)
device <- arguments[2]
way <- arguments[3]
MIB <- 2^20

# The package would open it with RTLD_DEEPBIND, which hides libc10_cuda_on_host.so from it.
if (device == "cpu") {
  home <- Sys.getenv("TORCH_HOME", system.file(package = "torch"))
  dyn.load(file.path(home, "lib", "liblantern.so"))
}
if (identical(way, "option")) options(torch.cuda_allocator_reserved_rate = 0)
library(torch)
torch_manual_seed(1)

fact <- function(name, value) cat(sprintf("fact %s %.17g\n", name, value))
randn <- function(...) torch_randn(..., device = device)

dump <- function() {
  command <- Sys.getenv("GPUMEMTRACE_TEST_COMMAND")
  if (nzchar(Sys.getenv("LD_PRELOAD")))
    system2(command, c("dump", Sys.getpid()), stdout = FALSE, env = "LD_PRELOAD=")
}

# Collects, and states the package's own figures. Asking for them makes one small tensor.
state_figures <- function() {
  gc()
  if (device == "cuda") {
    stats <- cuda_memory_stats()
    fact("allocated", stats$allocated_bytes$all$current - 512)
    fact("reserved", stats$reserved_bytes$all$current)
    fact("peak", stats$allocated_bytes$all$peak)
  }
  invisible(gc())
}

source(arguments[1], keep.source = TRUE)
