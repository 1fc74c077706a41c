"""The real CUDA.jl, in whichever Julia has it: our figures against its own, the questions that its
users ask, and each piece of advice followed."""

import os
import re
import shutil
import subprocess

import pytest
from harness import FAILING, MIB, find_marks, only
from machine import HERE

CHECK = {"GPUMEMTRACE_CHECK": 1}
# So that a busy machine does not cut the search for holders short.
UNHURRIED = {"GPUMEMTRACE_HOLDERS": 30}
HARD, SOFT = "JULIA_CUDA_HARD_MEMORY_LIMIT", "JULIA_CUDA_SOFT_MEMORY_LIMIT"
FIRST_LINES = 16  # in a terminal of 80 columns


@pytest.fixture(scope="session")
def julia_with_package():
    given = os.environ.get("GPUMEMTRACE_TEST_JULIAS")
    probe = ["--startup-file=no", "-e", 'exit(isnothing(Base.find_package("CUDA")))']
    for program in filter(None, map(shutil.which, given.split(":") if given else ["julia"])):
        if subprocess.run([program, *probe], check=False, timeout=60).returncode == 0:
            return program
    return pytest.skip("no Julia has CUDA.jl installed")


@pytest.fixture
def julia(gpu, julia_with_package):
    def run(name, *arguments, env=None, **options):
        source = HERE / "julia" / f"{name}.jl"
        argv = [julia_with_package, "--startup-file=no", source, *arguments]
        return gpu.run(*argv, env=UNHURRIED | (env or {}), marks=find_marks(source), **options)

    return run


def said(run, lines=None):
    """The report, or its first lines, joined again."""
    report = run.stderr[run.stderr.index("gpumemtrace: ") :]
    return " ".join(" ".join(report.splitlines()[:lines]).split())


def promised(run, words):
    """`words` has {} for a size."""
    found = re.search(re.escape(words).replace(r"\{\}", r"([\d.]+) MiB"), said(run))
    assert found, run.stderr
    return float(found[1]) * MIB


def about(size):
    return pytest.approx(size, rel=0.25)


def check_figures(run):
    pool = run.process.pool("CUDA.jl")
    assert (pool["live_bytes"], pool["reserved_bytes"]) == (run.facts["used"], run.facts["cached"])
    assert run.process.device["unexplained_bytes"] == 0
    assert run.process["notes"] == []


def test_everything_is_listed_by_name(gpu, julia):
    run = julia("arrays", env=CHECK)
    check_figures(run)
    opening = said(run, FIRST_LINES)
    assert "No leak." in opening
    assert "194 MiB is your data" in opening
    assert f"96 MiB 1 tensor, {run.where('images')}, held by Main.images" in opening
    assert "in Dense, held by Main.model.layers[2].weight" in opening

    arrays = {
        "Main.images": ("Float32", [256, 256, 3, 128], 96 * MIB, "images"),
        "Main.labels": ("Int32", [786432], 3 * MIB, "labels"),
        "Main.model.layers[1].weight": ("Float32", [2048, 4096], 32 * MIB, "layer"),
        "Main.model.layers[1].bias": ("Float32", [2048], 8192, "layer"),
        "Main.model.layers[2].weight": ("Float32", [1024, 2048], 8 * MIB, "layer"),
        "Main.model.layers[2].bias": ("Float32", [1024], 4096, "layer"),
        "Main.spectrum": ("Complex{Float32}", [1024, 640], 5 * MIB, "spectrum"),
        'Main.cache["mask"]': ("Bool", [6 * MIB], 6 * MIB, "mask"),
        "Main.corner.parent": ("Float32", [1024, 1792], 7 * MIB, "corner"),
        "Main.column": ("Float32", [1024], 9 * MIB, "column"),
        "Main.turned.parent": ("Float32", [1024, 2560], 10 * MIB, "turned"),
        "Main.scaled": ("Int64", [786432], 6 * MIB, "scaled"),
    }
    found = {each["name"]: each for each in run.process["tensors"]}
    assert found.keys() == {*arrays, "Main.handle.memory.ptr"}
    groups = gpu.command("report", "--buffers", run.folder).stdout.split("\n\n")
    for name, (dtype, shape, size, mark) in arrays.items():
        assert [found[name][key] for key in ("dtype", "shape", "bytes")] == [dtype, shape, size]
        entry = f"{name}  {dtype} {'x'.join(map(str, shape))}"
        assert run.where(mark) in only([each for each in groups if entry in each]).split("\n")[0]


def test_the_growing_pool_is_garbage_from_this_line(julia):
    run = julia("temporary", env=CHECK)
    check_figures(run)
    finding = only(run.process.findings())
    assert (finding["kind"], finding["bytes"]) == ("gc-lag", 640 * MIB)
    opening = said(run, FIRST_LINES)
    assert "No leak." in opening
    assert "128 MiB is your data. 640 MiB is garbage" in opening
    assert f"GC LAG {run.where('temporary')} in relax! has left 640 MiB of garbage" in opening
    assert "a dot on every operator (x .= x .+ y), or call CUDA.unsafe_free!(x)" in opening


@pytest.mark.parametrize(("way", "spare"), [("fused", 0), ("freed", 64 * MIB)])
def test_fixes_for_a_temporary(julia, way, spare):
    run = julia("temporary", way, env=CHECK)
    check_figures(run)
    assert run.process.findings() == []
    assert run.process.device["peak_live_bytes"] == 128 * MIB + spare


def test_collecting_and_then_reclaiming_give_what_they_promise(julia):
    left = julia("temporary")
    collected = julia("temporary", "collect")
    freed = left.facts["used"] - collected.facts["used"]
    assert freed == about(promised(left, "GC.gc() would free {}"))
    assert collected.process["verdict"] == "no-leak"

    saving = promised(collected, "CUDA.reclaim() would give {} back")
    assert f"{SOFT} caps what the pool keeps" in said(collected)
    for after in (
        julia("temporary", "collect", "reclaim"),
        julia("temporary", "collect", env={SOFT: "128MiB"}),
    ):
        check_figures(after)
        assert collected.facts["cached"] - after.facts["cached"] == about(saving)
        assert "CUDA.reclaim()" not in said(after)


def test_a_hard_limit_has_garbage_collected_in_time(julia):
    run = julia("temporary", "long", env=CHECK | {HARD: "384MiB"})
    check_figures(run)
    assert run.process.device["peak_live_bytes"] <= 384 * MIB
    assert [each["kind"] for each in run.process.findings()] == ["gc-lag"]
    assert f"limit 384 MiB, from {HARD}" in said(run)


def test_the_ring_is_bounded_and_what_it_dropped_fills_the_gpu(julia):
    run = julia("ring", env=CHECK)
    check_figures(run)
    finding = only(run.process.findings())
    assert (finding["kind"], finding["bytes"]) == ("gc-lag", 720 * MIB)
    opening = said(run, FIRST_LINES)
    assert "No leak." in opening
    assert "84 MiB is your data. 720 MiB is garbage" in opening
    assert f"GC LAG {run.where('entry')} in play!" in opening
    assert "only the latest 20 of 200 are held (80 MiB, such as Main.replay.entries[20])" in opening
    assert "call CUDA.unsafe_free!(x) on each entry as it is dropped" in opening


def test_freeing_what_the_ring_drops_ends_the_finding(julia):
    run = julia("ring", "freed", env=CHECK)
    check_figures(run)
    assert run.process.findings() == run.process["inconclusive"] == []
    assert "No leak." in said(run, FIRST_LINES)
    assert run.process.device["peak_live_bytes"] == 88 * MIB


def test_a_leak_is_named(julia):
    run = julia("leak", env=CHECK, status=FAILING)
    check_figures(run)
    leak = only(run.process.findings(at="kept"))
    assert (leak["kind"], leak["bytes"]) == ("growing", 400 * MIB)
    assert "held by Main.history[100]" in said(run, FIRST_LINES)
    assert re.search(r"Array\(x\).*limit how many.*CUDA.unsafe_free!\(x\)", leak["fix"])


@pytest.mark.parametrize(("way", "held_mib"), [("host", 0), ("limited", 16), ("freed", 0)])
def test_fixes_for_a_leak(julia, way, held_mib):
    run = julia("leak", way, env=CHECK)
    assert run.process["verdict"] == "no-leak"
    garbage = sum(site["garbage_bytes"] for site in run.process.sites(kind="tensor"))
    assert run.process.device["live_bytes"] - garbage == (4 + held_mib) * MIB


def test_freed_arrays_do_not_hold_the_garbage_that_has_their_addresses(julia):
    run = julia("reused", env=CHECK)
    check_figures(run)
    assert "4.0 MiB is your data. 240 MiB is garbage" in said(run, FIRST_LINES)


def test_streams_of_finished_tasks_are_no_leak_and_a_worker_needs_none(julia):
    before = julia("tasks", env=CHECK)
    doubt = only(before.process["inconclusive"])
    assert "a few long-lived tasks" in doubt["fix"]
    after = julia("tasks", "worker", env=CHECK)
    assert after.process["verdict"] == "no-leak"
    saved = before.process.device["total_bytes"] - after.process.device["total_bytes"]
    assert saved == about(doubt["bytes"])


def test_without_a_pool(julia):
    run = julia("temporary", env=CHECK | {"JULIA_CUDA_MEMORY_POOL": "none"})
    assert run.process.device["unexplained_bytes"] == 0
    assert "128 MiB is your data. 640 MiB is garbage" in said(run, FIRST_LINES)


def test_out_of_memory(julia):
    run = julia("full", "huge")
    check_figures(run)
    failure = only(run.process.findings(at="huge", kind="out-of-memory"))
    assert (run.facts["fits"], failure["count"]) == (0, 1), "the retries are one failure"
    assert f"192 MiB 1 tensor, {run.where('data')}, held by Main.data" in said(run, FIRST_LINES)
    assert "the request alone is more than this GPU has room for" in said(run, FIRST_LINES)
    assert "CUDA.reclaim() would give" in said(run)
    assert "rounding" not in said(run)


def test_out_of_memory_at_the_hard_limit(julia):
    run = julia("full", env={HARD: "256MiB"})
    check_figures(run)
    failure = only(run.process.findings(at="twice", kind="out-of-memory"))
    assert (run.facts["fits"], failure["at_failure"]["limit_bytes"]) == (0, 256 * MIB)
    assert f"limit 256 MiB, from {HARD}" in said(run, FIRST_LINES)
    assert "rounding" not in said(run)
    raised = promised(run, "raise the limit to {}")
    assert julia("full", env={HARD: int(raised)}).facts["fits"]
