"""A PyTorch suite in which one test leaks, for `pytest --gpumemtrace` to run on a GPU."""

import pytest
import torch
from torch import nn

HISTORY = []


@pytest.fixture(scope="module")
def model():
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(14400, 10)
    return nn.Sequential(*layers).cuda()


@pytest.fixture(scope="module")
def optimizer(model):
    return torch.optim.Adam(model.parameters())


@pytest.fixture
def batch():
    return torch.randn(8, 3, 32, 32, device="cuda")


@pytest.mark.gpumemtrace(max_peak="16M")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_matmul(dtype):
    ones = torch.ones(512, 512, device="cuda", dtype=dtype)
    assert (ones @ ones).eq(512).all()
    assert nn.functional.linear(ones, ones, ones[0] * 512).eq(1024).all()


def test_matmul_on_another_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        ones = torch.ones(64, 64, device="cuda")
        assert (ones @ ones).eq(64).all()


def test_convolution(batch):
    assert nn.Conv2d(3, 8, 3).cuda()(batch).shape == (8, 8, 30, 30)


def test_backward(model, batch):
    model(batch).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.parametrize("steps", [1, 3])
def test_training(model, optimizer, batch, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    assert optimizer.state


def test_remembers_its_output(model, batch):
    with torch.no_grad():
        HISTORY.append(model[0](batch))  # @leak
    assert HISTORY


def test_recurrent_layers_with_dropout():
    layers = nn.LSTM(16, 16, num_layers=2, dropout=0.5).cuda()
    output, _ = layers(torch.randn(5, 2, 16, device="cuda"))
    output.sum().backward()
    assert output.shape == (5, 2, 16)


def test_attention():
    layer = nn.TransformerEncoderLayer(64, 4, batch_first=True).cuda()
    with torch.autocast("cuda"):
        output = layer(torch.randn(2, 16, 64, device="cuda"))
    output.sum().backward()
    assert output.isfinite().all()


def test_solver_and_fft():
    identity = torch.eye(32, device="cuda")
    assert torch.linalg.inv(identity).equal(identity)
    assert torch.fft.fft(identity).abs().allclose(torch.ones_like(identity))


def test_graph():
    counter = torch.zeros(4, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter += 1
    graph.replay()
    assert counter.eq(1).all()


def test_error(model):
    with pytest.raises(RuntimeError) as caught:
        model(torch.ones(1, 5, 32, 32, device="cuda"))
    assert "channels" in str(caught.value)


class TestWithState:
    def setup_method(self):
        self.layer = nn.Linear(32, 32).cuda()

    def test_forward(self):
        assert self.layer(torch.ones(32, device="cuda")).shape == (32,)
