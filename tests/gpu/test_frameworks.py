"""The report agrees, to the byte, with NVML and with each framework's own figures."""

import json
import subprocess
import sys

import pytest
from harness import COMMAND, FAILING, MIB, Process, find_marks, only
from machine import HERE, PROGRAMS, require


def compared(gpu, name, **options):
    """The process at each step that the program compared, once the figures are checked."""
    require("pynvml")
    run = gpu.program(PROGRAMS / name, **options)
    steps = {}
    for step, fact in run.facts.items():
        if isinstance(fact, dict):
            process = steps[step] = Process(fact["traced"], run.marks)
            device = process.device
            assert (device["total_bytes"], device["unexplained_bytes"]) == (fact["nvml"], 0), step
            for pool, figures in fact["pools"].items():
                ours = [process.pool(pool)[f"{part}_bytes"] for part in ("live", "reserved")]
                assert ours == figures, (step, pool)
    assert steps
    return run, steps


@pytest.mark.parametrize("setting", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_torch(gpu, setting):
    compared(gpu, "torch_figures.py", env={"PYTORCH_CUDA_ALLOC_CONF": setting})


def test_cupy(gpu):
    _, steps = compared(gpu, "cupy_figures.py")
    assert steps["threaded"].bytes(at="thread", kind="tensor") == 5 * MIB
    assert steps["threaded"].bytes(at="own", kind="tensor") == 3 * MIB
    assert steps["unpooled"].bytes(at="async", category="live") == 6 * MIB
    assert steps["unpooled"].bytes(at="plain", category="live") == 7 * MIB
    assert steps["unpooled"].bytes(at="managed", category="live") == 0


def test_jax(gpu):
    run, steps = compared(gpu, "jax_figures.py")
    assert steps["filled"].bytes(at="made", kind="tensor") == 4 * MIB
    assert steps["filled"].bytes(at="copied", kind="tensor") == 3 * MIB
    assert steps["donated"].bytes(at="donated", kind="tensor") == 0
    assert steps["donated"].count(at="updated", kind="tensor") == 2
    assert steps["deleted"].bytes(at="copied", kind="tensor") == 0
    assert not run.facts["ready_at_dispatch"]


@pytest.mark.parametrize(
    "setting", ["PREALLOCATE=false", "ALLOCATOR=platform", "ALLOCATOR=cuda_async"]
)
def test_jax_with_another_allocator(gpu, setting):
    name, value = f"XLA_PYTHON_CLIENT_{setting}".split("=")
    run = gpu.program(PROGRAMS.parent / "workloads" / "jax_metrics.py", env={name: value})
    assert run.process.device["unexplained_bytes"] == 0, run.stderr
    assert "history" in only(run.process.findings())["held_by"], run.stderr


def test_numba(gpu):
    _, steps = compared(gpu, "numba_figures.py")
    for process in steps.values():
        assert process.bytes(at="kept", category="live") == 8 * MIB
        assert process.bytes(at="dropped", category="live") == 0


def test_numbas_own_kernels_show_what_is_used(gpu):
    process = gpu.program(PROGRAMS / "numba_kernels.py").process
    assert only(process.findings(at="kept", kind="growing"))["bytes"] == 300 * MIB
    assert only(process.findings(at="spare", kind="idle"))["bytes"] == 128 * MIB
    assert only(process.sites(at="used", category="live"))["idle_bytes"] == 0
    assert len(process.findings()) == 2


def test_a_declared_pool(gpu):
    source = HERE.parent / "simulator" / "examples" / "own_pool.c"
    program = gpu.compile(source, f"-I{HERE.parents[1]}/include")
    process = gpu.run(program, marks=find_marks(source)).process
    assert process.bytes(at="reply", kind="tensor") == 40 * MIB
    assert process.pool("slots")["reserved_bytes"] == 64 * MIB
    assert process.device["unexplained_bytes"] == 0
    assert process.findings() == process.findings(at="reply", kind="growing") != []


def test_three_frameworks_in_one_process(gpu):
    _, steps = compared(gpu, "mixed_figures.py")
    sizes = [steps["together"].bytes(at=mark, kind="tensor") for mark in ("torch", "cupy", "jax")]
    assert sizes == [4 * MIB, 8 * MIB, 12 * MIB]


def test_libtorch_with_no_python(gpu):
    source = PROGRAMS / "libtorch_user.cc"
    gpu.compile_with_libtorch(source)
    subprocess.run(["cc", PROGRAMS / "deepbind_host.c", "-o", "host"], cwd=gpu.folder, check=True)

    for argv in (["./program"], ["./host", "./plugin.so"]):
        process = gpu.run(*argv, marks=find_marks(source)).process
        assert (process["language"], process.device["unexplained_bytes"]) == (None, 0), argv
        assert process.bytes(at="kept", kind="tensor") == 16 * MIB, argv
        assert process.bytes(at="backward", kind="tensor") == 16 * MIB, argv
        assert not process.findings(), argv


def test_every_kind_of_driver_memory(gpu):
    run = gpu.program(PROGRAMS / "tour.cu", env={"GPUMEMTRACE_CLI": COMMAND})
    steps = [line.split() for line in run.stdout.splitlines() if line.startswith("nvml ")]
    assert len(steps) > 20
    for _, size, step in steps:
        report = json.loads((gpu.folder / f"{step}.json").read_text())
        device = only(only(report["processes"])["devices"])
        assert (device["total_bytes"], device["unexplained_bytes"]) == (int(size), 0), step


def test_torchrun_gives_one_report(gpu):
    require("torch")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    run = gpu.command("run", "--check", "--", *torchrun, PROGRAMS / "two_ranks.py", status=FAILING)
    leaks = {process["rank"]: len(process.findings(kind="growing")) for process in run.processes}
    assert leaks == {0: 1, 1: 2}
    assert run.stderr.count("outputs.append") + run.stderr.count("output = model") == 1, run.stderr
