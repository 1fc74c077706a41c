"""--fail-on: findings that fail the gate only when asked to."""

from xml.etree import ElementTree

import pytest
from harness import BAD_INPUT, FAILING, FINE, only, places
from samples import HEALTHY, words

RUNS_OUT = "try: simtorch.empty(1 << 40)\nexcept Exception: pass\n" + HEALTHY
IDLE = """
checkpoint = simtorch.zeros(200 * MIB)
for step in range(2000):
    simtorch.zeros(MIB).item()
"""
PROGRAMS = {
    "out-of-memory": lambda lab: lab.python(RUNS_OUT),
    "idle": lambda lab: lab.python(IDLE),
    "doubt": lambda lab: lab.native("objects-static", "fill-globals"),
}


def place_in(run):
    frame = only(run.process["findings"] + run.process["inconclusive"])["user_frame"]
    return "{}:{}".format(*only(places([frame])))


@pytest.mark.parametrize("kind", PROGRAMS)
def test_kind_fails_only_when_it_is_named(lab, kind):
    run = PROGRAMS[kind](lab)
    lab.command("check", run.folder, status=FINE)
    lab.command("check", "--fail-on", "gc-lag,growing", run.folder, status=FINE)
    flags = ["--fail-on", kind, "--fail-on", "gc-lag", "--junit", "j.xml"]
    done = lab.command("check", *flags, run.folder, status=FAILING, env={"GITHUB_ACTIONS": "true"})
    assert place_in(run) in done.stdout.splitlines()[-1]
    assert "::error file=" in done.stdout
    suite = only(list(ElementTree.parse(lab.folder / "j.xml").iter("testsuite")))
    assert [suite.get(name) for name in ("failures", "errors", "skipped")] == ["1", "0", "0"]


@pytest.mark.parametrize("kind", PROGRAMS)
def test_suppressions_and_the_baseline_excuse_it(lab, kind):
    run, again = PROGRAMS[kind](lab), PROGRAMS[kind](lab)
    (lab.folder / "known").write_text(f"leak:{place_in(run)}\n")
    for excuse in (["--suppressions", "known"], ["--baseline", run.folder]):
        done = lab.command("check", "--fail-on", kind, *excuse, again.folder)
        assert "allowed by" in words(done.stdout)


def test_variable_applies_without_run_and_a_flag_replaces_it(lab):
    env = {"GPUMEMTRACE_FAIL_ON": "gc-lag, Out-Of-Memory"}
    run = lab.python(RUNS_OUT, env=env | {"GPUMEMTRACE_CHECK": 1}, status=FAILING)
    lab.command("check", "--fail-on", "gc-lag", run.folder, env=env, status=FINE)


@pytest.mark.parametrize(("value", "word"), [("oom", "oom"), ("idle,x,doubt", "x"), (",", ",")])
def test_unknown_kind_is_refused_before_the_program_starts(lab, value, word):
    done = lab.command("run", "--fail-on", value, "--", "echo", "started", status=BAD_INPUT)
    assert f"'{word}' is not one of" in done.stderr
    assert all(kind in done.stderr.split("one of")[1] for kind in PROGRAMS)
    assert done.stdout == ""
