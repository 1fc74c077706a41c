x <- randn(1024, 512)  # @made
halves <- list(torch_ones(2, 3, 4, 5, 6, 7, dtype = torch_float16(), device = device))
buffer <- new.env()
buffer$states <- lapply(1:3, function(i) torch_zeros(i, 64, dtype = torch_long(), device = device))
row <- randn(256, 256)[1, ]
weight <- randn(128, 128, requires_grad = TRUE)
no_gradient <- weight$grad
local({
  mask <- randn(128, 128)
  weight$register_hook(function(gradient) gradient * mask)
})
total <- randn(64, 64, requires_grad = TRUE)$exp()$sum()
for (i in 1:10) x * 2
dump()
state_figures()
