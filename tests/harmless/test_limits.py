"""Past each stated limit comes a clear refusal, or a site that keeps the totals right."""

import json

import pytest
from harness import BAD_INPUT, MIB, functions, only

GIB = 1 << 30
SITE_LIMIT = 1 << 22


def test_stacks_past_the_limit_share_one_site(lab):
    env = {"GPUMEMTRACE_QUIET": 1, "GPUMEMTRACE_UNWINDER": "libgcc", "GPUMEMTRACE_CHECKPOINT": 0}
    run = lab.host("jobs", "make-sites", "17", env=env)
    snapshot = json.loads(only(run.snapshots()).read_text())
    tensors = [site for site in snapshot["sites"] if site["kind"] == "tensor"]
    assert sum(site["bytes"] for site in tensors) == run.facts["live"]
    assert 131000 < len(tensors) <= 131072
    assert not snapshot.get("dropped")
    report = " ".join(lab.command("report", run.folder).stdout.split())
    assert "(other stacks)" in report
    assert "too many distinct stacks" in report


def test_deep_native_stack_keeps_its_inner_frames(lab, unwinder):
    run = lab.host("jobs", "go-deep", "20000", env=unwinder)
    site = only(run.exact().sites(at="deep", kind="buffer"))
    assert site["bytes"] == 6 * MIB
    assert 240 < functions(site["stack"]).count("descend") <= 256


def test_deep_python_stack_keeps_its_inner_frames(lab):
    run = lab.hosted_by_python("""
        sys.setrecursionlimit(10000)
        def descend(depth):
            if depth:
                return descend(depth - 1)
            return simtorch.empty(MIB)  # @deep
        x = descend(5000)
    """)
    site = only(run.exact().sites(at="deep", kind="tensor"))
    assert site["bytes"] == 4 * MIB
    assert 190 < functions(site["stack"]).count("descend") <= 200


@pytest.fixture
def snapshot(lab):
    return only(lab.host("files", "work").snapshots())


def refusal(lab, *arguments):
    return lab.command(*arguments, status=BAD_INPUT).stderr


def test_snapshot_over_the_size_limit(lab, snapshot):
    with snapshot.open("r+") as file:
        file.truncate(GIB + 1)
    assert f"{snapshot}: larger than the limit of 1024 MiB" in refusal(lab, "report", snapshot)


@pytest.mark.parametrize("bracket", ["[", '{"a":'])
def test_nesting_past_the_limit(lab, snapshot, bracket):
    snapshot.write_text(snapshot.read_text().rstrip()[:-1] + ',"later":' + bracket * 1000000)
    assert "depth" in refusal(lab, "report", snapshot)


def test_more_sites_than_the_limit(lab, snapshot):
    content = json.loads(snapshot.read_text())
    snapshot.write_text(json.dumps(content | {"sites": [0] * (SITE_LIMIT + 1)}))
    assert f"sites has more than the limit of {SITE_LIMIT}" in refusal(lab, "report", snapshot)


def test_endless_suppressions(lab, snapshot):
    assert "larger than the limit" in refusal(lab, "check", "--suppressions", "/dev/zero", snapshot)
