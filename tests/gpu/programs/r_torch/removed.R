x <- torch_empty(100 * MIB, device = device)  # @made
rm(x)
if (way != "uncollected") state_figures()
if (way == "emptied") cuda_empty_cache()
