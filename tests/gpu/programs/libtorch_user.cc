// Uses libtorch with no Python, as a program or as a plugin.
#include <torch/types.h>

extern "C" int work()
{
	auto options = torch::device(torch::kCUDA).requires_grad(true);
	auto *kept = new torch::Tensor(torch::ones({ 2048, 2048 }, options)); // @kept
	kept->tanh().sum().backward();					      // @backward
	return !kept->grad().defined();
}

int main()
{
	return work();
}
