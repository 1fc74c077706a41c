"""Files that a release has written, on a real GPU, still open and still mean the same."""

import gzip
import json

import pytest
from harness import FAILING, FINE, HERE, INCOMPLETE, MIB, only, places

FORMAT_1 = HERE.parent / "data" / "format-1"
LANGUAGES = HERE.parent / "data" / "languages"
LEAKING = FORMAT_1 / "summed_loss.gmt.json"


def read(lab, path):
    return only(json.loads(lab.command("report", "--format", "json", path).stdout)["processes"])


@pytest.mark.parametrize(
    ("name", "total_mib", "live", "context", "findings", "status"),
    [
        ("tiny", 520, 512, 518 * MIB, [], FINE),
        ("summed_loss", 1248, 576873984, 706872320, ["growing", "growing"], FAILING),
        ("fragmented_oom", 1542, 512 * MIB, 518 * MIB, ["out-of-memory"], INCOMPLETE),
        ("transformers_trainer", 1878, 71574016, 793038344, [], FINE),
    ],
)
def test_snapshot(lab, name, total_mib, live, context, findings, status):
    path = FORMAT_1 / f"{name}.gmt.json"
    process = read(lab, path)
    device = only(process["devices"])
    figures = [device[f"{part}_bytes"] for part in ("total", "live", "context", "unexplained")]
    assert figures == [total_mib * MIB, live, context, 0]
    assert [finding["kind"] for finding in process["findings"]] == findings
    lab.command("check", path, status=status)


def test_lines_and_holders(lab):
    leak = read(lab, LEAKING)["findings"][0]
    assert leak["held_by"] == "__main__.running_loss -> autograd graph"
    assert ("summed_loss.py", 10) in places(leak["stack"])


def test_baseline(lab):
    lab.command("check", "--baseline", LEAKING, LEAKING, status=FINE)
    lab.command("check", "--baseline", FORMAT_1 / "tiny.gmt.json", LEAKING, status=FAILING)


def test_suppressions(lab):
    run = lab.command("check", "--suppressions", FORMAT_1 / "suppressions.txt", LEAKING)
    assert "never_called" in run.stdout


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("r_torch_removed", ["none is your data", "518 MiB is what CUDA", "402 MiB is empty"]),
        ("cuda_jl_arrays", ["96 MiB 1 tensor, arrays.jl:14, held by Main.images"]),
        ("cuda_jl_temporary", ["temporary.jl:13 in relax! has left 640 MiB of garbage"]),
        ("cuda_jl_ring", ["only the latest 20 of 200 are held", "on each entry as it is dropped"]),
    ],
)
def test_questions_from_julia_and_r_are_answered_in_the_first_lines(lab, name, answers):
    path = lab.folder / f"{name}.gmt.json"
    path.write_bytes(gzip.decompress((LANGUAGES / f"{path.name}.gz").read_bytes()))
    opening = " ".join(" ".join(lab.command("report", path).stdout.splitlines()[:12]).split())
    assert [answer for answer in ["No leak.", *answers] if answer not in opening] == []
    lab.command("check", path, status=FINE)
