"""What the roles of tests/gpu/programs/training.py must be, on a GPU or on the host."""

import signal

import pytest
from harness import MIB

# An allocator may hand out a block that is up to 1 MiB larger than was asked for.
ROUNDING = {"rel": 0.04, "abs": MIB / 4}


def roles(process, field):
    split = {role["role"]: role[field] for role in process.device["roles"]}
    assert sum(split.values()) == process.device[field.replace("bytes", "live_bytes")]
    return split


def check_against_memtracker(train, model):
    theirs = train(model, "memtracker", library=None).facts
    process = train(model, "plain").process
    for moment, field in (("current", "bytes"), ("peak", "peak_bytes")):
        ours, true = roles(process, field), theirs[moment]
        assert ours["weights"] == pytest.approx(true["Parameter"] + true["Buffer"], **ROUNDING)
        assert ours["optimizer"] == pytest.approx(true["Optstate"], **ROUNDING)
    assert roles(process, "bytes")["gradients"] == pytest.approx(
        theirs["current"]["Gradient"], **ROUNDING
    )
    assert ours["activations"] == pytest.approx(theirs["peak"]["Activation"], rel=0.1)
    return process


def check_way(train, way):
    run = train("transformer", way, status=-signal.SIGKILL if way == "killed" else 0)
    now, peak = roles(run.process, "bytes"), roles(run.process, "peak_bytes")
    weights, trained = run.facts["weights"], run.facts["trained"]
    assert weights * 0.96 <= peak["weights"] <= weights * (2.1 if "shard" in way else 1.1), peak
    if way != "compile":  # Its peak is in the first step, while kernels are being timed.
        assert peak["optimizer"] == pytest.approx(2 * trained, **ROUNDING), peak
    assert peak["activations"] > 5 * peak["other"] or way == "checkpoint", peak
    assert peak["other"] < 4 * MIB, peak
    if way not in ("local", "lightning"):
        assert now["weights"] == pytest.approx(weights, **ROUNDING), now
        assert now["optimizer"] == pytest.approx(2 * trained, **ROUNDING), now
        # DDP's buckets are a second copy.
        assert now["gradients"] == pytest.approx(trained * (1 + (way == "ddp")), **ROUNDING), now
    if way == "autocast":
        report = run.lab.command("report", "--all", run.folder).stdout
        assert "autocast's copies of the weights" in report
    return run
