model <- do.call(nn_sequential, lapply(1:8, function(i) nn_tanh()))
scale <- randn(512, requires_grad = TRUE)
x <- randn(512, 512)
scores <- list()
for (i in 1:20) {
  if (way == "no_grad") {
    scores[[i]] <- with_no_grad(model(x * scale)$sum())
  } else {
    scores[[i]] <- model(x * scale)$sum()
  }
  gc()
}
