"""Buffers that a native program forgets or frees wrongly, and its peak."""

import pytest
from harness import BARE_CONTEXT_BYTES, FAILING, FINE, MIB, SIMULATOR, only, places


def test_forgotten_buffer(lab, runtime):
    run = lab.native(f"runtime_user-{runtime}", "forget-one")
    finding = only(run.exact().findings())
    assert (finding["kind"], finding["fails"], finding["bytes"]) == ("unfreed", True, 12 * MIB)
    assert run.marks["forgotten"] in places(finding["stack"])
    assert run.where("forgotten") in run.stderr
    assert "No leak" not in run.stderr


def test_a_pile_that_is_left_at_exit_counts_once_in_the_headline(lab):
    run = lab.native("runtime_user-shared", "forget-each")
    assert [finding["kind"] for finding in run.process.findings()] == ["unfreed", "growing"]
    assert "Leak. 40 MiB in all, from 1 line." in run.stderr


def test_buffer_swept_away_with_its_context(lab, runtime):
    process = lab.native(f"runtime_user-{runtime}", "reset-device").exact()
    assert only(process.findings(at="swept", kind="unfreed"))["bytes"] == 12 * MIB
    assert process.device["total_bytes"] == 0


@pytest.mark.parametrize(("scenario", "result"), [("fill-globals", 4), ("fill-local-static", 0)])
def test_buffer_freed_by_a_static_destructor_is_no_leak(lab, runtime, scenario, result):
    run = lab.native(f"objects-{runtime}", scenario)
    assert run.facts["destructor_result"] == result
    assert run.process.findings() == []
    lab.command("check", run.folder, status=FINE)


def test_static_destructors_do_not_excuse_other_buffers(lab, runtime):
    run = lab.native(f"objects-{runtime}", "forget-beside-globals")
    finding = only(run.process.findings())
    assert (finding["kind"], finding["bytes"]) == ("unfreed", 12 * MIB)
    assert run.marks["level"] in places(finding["stack"])


def test_buffer_freed_by_an_exit_handler_is_no_leak(lab):
    process = lab.native("driver_user-legacy", "tidy-up-at-exit").process
    assert process.findings() == []
    assert process.device["total_bytes"] == process.device["context_bytes"] == BARE_CONTEXT_BYTES


def test_double_free_has_three_stacks(lab, runtime):
    run = lab.native(f"runtime_user-{runtime}", "free-twice")
    finding = only(run.exact().findings())
    assert run.facts["result"] == 1
    assert (finding["kind"], finding["fails"]) == ("bad-free", True)
    assert run.marks["second_free"] in places(finding["stack"])
    for mark in ("twice_allocated", "first_free", "second_free"):
        assert run.where(mark) in run.stderr
    lab.command("check", run.folder, status=FAILING)


@pytest.mark.parametrize(
    ("scenario", "mark", "misuse"),
    [
        ("free-interior", "interior_free", "interior"),
        ("free-stranger", "stranger_free", "unknown"),
        ("free-by-wrong-call", "wrong_free", "wrong-call"),
    ],
)
def test_other_bad_frees(lab, runtime, scenario, mark, misuse):
    run = lab.native(f"runtime_user-{runtime}", scenario)
    process = run.exact()
    assert run.facts["result"] == 1
    assert process.findings() == [only(process.findings(at=mark, kind="bad-free", misuse=misuse))]
    assert process.device["live_bytes"] == 0


def test_peak_keeps_what_was_live_then(lab):
    run = lab.native("runtime_user-shared", "rise-and-fall")
    process = run.exact()
    assert process.device["peak_total_bytes"] == BARE_CONTEXT_BYTES + 1000 * MIB
    assert process.device["peak_live_bytes"] == 1000 * MIB
    at_peak = {site["user_frame"]["line"]: site["bytes"] for site in process["peak_sites"]}
    assert at_peak == {run.marks["base"][1]: 100 * MIB, run.marks["spike"][1]: 900 * MIB}
    assert run.where("spike") in only([line for line in run.stderr.splitlines() if "peak " in line])


def test_refused_request(lab, runtime):
    run = lab.native(f"runtime_user-{runtime}", "ask-too-much", status=7)
    finding = only(run.process.findings(at="too_much"))
    assert run.facts["result"] == 2
    assert (finding["kind"], finding["fails"]) == ("out-of-memory", False)
    assert finding["bytes"] == 100000 * MIB


def test_demo(lab):
    run = lab.run(SIMULATOR / "demo")
    finding = only(run.process.findings())
    assert (finding["kind"], finding["bytes"]) == ("unfreed", 24 * MIB)
    assert run.process.pool("stream-ordered")["reserved_bytes"] == 96 * MIB
    assert "process_frame" in run.stderr
