// A few steps of training with no Python. It ends with the model alive.
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>

#include <cstdio>
#include <cstdlib>

struct NetImpl : torch::nn::Module {
	torch::nn::Linear first = register_module("first", torch::nn::Linear(1024, 1024));
	torch::nn::Linear second = register_module("second", torch::nn::Linear(1024, 1024));

	torch::Tensor forward(const torch::Tensor &x)
	{
		return second->forward(first->forward(x).tanh()).tanh();
	}
};

int main()
{
	auto net = std::make_shared<NetImpl>();
	net->to(torch::kCUDA);
	torch::optim::Adam optimizer(net->parameters());
	for (int step = 0; step < 3; step++) {
		optimizer.zero_grad();
		net->forward(torch::ones({ 8192, 1024 }, torch::kCUDA)).mean().backward();
		optimizer.step();
	}
	printf("fact weights %d\n", 2 * 4 * 1025 * 1024);
	exit(0);
}
