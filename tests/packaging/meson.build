shared_library('torch_cuda', 'workspace.cpp')
