"""Checks of the real R package torch that hold on a GPU and, with its CPU build, on the host.

Each takes a function that runs one of tests/gpu/programs/r_torch in one of its ways.
"""

import os
import shutil
import subprocess

import pytest
from harness import COMMAND, HERE, MIB, find_marks, only, places

PROGRAMS = HERE.parent / "gpu" / "programs" / "r_torch"
TENSOR_BYTES = 2 * MIB
PASSES = 40

SETTINGS = {
    "GPUMEMTRACE_HOLDERS": 30,  # so that a busy machine does not cut the search short
    "GPUMEMTRACE_TEST_COMMAND": COMMAND,
    "TORCH_VERIFY_LOAD": "no",  # or the package starts a second R
}


def find_rscript(question="torch::torch_is_installed()"):
    """The first R whose answer is TRUE. Skips the test if there is none."""
    given = os.environ.get("GPUMEMTRACE_TEST_RSCRIPTS", "").split(":")
    for rscript in filter(None, map(shutil.which, [*given, "Rscript"])):
        ask = [rscript, "-e", f"quit(status = !isTRUE({question}))"]
        if subprocess.run(ask, capture_output=True, timeout=120, check=False).returncode == 0:
            return rscript
    return pytest.skip(f"no R in GPUMEMTRACE_TEST_RSCRIPTS or PATH has {question}")


def runner(lab, rscript, device):
    def run(name, way="plain", env=None, **options):
        program = PROGRAMS / f"{name}.R"
        argv = [rscript, PROGRAMS / "setup.R", program, device, way]
        return lab.run(*argv, env=SETTINGS | (env or {}), marks=find_marks(program), **options)

    return run


def dumped(run):
    return only(run.read(only(run.snapshots("request"))))


def at_exit(run):
    """The process, once it is checked against the package's figures, where there are any."""
    process = only(run.read(only(run.snapshots("exit"))))
    if "allocated" in run.facts:
        pool = process.pool("torch")
        assert pool["live_bytes"] == run.facts["allocated"]
        assert pool["reserved_bytes"] == run.facts["reserved"]
        assert process.device["unexplained_bytes"] == 0
    return process


def garbage_bytes(process, at=None):
    return sum(site["garbage_bytes"] or 0 for site in process.sites(at, kind="tensor"))


def before_collection(run):
    """The process, once it is checked that gc() went on to free just what we called garbage."""
    process = dumped(run)
    kept_bytes = at_exit(run).device["live_bytes"]
    assert process.device["live_bytes"] - garbage_bytes(process) == kept_bytes
    return process


def opening(run):
    """The paragraph after the last report's heading."""
    return " ".join(run.stderr.split("gpumemtrace: ")[-1].split("\n\n")[1].split())


def check_names(program):
    run = program("named")
    process = before_collection(run)
    named = {one["name"]: (one["dtype"], one["shape"]) for one in process["tensors"] if one["name"]}
    graph = named.pop("the autograd graph of total")
    assert graph == ("Float", [64, 64])
    assert named == {
        "x": ("Float", [1024, 512]),
        "halves[[1]]": ("Half", [2, 3, 4, 5, 6, 7]),
        **{f"buffer$states[[{i}]]": ("Long", [i, 64]) for i in (1, 2, 3)},
        "row": ("Float", [256]),
        "weight": ("Float", [128, 128]),
        "environment(environment((kept by C++))$hook)$mask": ("Float", [128, 128]),
        "total": ("Float", []),
    }, named
    listed = " ".join(run.lab.command("report", "--buffers", run.folder).stdout.split())
    assert "x Float 1024x512" in listed
    assert run.marks["made"] in places(only(process.sites("made", kind="tensor"))["stack"])


def check_training(program, way):
    run = program("training", way)
    process = before_collection(run)
    assert process["verdict"] == at_exit(run)["verdict"] == "no-leak"
    roles = {role["role"]: role["bytes"] for role in at_exit(run).device["roles"]}
    weights_bytes = run.facts["weights"]
    for role, copies in {"weights": 1, "gradients": 1, "optimizer": 2}.items():
        assert roles[role] == pytest.approx(copies * weights_bytes, rel=0.02), role

    tensors = {one["name"]: (one["role"], one["shape"]) for one in process["tensors"]}
    state = (
        "optimizer$state$map[[1]]$exp_avg" if way != "ignite" else "optimizer$ptr, inside libtorch"
    )
    assert tensors["model$first$weight"] == ("weights", [512, 512])
    assert tensors["model$rest$`0`$weight$grad"] == ("gradients", [512, 512])
    assert tensors[state][0] == "optimizer"
    assert process.sites(role="gradients") == process.sites("backward", role="gradients")
    assert process.sites(role="optimizer") == process.sites("step", role="optimizer")
    return run


def check_activations(program):
    """With a collection in each step, the peak has no garbage from earlier ones."""
    run = check_training(program, "collected")
    sites = [site for site in at_exit(run)["peak_sites"] if site["role"] == "activations"]
    assert any(run.marks["forward"] in places(site["stack"]) for site in sites)


def check_same_as_bare(program):
    assert program("training").facts["loss"] == program("training", library=None).facts["loss"]


def check_holder_of_leak(program, way):
    run = program("loop", way)
    site = max(before_collection(run).sites(way, kind="tensor"), key=lambda site: site["bytes"])
    assert (site["count"], site["held_by"]) == (PASSES, LEAKS[way])
    return run


LEAKS = {"kept": "buffer$states[[40]]", "graph": "the autograd graph of buffer$states[[40]]"}
FIXES_OF_LEAKS = ["array", "item", "limited"]


def check_fix_of_leak(program, way):
    run = program("loop", way)
    before_collection(run)
    assert at_exit(run).device["live_bytes"] <= 6 * TENSOR_BYTES
    return run


def check_garbage(program, fixes):
    """Each fix is a way to run the loop, and words that must be in the advice."""
    run = program("loop")
    process = before_collection(run)
    finding = only(process.findings())
    assert finding == only(process.findings("temporary", kind="gc-lag"))
    assert process["verdict"] == "no-leak"
    for way, words in fixes.items():
        assert words in finding["fix"]
        peak_bytes = at_exit(program("loop", way)).device["peak_live_bytes"]
        assert peak_bytes < process.device["peak_live_bytes"] - 0.75 * finding["bytes"], way


FIXES_OF_GARBAGE = {"collected": "gc() every few steps", "in_place": "x$add_()"}
