"""What PyTorch's libraries keep for themselves, and the settings that stop it."""

import torch
from cases import healthy, leaks, main
from torch.multiprocessing.reductions import reduce_tensor


@leaks("copy_()", held_by="IPC")
def exported(fix):
    shared = torch.ones(1 << 22, device="cuda")
    reduce_tensor(shared)
    for _ in range(30):
        weights = torch.ones(1 << 22, device="cuda")
        if fix:
            shared.copy_(weights)
        else:
            reduce_tensor(weights)
        del weights


@leaks("cufft_plan_cache.max_size = 8", "pad to a few lengths", summary="cuFFT plans")
def fft_plans(fix):
    if fix == "cufft_plan_cache.max_size = 8":
        torch.backends.cuda.cufft_plan_cache.max_size = 8
    signal = torch.randn(1 << 18, device="cuda")
    for length in range(100_001, 100_061, 2):
        torch.fft.fft(signal[:length], n=1 << 17 if fix == "pad to a few lengths" else None)


@healthy
def fft_plans_still_filling_a_chosen_limit():
    torch.backends.cuda.cufft_plan_cache.max_size = 100
    signal = torch.randn(1 << 18, device="cuda")
    for length in range(100_001, 100_061, 2):
        torch.fft.fft(signal[:length])


@leaks("reuse them", "destroy each", summary="CUDA graphs")
def graphs(fix):
    values, kept = torch.ones(1024, device="cuda").add_(1), []
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(60):
            if not kept or fix != "reuse them":
                kept.append(torch.cuda.CUDAGraph())
                kept[-1].capture_begin()
                for _ in range(200):
                    values.add_(1)
                kept[-1].capture_end()
            kept[-1].replay()
            torch.cuda.synchronize()
            if fix == "destroy each":
                kept.clear()
    return kept


@leaks("cudagraph_skip_dynamic_graphs = True")
def compiled_graphs(fix):
    import torch._inductor.config as config

    config.compile_threads = 1
    config.triton.cudagraph_skip_dynamic_graphs = bool(fix)
    step = torch.compile(lambda values: values.sin() + 1, mode="reduce-overhead", dynamic=True)
    for length in range(1 << 18, (1 << 18) + 300):
        for _ in range(3):
            step(torch.ones(length, device="cuda"))
    return step


if __name__ == "__main__":
    main()
