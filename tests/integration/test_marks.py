"""gpumemtrace.h, with the preload and without."""

import subprocess

import pytest
from harness import HERE, MIB, only
from samples import words

PROGRAMS = ["marks-c", "marks-fixed", "marks-cpp"]
MARK = "mark = ctypes.CDLL(None).gpumemtrace_mark_v1\n"


@pytest.mark.parametrize("program", PROGRAMS)
def test_program_runs_unchanged_without_the_preload(lab, program):
    run = lab.native(program, "keep-one-each-step", library=None)
    assert (run.facts["loaded"], run.stderr, run.folder.exists()) == (0, "", False)


@pytest.mark.parametrize("program", PROGRAMS)
def test_marks_are_reported(lab, program):
    run = lab.native(program, "keep-one-each-step")
    marks = {mark.pop("name"): mark for mark in run.process["marks"]}
    assert run.facts["loaded"] == 1
    assert marks["start"] == {"count": 1, "first_live_bytes": 0, "last_live_bytes": 0}
    assert marks["step"] == {"count": 30, "first_live_bytes": 2 * MIB, "last_live_bytes": 60 * MIB}
    assert marks["(unnamed)"]["count"] == 1
    assert "step, 30 times: 2.0 MiB live at the first, 60 MiB at the last" in words(run.stderr)


def test_mark_alone_prints_and_writes_nothing(lab):
    run = lab.native("marks-c", "use-no-gpu")
    assert (run.stderr, run.folder.exists()) == ("", False)


@pytest.mark.parametrize(
    "flags",
    [
        "cc -xc -std=c89",
        "cc -xc -std=c11 -O2 -flto",
        "cc -xc -std=c11 -masm=intel",
        "cc -xc -std=c11 -fPIC -fvisibility=hidden -Wl,-z,now",
        "c++ -xc++ -std=c++98",
        "c++ -xc++ -std=c++17 -O2 -Wzero-as-null-pointer-constant -Wold-style-cast",
    ],
)
def test_header_suits_strict_builds(lab, flags):
    source = '#include <gpumemtrace.h>\nint main(void) { gpumemtrace_mark("a");\n'
    source += "return gpumemtrace_is_loaded(); }\n"
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{HERE.parents[1] / 'include'}"]
    command = [*flags.split(), *strict, "-", "-o", lab.folder / "app"]
    subprocess.run(command, input=source, text=True, check=True)
    assert lab.run("./app", library=None, status=None).status == 0
    assert lab.run("./app", status=None).status == 1


def test_marks_separate_passes_that_do_no_other_work(lab):
    loop = "kept = [(simtorch.empty(MIB), {}) for step in range(50)]"
    assert lab.python(loop.format("None")).process.findings() == []
    marked = lab.python(MARK + loop.format("mark(b'step')"))
    assert only(marked.process.findings())["kind"] == "growing"


def test_name_for_each_step_is_bounded_and_admitted(lab):
    run = lab.python(MARK + "x = simtorch.empty(1)\nfor n in range(1000): mark(b'\\x1b%d' % n)")
    assert len(run.process["marks"]) == 128
    assert "128 names" in only(run.process["notes"])
    assert "\x1b" not in run.stderr
