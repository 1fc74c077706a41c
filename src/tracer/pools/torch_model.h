/* What PyTorch's state says of a new stack: which module is running, and whether autograd is. */
#pragma once

#include "model/snapshot.h"

void gmt_torch_describe(struct gmt_tag *tag);
