net <- nn_module(
  initialize = function(width) {
    self$first <- nn_linear(width, width)
    self$rest <- nn_sequential(nn_linear(width, width), nn_relu(), nn_layer_norm(width))
  },
  forward = function(x) {
    self$rest(nnf_relu(self$first(x)))  # @forward
  }
)
# The change of type moves the weights on any device.
model <- net(512)$to(device = device, dtype = torch_float64())
optimizer <- switch(way, ignite = optim_ignite_adam, optim_adam)(model$parameters)
x <- randn(512, 512, dtype = torch_float64())
for (step in 1:12) {
  optimizer$zero_grad()
  loss <- nnf_mse_loss(model(x), x)
  loss$backward()  # @backward
  optimizer$step()  # @step
  if (way == "collected") gc()
}
fact("loss", loss$item())
fact("weights", 8 * sum(sapply(model$parameters, function(tensor) tensor$numel())))
dump()
state_figures()
