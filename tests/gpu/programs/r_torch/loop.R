buffer <- new.env()
buffer$states <- list()
x <- randn(1024, 512)
weight <- randn(1024, 512, requires_grad = TRUE)
for (i in 1:40) {
  if (way == "kept") buffer$states[[i]] <- x$exp()  # @kept
  if (way == "array") buffer$states[[i]] <- as.array(x$exp())
  if (way == "limited") buffer$states[[i %% 3 + 1]] <- x$exp()
  if (way == "graph") buffer$states[[i]] <- weight$exp()$sum()  # @graph
  if (way == "item") buffer$states[[i]] <- weight$exp()$sum()$item()
  if (way %in% c("plain", "collected", "option")) x + x  # @temporary
  if (way == "in_place") x$add_(x)
  if (way == "collected" && i %% 4 == 0) gc()
}
dump()
state_figures()
