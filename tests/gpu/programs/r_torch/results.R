model <- nn_tanh()
results <- list()
for (i in 1:30) {
  x <- randn(512, 512)
  results[[i]] <- if (way == "array") as.array(model(x)) else model(x)
  gc()
}
