"""Contexts, what they cost, and several GPUs."""

import pytest
from harness import BARE_CONTEXT_BYTES, CONTEXT_BYTES, LOCAL_MEMORY_BYTES, MIB, only

START = """
        cu = simgpu.Driver()
        cu.use()  # @context
"""


def uuid(index):
    return f"GPU-51ad0000-0000-0000-0000-{index:012x}"


@pytest.mark.parametrize("requests", ["long", "short", "heap"])
def test_bare_context_with_each_layout_of_request(lab, requests):
    run = lab.python(
        START
        + """
        cu.use()
        cu.free(cu.alloc(8 * MIB))
        cu.get("cuMemAllocHost_v2", 16 * MIB)
        cu.status("cuMemAlloc_v2", wides(), 1 << 40)
        """,
        env={"SIMGPU_REQUESTS": requests},
    )
    process = run.exact()
    assert process.device["source"] == "kernel"
    assert process.bytes(at="context", kind="context") == CONTEXT_BYTES
    assert process.bytes(at="context", kind="local-memory") == LOCAL_MEMORY_BYTES
    assert process.device["total_bytes"] == BARE_CONTEXT_BYTES
    assert process.device["name"] == "Simulated GPU"
    assert "simulat" in run.stderr.replace("Simulated GPU", "").lower()


@pytest.mark.parametrize("route", ["exported", "dlsym", "resolver-first", "resolver-last"])
def test_each_variant_creates_and_destroys_a_context(lab, route):
    variants = {
        "cuCtxCreate": "0, 1",
        "cuCtxCreate_v2": "0, 1",
        "cuCtxCreate_v3": "0, 0, 0, 1",
        "cuCtxCreate_v4": "0, 0, 1",
    }
    lines = [f"cu = simgpu.Driver({route!r})"]
    for (symbol, arguments), destroy in zip(variants.items(), ["", "_v2"] * 2):
        lines += [
            f"cu.get({symbol!r}, {arguments})  # @{symbol}",
            "cu.alloc(2 * MIB)",
            f"doomed = cu.get({symbol!r}, {arguments})",
            "cu.alloc(64 * MIB)",
            f"cu.call('cuCtxDestroy{destroy}', doomed)",
        ]
    process = lab.python("\n".join(lines), env={"SIMGPU_COUNT": 2}).exact()
    for symbol in variants:
        assert process.bytes(at=symbol, kind="context") == CONTEXT_BYTES, symbol
        assert process.bytes(at=symbol, kind="local-memory") == LOCAL_MEMORY_BYTES, symbol
    assert (process.device["uuid"], process.device["live_bytes"]) == (uuid(1), 8 * MIB)


@pytest.mark.parametrize(
    "end",
    [
        "cuDevicePrimaryCtxRelease",
        "cuDevicePrimaryCtxRelease_v2",
        "cuDevicePrimaryCtxReset",
        "cuDevicePrimaryCtxReset_v2",
    ],
)
def test_end_of_a_context_sweeps_only_what_it_owns(lab, end):
    run = lab.python(
        START
        + f"""
        cu.alloc(64 * MIB)
        cu.get("cuArrayCreate", words(1000, 1000, 0x20, 1))
        cu.get("cuMemAllocManaged", MIB, 1)
        cu.get("cuMemAllocHost_v2", MIB)
        cu.get("cuMemCreate", 4 * MIB, location(0), 0)  # @virtual
        cu.get("cuMemAllocAsync", 6 * MIB, 0)  # @pooled
        cu.call("{end}", 0)
        """
    )
    process = run.exact()
    assert process.bytes(at="virtual", kind="buffer") == 4 * MIB
    assert process.bytes(at="pooled", kind="buffer") == 6 * MIB
    assert (process.device["live_bytes"], process.device["context_bytes"]) == (10 * MIB, 0)
    assert process.sites(category="uncharged") == []


def test_release_that_is_not_the_last_sweeps_nothing(lab):
    run = lab.python(
        START
        + """
        cu.use()
        cu.alloc(64 * MIB)
        cu.call("cuDevicePrimaryCtxRelease_v2", 0)
        """
    )
    assert run.exact().device["live_bytes"] == 64 * MIB


@pytest.mark.parametrize("destroy", [False, True])
def test_green_context(lab, destroy):
    run = lab.python(f"""
        cu = simgpu.Driver()
        green = cu.get("cuGreenCtxCreate", 0, 0, 1)  # @green
        cu.call("cuCtxSetCurrent", cu.get("cuCtxFromGreenCtx", green))
        cu.get("cuGreenCtxStreamCreate", green, 1, 0)  # @stream
        cu.alloc(64 * MIB)
        if {destroy}:
            cu.call("cuGreenCtxDestroy", green)
    """)
    process = run.exact()
    assert process.bytes(at="green", category="context") == (0 if destroy else 524 * MIB)
    assert process.bytes(at="stream", kind="stream") == (0 if destroy else 2 * MIB)
    assert process.device["live_bytes"] == (0 if destroy else 64 * MIB)


@pytest.mark.parametrize("old_driver", [False, True], ids=["13.0", "11.8"])
@pytest.mark.parametrize(
    "launch",
    [
        "cu.launch(kernel)",
        "cu.launch(kernel, 'cuLaunchKernel_ptsz')",
        "cu.launch(kernel, 'cuLaunchCooperativeKernel')",
        "cu.call('cuLaunchKernelEx', wides(), kernel, 0, 0)",
    ],
)
def test_kernel_that_grows_local_memory_is_named(lab, launch, old_driver):
    run = lab.python(
        START
        + f"""
        kernel = cu.kernel("deep_recursion", stack=16384)
        {launch}  # @launch
        cu.launch(cu.kernel("shallow"))
        """,
        old_driver=old_driver,
    )
    site = only(run.exact().sites(kind="local-memory"))
    assert site in run.process.sites(at="launch")
    assert (site["bytes"], site["label"]) == (LOCAL_MEMORY_BYTES + 3960 * MIB, "deep_recursion")
    assert "deep_recursion" in run.stderr


def test_lowering_the_stack_limit_returns_local_memory(lab):
    run = lab.python(
        START
        + """
        cu.launch(cu.kernel("deep_recursion", stack=16384))
        cu.call("cuCtxSetLimit", 0, 1024)  # @limit
        """
    )
    process = run.exact()
    assert process.bytes(kind="local-memory") == process.bytes(at="limit") == LOCAL_MEMORY_BYTES
    assert process.device["peak_total_bytes"] == BARE_CONTEXT_BYTES + 3962 * MIB


@pytest.mark.parametrize("heap_mib", [8, 100])
def test_heap_of_a_kernel_is_not_called_code(lab, heap_mib):
    run = lab.python(
        START
        + f"""
        if {heap_mib} != 8:
            cu.call("cuCtxSetLimit", 2, {heap_mib} * MIB)
        kernel = cu.kernel("allocates", heap=True)
        cu.launch(kernel)  # @launch
        """
    )
    site = only(run.exact().sites(at="launch"))
    assert (site["kind"], site["bytes"]) == ("other", (heap_mib + 2) * MIB)
    assert "malloc" in site["label"]


def test_modules_streams_and_libraries(lab):
    run = lab.python(
        START
        + """
        open("image", "w").close()
        cu.get("cuModuleLoad", b"image")  # @file
        cu.get("cuModuleLoadData", b"")  # @data
        cu.get("cuModuleLoadDataEx", b"", 0, 0, 0)  # @extended
        cu.get("cuModuleLoadFatBinary", b"")  # @fat
        cu.call("cuModuleUnload", cu.get("cuModuleLoadData", b""))
        library = cu.get("cuLibraryLoadData", b"kernel lazy 0", 0, 0, 0, 0, 0, 0)
        cu.launch(cu.get("cuLibraryGetKernel", library, b"lazy"))  # @lazy
        for _ in range(20):
            cu.get("cuStreamCreate", 0)  # @streams
        cu.get("cuStreamCreateWithPriority", 0, 0)  # @priority
        cublas = ctypes.CDLL("libcublas.so.13")
        kept, dropped = ctypes.c_void_p(), ctypes.c_void_p()
        cublas.cublasCreate_v2(ctypes.byref(kept))  # @cublas
        cublas.cublasCreate_v2(ctypes.byref(dropped))
        cublas.cublasDestroy_v2(dropped)
        """
    )
    process = run.exact()
    for mark in ("file", "data", "extended", "fat", "lazy"):
        assert process.bytes(at=mark, kind="module") == 2 * MIB, mark
    assert process.bytes(kind="module") == 10 * MIB
    assert only(process.sites(at="lazy"))["label"] == "lazy"
    assert process.bytes(at="streams", kind="stream") == 10 * MIB
    assert process.bytes(at="priority", kind="stream") == 2 * MIB

    site = only(process.sites(kind="library"))
    assert site in process.sites(at="cublas", category="context")
    assert (site["bytes"], site["label"]) == (64 * MIB, "cuBLAS (cublasCreate_v2)")
    assert process.device["live_bytes"] == 0


def test_eager_loading_is_told_from_the_context(lab):
    run = lab.python("x = simtorch.empty(2, 2)  # @first", env={"CUDA_MODULE_LOADING": "EAGER"})
    process = run.exact()
    split = [process.bytes(at="first", kind=kind) for kind in ("context", "module", "local-memory")]
    assert split == [CONTEXT_BYTES, 642 * MIB, 504 * MIB]
    assert process.device["total_bytes"] == 1252 * MIB
    assert "CUDA_MODULE_LOADING" in run.stderr


@pytest.mark.parametrize("kernel", [True, False], ids=["kernel", "nvml"])
def test_gpus_are_known_by_uuid_whatever_their_order(lab, kernel):
    run = lab.python(
        """
        cu = simgpu.Driver()
        cu.use(1)
        cu.alloc(10 * MIB)
        stream = cu.get("cuStreamCreate", 0)
        cu.use(0)
        cu.alloc(20 * MIB)
        cu.get("cuMemCreate", 100 * MIB, location(1), 0)
        cu.get("cuMemAllocAsync", MIB, stream)
        x = simtorch.empty(MIB, device=1)
        """,
        env={"SIMGPU_COUNT": 4, "CUDA_VISIBLE_DEVICES": "3,1"},
        kernel=kernel,
    )
    devices = (run.exact() if kernel else run.process)["devices"]
    found = {gpu["uuid"]: (gpu["ordinal"], gpu["live_bytes"]) for gpu in devices}
    assert found == {uuid(3): (0, 20 * MIB), uuid(1): (1, 115 * MIB)}
    assert {gpu["uuid"]: gpu["total_bytes"] for gpu in devices} == run.facts["nvml"]
