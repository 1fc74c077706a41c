"""The scripts whose mistakes would go unnoticed: a wrong total, or a wrongly joined search."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
PASS = '<testcase name="a"/>'
FAIL = '<testcase name="b"><failure/></testcase>'
CRASH = '<testcase name="c"><error/></testcase>'
SKIP = '<testcase name="d"><skipped message="no GPU"/></testcase>'


def script(name, *arguments):
    argv = [sys.executable, SCRIPTS / name, *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def tally(folder, **steps):
    for name, (status, report) in steps.items():
        (folder / f"{name}.status").write_text(f"{status}\n")
        if report is not None:
            (folder / f"{name}.xml").write_text(report and f"<testsuite>{report}</testsuite>")
    done = script("tally", folder)
    return done.returncode, done.stdout.splitlines()


def test_suites_are_summed_and_skips_listed(tmp_path):
    outcome = tally(tmp_path, build=(0, None), unit=(0, PASS * 2), gpu=(0, PASS + SKIP * 2))
    assert outcome == (0, ["SKIPPED 2 in gpu: no GPU", "3 passed, 0 failed"])


@pytest.mark.parametrize(
    ("step", "total"),
    [
        ((1, FAIL + CRASH), "1 passed, 2 failed"),
        ((0, FAIL), "1 passed, 1 failed"),
        ((139, PASS), "2 passed, 1 failed"),
        ((0, ""), "1 passed, 1 failed"),
        ((0, "<testcase"), "1 passed, 1 failed"),
        ((1, None), "1 passed, 1 failed"),
    ],
)
def test_every_bad_end_is_a_failure(tmp_path, step, total):
    status, lines = tally(tmp_path, good=(0, PASS), bad=step)
    assert (status, lines[-1]) == (1, total)


def test_running_nothing_is_a_failure(tmp_path):
    assert tally(tmp_path, gpu=(0, SKIP))[0] == 1


def join(folder, **modules):
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text)
    return script("join-modules", folder / "joined", *(folder / f"{name}.py" for name in modules))


def test_modules_are_joined_after_what_they_import(tmp_path):
    assert join(tmp_path, a="from .b import (\n    B,\n)\nA = B + 1\n", b="B = 1\n").returncode == 0
    namespace = {}
    exec((tmp_path / "joined").read_text(), namespace)
    assert namespace["A"] == 2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("def count(): pass", "count is taken"),
        ("from os import stat as count", "count is taken"),
        ("from .b import count as other", "write this as"),
        ("def f():\n    from .b import count", "top level only"),
        ("from .c import name", "not among the modules"),
        ("from .a import name", "import each other"),
    ],
)
def test_what_one_namespace_would_break_is_refused(tmp_path, text, complaint):
    done = join(tmp_path, a=text, b="count = 1")
    assert done.returncode == 1
    assert complaint in done.stderr
