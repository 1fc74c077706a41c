"""run, report and check, and what they say to bad input."""

import json
import os
import re
import shutil
import signal
import sys
import time

import pytest
from harness import (
    BAD_INPUT,
    FAILING,
    FINE,
    INCOMPLETE,
    LIBRARY,
    MIB,
    PROGRAMS,
    marks_of,
    only,
)

PROGRAM = PROGRAMS / "runtime_user-static"


@pytest.fixture
def leak(lab):
    return lab.native("runtime_user-static", "forget-one")


def test_json_has_the_fields_of_the_contract(lab):
    start = time.time()
    run = lab.python("x = simtorch.empty(MIB); fact('pid', os.getpid())")
    process = run.exact()
    assert (process["pid"], process["trigger"]) == (run.facts["pid"], "exit")
    assert start - 1 <= process["time"] <= time.time() + 1
    assert process.pool("torch")["reserved_bytes"] == 20 * MIB
    assert process["findings"] == []
    for site in process["sites"]:
        assert site.keys() >= {"category", "kind", "bytes", "count", "stack"}
        assert all(frame.keys() >= {"function", "file", "line"} for frame in site["stack"])


def test_default_folder_has_one_whole_snapshot(lab):
    run = lab.native("runtime_user-static", "forget-one", env={"GPUMEMTRACE_DIR": None})
    snapshot = only(list((lab.folder / "gpumemtrace-out").iterdir()))
    assert json.loads(snapshot.read_text())["trigger"] == "exit"
    assert "gpumemtrace" not in run.stdout


def test_report_repeats_what_the_library_printed(lab, leak):
    assert lab.command("report", only(leak.snapshots())).stdout == leak.stderr


def test_report_to_a_file(lab, leak):
    done = lab.command("report", "--format", "json", "--output", "report.json", leak.folder)
    assert done.stdout == ""
    assert json.loads((lab.folder / "report.json").read_text())["processes"] == [leak.process.json]


def test_report_lists_buffers(lab, leak):
    text = lab.command("report", "--buffers", leak.folder).stdout
    entry = text[text.index(f"{leak.facts['address']:x}") :]
    assert f"{12 * MIB} bytes" in entry.splitlines()[0]
    assert "age" in entry.splitlines()[0]
    for words in (leak.where("forgotten"), "forget_one", "main"):
        assert words in entry


def test_a_scripts_buffers_have_only_its_own_frames_unless_all_are_asked_for(lab):
    run = lab.python("""
        def make(): return simtorch.empty(MIB)  # @made
        kept = make()  # @called
    """)
    brief, whole = (
        re.findall(r"#\d+ +(.*)", lab.command("report", "--buffers", *flags, run.folder).stdout)
        for flags in ([], ["--all"])
    )
    assert len(brief) == 2 and run.where("made") in brief[0] and run.where("called") in brief[1]
    assert set(brief) < set(whole) and any("simtorch" in frame for frame in whole)


def test_reused_folder_means_its_latest_run(lab):
    for scenario in ("forget-one", "free-everything"):
        run = lab.native("runtime_user-static", scenario, env={"GPUMEMTRACE_DIR": "reused"})
    assert len(run.snapshots()) == 2
    assert run.exact().findings() == []


@pytest.mark.parametrize(
    ("scenario", "status"), [("forget-one", FAILING), ("free-everything", FINE)]
)
def test_check(lab, scenario, status):
    run = lab.native("runtime_user-static", scenario)
    done = lab.command("check", run.folder, status=None)
    assert done.status == status
    assert (run.where("forgotten") in done.stdout + done.stderr) == (status == FAILING)


@pytest.mark.parametrize(
    ("flags", "program", "status"),
    [
        ([], [PROGRAM, "forget-one"], FINE),
        (["--check"], [PROGRAM, "forget-one"], FAILING),
        (["--check"], [PROGRAM, "free-everything"], FINE),
        (["--check"], [PROGRAM, "ask-too-much"], 7),
        (["--check"], ["sh", "-c", f"{PROGRAM} forget-one; exit 5"], 5),
        (["--check"], ["true"], INCOMPLETE),
    ],
)
def test_status_of_run(lab, flags, program, status):
    assert lab.command("run", *flags, "--", *program, status=None).status == status


def test_run_passes_on_a_death_by_signal(lab):
    done = lab.command("run", "--", "sh", "-c", "kill -KILL $$", status=None)
    assert done.status in (-signal.SIGKILL, 128 + signal.SIGKILL)


def test_run_follows_children_and_reports_once(lab):
    script = lab.script("x = simtorch.empty(MIB)")
    job = f"{PROGRAM} forget-one && {sys.executable} {script}"
    run = lab.command("run", "--", "sh", "-c", job, marks=marks_of("runtime_user"))
    assert sorted(process.device["live_bytes"] for process in run.processes) == [4 * MIB, 12 * MIB]
    assert {process.device["source"] for process in run.processes} == {"kernel"}
    assert len([line for line in run.stderr.splitlines() if line.startswith("gpumemtrace:")]) == 1
    assert run.where("forgotten") in run.stderr
    assert run.stdout.count("fact nvml") == 2


def test_flag_of_run_sets_the_option(lab):
    run = lab.command("run", "--dir", "chosen", "--source", "nvml", "--", PROGRAM, "forget-one")
    assert only(run.read(lab.folder / "chosen")).device["source"] == "nvml"


def test_run_of_a_missing_program(lab):
    done = lab.command("run", "--", "./no-such-program", status=None)
    assert done.status in (BAD_INPUT, 127)
    assert "no-such-program" in done.stderr


def test_library_alone_is_enough(lab):
    copy = lab.folder / "some" / "where" / "else" / LIBRARY.name
    copy.parent.mkdir(parents=True)
    shutil.copy(LIBRARY, copy)
    run = lab.python("x = simtorch.empty(2, 2)  # @made", library=copy, env={"PATH": "/nowhere"})
    for words in ("No leak", "520 MiB", run.where("made")):
        assert words in run.stderr
    assert run.exact().device["live_bytes"] == 512

    run = lab.native("runtime_user-shared", "forget-one", library=copy, env={"PATH": "/nowhere"})
    assert "12" in only([line for line in run.stderr.splitlines() if line.startswith("LEAK")])


def spoil(text, how):
    return {
        "empty": "",
        "cut": text[: len(text) // 2],
        "foreign-json": '{"traceEvents": []}',
        "not-json": "\x7fELF\x02\x01\x01",
        "newer": json.dumps(json.loads(text) | {"version": 999}),
    }[how]


@pytest.mark.parametrize("subcommand", ["report", "check"])
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("missing", "No such file"),
        ("empty", "empty"),
        ("cut", "cut"),
        ("foreign-json", "not a"),
        ("not-json", "not a"),
        ("newer", "999"),
    ],
)
def test_bad_snapshot(lab, leak, subcommand, how, cause):
    if how != "missing":
        (lab.folder / "bad.gmt.json").write_text(spoil(only(leak.snapshots()).read_text(), how))
    done = lab.command(subcommand, "bad.gmt.json", status=BAD_INPUT)
    assert "bad.gmt.json" in done.stderr
    assert cause in done.stderr
    assert done.stdout == ""


def test_folder_without_snapshots_is_incomplete(lab):
    (lab.folder / "nothing").mkdir()
    assert "nothing" in lab.command("check", "nothing", status=INCOMPLETE).stdout


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        (["frobnicate"], "frobnicate"),
        (["run", "--frobnicate", "--", "true"], "--frobnicate"),
        (["report", "--frobnicate", "."], "--frobnicate"),
        (["check", "--frobnicate", "."], "--frobnicate"),
        (["report", "--format", "papyrus", "."], "papyrus"),
        (["run", "--unwinder", "guesswork", "--", "true"], "guesswork"),
        (["report", "--format"], "--format"),
    ],
)
def test_bad_usage(lab, arguments, culprit):
    assert culprit in lab.command(*arguments, status=BAD_INPUT).stderr


def test_bad_variable_is_named_and_the_program_still_runs(lab):
    run = lab.native("runtime_user-static", "forget-one", env={"GPUMEMTRACE_UNWINDER": "guesswork"})
    assert "GPUMEMTRACE_UNWINDER" in run.stderr
    assert run.exact().device["live_bytes"] == 12 * MIB


def test_unwritable_folder_gets_one_warning_and_the_report_still_prints(lab):
    # Permissions would not stop root, but a file in the way does.
    (lab.folder / "file").touch()
    run = lab.python(
        """
        x = simtorch.empty(2, 2)
        try:
            simtorch.empty(1 << 36)
        except simtorch.OutOfMemoryError:
            pass
        """,
        env={"GPUMEMTRACE_DIR": "file/out"},
    )
    warning = only([line for line in run.stderr.splitlines() if "warning" in line])
    assert "file/out" in warning
    assert os.strerror(20) in warning
    assert "520 MiB" in run.stderr.rpartition("at exit")[2]


@pytest.mark.parametrize("with_command", [True, False])
def test_control_characters_in_names_stay_text(lab, with_command):
    name = 'a\x1b[2J\r\n\x07\x9b"\\b.py'
    run = lab.python(
        f"""
        exec(compile("x = simtorch.empty(MIB)", {name!r}, "exec"))
        cu = simgpu.Driver()
        cu.launch(cu.kernel("k\\x1b[31m", stack=4096))
        """,
        name="s\x1b[1m.py",
        env={} if with_command else {"GPUMEMTRACE_COMMAND": "/nowhere"},
    )
    for text in (run.stderr, lab.command("report", "--buffers", run.folder).stdout):
        assert "b.py:1" in text
        assert all(line.isprintable() for line in text.split("\n"))
    assert name in [frame["file"] for frame in only(run.exact().sites(kind="tensor"))["stack"]]
