"""Each tip, and each fix for idle memory or reserve, is followed. It must save what it says."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import FAILING, FINE, MIB, only
from machine import HERE, PROGRAMS, require


def about(size):
    return pytest.approx(size, rel=0.25)


def total(run):
    return run.process.device["total_bytes"]


def check_tip(before, after, words):
    """`words` is the tip, with {} for its size."""
    pattern = re.escape(words).replace(r"\{\}", r"([\d.]+) MiB")
    found = re.search(pattern, " ".join(before.stderr.split()))
    assert found, before.stderr
    assert total(before) - total(after) == about(float(found[1]) * MIB), after.stderr
    assert not re.search(pattern, " ".join(after.stderr.split()))


@pytest.mark.parametrize(
    ("framework", "setting"),
    [
        ("torch", ""),
        ("torch", "expandable_segments:True"),
        ("torch", "backend:cudaMallocAsync"),
        ("cupy", ""),
        ("numba", ""),
    ],
)
def test_releasable_is_what_the_call_gives_back(gpu, framework, setting):
    require(framework)
    env = {"PYTORCH_CUDA_ALLOC_CONF": setting}
    steps = gpu.program(PROGRAMS / "releases.py", framework, env=env).facts
    assert "plain" in steps
    for name, step in steps.items():
        said = (name, step["report"])
        assert step["saved"] == pytest.approx(step["pool"]["releasable_bytes"], abs=8 * MIB), said
        assert name == "failed" or step["saved"] == about(step["promised"] or -1), said
    parts = {"failed": "failed_capture", **{x: x for x in ("graph", "private", "dead_stream")}}
    for name in parts.keys() & steps.keys():
        assert steps[name]["pool"][f"{parts[name]}_bytes"] >= 300 * MIB, steps[name]["report"]


def test_calls_of_cuda_itself(gpu):
    program = gpu.compile(PROGRAMS / "tips.cu")
    for case, words in {
        "trim": "cudaMemPoolTrimTo(), or a lower release threshold, would give {} back",
        "threshold": "or a lower release threshold, would give {} back",
        "graph": "cudaDeviceGraphMemTrim() would give {} back",
        "limit": "(cudaLimitStackSize, 1024) after it has run would give about {} back",
        "arrays": "would give about {} back, and so would smaller local arrays",
    }.items():
        check_tip(gpu.run(program, case), gpu.run(program, case, "follow"), words)


def test_emptying_the_cache_without_python(gpu):
    require("torch")
    torch = Path(importlib.util.find_spec("torch").origin).parent
    flags = [f"-I{torch}/include", f"-L{torch}/lib", f"-Xlinker=-rpath,{torch}/lib"]
    build = ["nvcc", "-std=c++20", PROGRAMS / "c10_cache.cc", *flags, "-lc10", "-lc10_cuda"]
    subprocess.run([*build, "-cudart=shared", "-o", "program"], cwd=gpu.folder, check=True)
    words = "c10::cuda::CUDACachingAllocator::emptyCache() would give {} back"
    check_tip(gpu.run("./program"), gpu.run("./program", "follow"), words)


@pytest.mark.parametrize(
    ("package", "code", "setting", "words"),
    [
        (
            "torch",
            "torch.ones(1).cuda()",
            ("CUDA_MODULE_LOADING", "EAGER", "LAZY"),
            "CUDA_MODULE_LOADING=LAZY would load only the kernels that run, not {}",
        ),
        (
            "jax",
            "x = jax.numpy.ones(1 << 22).block_until_ready()",
            ("XLA_PYTHON_CLIENT_PREALLOCATE", "true", "false"),
            "XLA_PYTHON_CLIENT_PREALLOCATE=false would save up to {}",
        ),
        (
            "numba",
            "import numpy; from numba import cuda; cuda.device_array(400 << 20, numpy.uint8)",
            ("NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", "10", "0"),
            "would give {} back to other programs. NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=0",
        ),
    ],
    ids=["lazy-loading", "jax", "numba"],
)
def test_settings(gpu, package, code, setting, words):
    require(package)
    name, *values = setting
    argv = sys.executable, "-c", f"import {package}; {code}"
    check_tip(*(gpu.run(*argv, env={name: value}) for value in values), words)


@pytest.mark.parametrize(
    ("case", "kind", "fix", "mended", "env"),
    [
        ("sizes", "reserve-creep", "largest size first", ["yes"], {}),
        (
            "sizes",
            "reserve-creep",
            "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
            [],
            {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
        ),
        ("streams", "reserve-creep", "a few streams", ["yes"], {}),
        ("cupy-streams", "reserve-creep", "a few streams", ["yes"], {}),
        ("failures", "growing", ".item()", ["yes"], {}),
        ("graphs", "growing", "delete each graph", ["delete"], {}),
        ("graphs", "growing", "one pool", ["pool"], {}),
        ("pools", "growing", "one torch.cuda.MemPool", ["yes"], {}),
    ],
    ids=["order", "expandable", "streams", "cupy", "failures", "deleted", "shared", "pools"],
)
def test_fix_for_reserve_that_piles_up(gpu, case, kind, fix, mended, env):
    require("cupy" if "cupy" in case else "torch")
    before = gpu.program(PROGRAMS / "piling_reserve.py", case)
    found = [f for f in before.process.findings(kind=kind) if fix in (f["fix"] or "")]
    assert len(found) == 1, before.stderr
    gpu.command("check", before.folder, status=FAILING if kind == "growing" else FINE)

    after = gpu.program(PROGRAMS / "piling_reserve.py", case, *mended, env=env)
    assert [f for f in after.process.findings() if f["bytes"] > 32 * MIB] == [], after.stderr
    assert total(before) - total(after) == about(found[0]["bytes"]), after.stderr


def test_fix_for_an_idle_checkpoint(gpu):
    source = HERE / "workloads" / "checkpoint_after_resume.py"
    before = gpu.program(source)
    finding = only(before.process.findings(kind="idle"))
    assert 'delete it after its last use, or load it with map_location="cpu"' in finding["fix"]
    for old, new in [
        ('"cuda")  # expect: finding', '"cpu")  #'),
        ("held_out =", "del checkpoint\nheld_out ="),
    ]:
        mended = gpu.folder / "mended.py"
        mended.write_text(source.read_text().replace(old, new))
        after = gpu.program(mended).process
        assert after.findings() == []
        saved = before.process.device["live_bytes"] - after.device["live_bytes"]
        assert saved == about(finding["bytes"])
