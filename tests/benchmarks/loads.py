"""The work that the benchmarks time, and the tools that it is timed under.

Without a GPU, PyTorch's loads run on the host, for tests/simulator/torch/on_host.cpp.
"""

import ctypes
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

from switch import driver_call


@dataclass
class Load:
    call: Callable
    calls: int  # in one turn, which is long enough to pay for entering its own tensors
    wait: Callable = lambda: None
    state: tuple = ()  # what MemTracker is to be told of
    has_backward: bool = False
    arrays: int = 1  # in one call, if the figure is for each


def torch_device():
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def torch_wait():
    import torch

    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def tensor():
    import torch

    device = torch_device()
    return Load(lambda: torch.empty(256, device=device), 5000)


def encoder(layers, width, batch, length):
    import torch

    where = {"device": torch_device(), "dtype": torch.bfloat16}
    layer = torch.nn.TransformerEncoderLayer(
        width, width // 64, 4 * width, batch_first=True, **where
    )
    model = torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    return model, torch.randn(batch, length, width, **where)


def training(calls, *sizes):
    import torch

    model, data = encoder(*sizes)
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        model(data).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return Load(step, calls, torch_wait, (model, optimizer), has_backward=True)


def small():
    return training(3, 6, 128, 4, 32)


def large():
    return training(3, 12, 768, 16, 1024)


def generate():
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=6, n_embd=256, n_head=4))
    model.to(torch_device()).eval()
    prompt = torch.randint(1, 1000, (1, 32), device=torch_device())
    options = {"min_new_tokens": 8, "max_new_tokens": 8, "pad_token_id": 0}
    options["attention_mask"] = torch.ones_like(prompt)
    return Load(lambda: model.generate(prompt, **options), 1, torch_wait, (model,))


def graph():
    import torch

    model, data = encoder(6, 128, 4, 32)
    captured, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch_wait()
    with torch.no_grad():
        with torch.cuda.stream(stream):
            model.eval()(data)
        with torch.cuda.graph(captured, stream=stream):
            output = model(data)
    return Load(lambda kept=(model, data, output): captured.replay(), 30, torch_wait)


def cupy_array():
    import cupy

    return Load(lambda: cupy.empty(256), 5000)


def stream_ordered():
    """The driver calls that CUDA.jl makes for an array, from Python."""
    driver, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    word, result = ctypes.c_uint64, ctypes.addressof(address)
    allocate = ctypes.CFUNCTYPE(ctypes.c_int, word, word, word)(driver_call("cuMemAllocAsync")[0])
    free = ctypes.CFUNCTYPE(ctypes.c_int, word, word)(driver_call("cuMemFreeAsync")[0])
    allocate(result, 1024, 0)  # keeps the pool from shrinking

    def call():
        if allocate(result, 1024, 0) or free(address, 0):
            raise RuntimeError("the driver refused a stream-ordered call")

    return Load(call, 5000, driver.cuCtxSynchronize)


def jax_array():
    """JAX makes no array without running something. That takes a hundred times what an array
    costs us and varies by more, so each call returns many, as a training step does."""
    import jax

    arrays = 32
    data, add = jax.numpy.zeros(256), jax.jit(lambda x: [x + i for i in range(1, arrays + 1)])
    return Load(lambda: add(data), 100, lambda: add(data)[0].block_until_ready(), arrays=arrays)


@contextmanager
def recorder(load, stacks="all", entries=10_000):
    import torch

    torch.cuda.memory._record_memory_history(stacks=stacks, max_entries=entries)
    try:
        yield load.call
    finally:
        torch.cuda.memory._record_memory_history(None)


@contextmanager
def memtracker(load):
    """It refuses a second forward pass until it is reset."""
    from torch.distributed._tools.mem_tracker import MemTracker

    tracker = MemTracker()
    tracker.track_external(*load.state)

    def call():
        load.call()
        tracker.reset_mod_stats()

    models = () if load.has_backward else load.state
    hooks = [model.register_forward_hook(lambda *_: tracker.reset_mod_stats()) for model in models]
    try:
        with tracker:
            yield call
    finally:
        for hook in hooks:
            hook.remove()
