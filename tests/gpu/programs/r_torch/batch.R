# The way is what the batch is divided by.
model <- do.call(nn_sequential, lapply(1:16, function(i) nn_tanh()))
loss <- model(randn(2048 / as.numeric(way), 512, requires_grad = TRUE))$sum()
