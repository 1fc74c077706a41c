"""The gate does not pass because of what happened to the files, nor fail because of old ones."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BAD_INPUT, COMMAND, FAILING, FINE, INCOMPLETE, LIBRARY, PROGRAMS, only
from samples import HEALTHY, LEAKY, rewrite, running, words

NATIVE = PROGRAMS / "runtime_user-shared"
LEAKS, IS_CLEAN = f"{NATIVE} forget-one", f"{NATIVE} free-everything"
CHECK = {"GPUMEMTRACE_CHECK": 1}
NOBODY = 65534

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

RUNS_OUT = "x = simtorch.empty(1 << 20); y = simtorch.empty(1 << 40)  # @asked"


@pytest.fixture(params=["run", "preload"])
def gate(request, lab):
    """Runs a line of shell under the gate, by each way in. Options are given as variables."""

    def run(job, status, shell="sh", **variables):
        env = {f"GPUMEMTRACE_{name.upper()}": value for name, value in variables.items()}
        if request.param == "run":
            return lab.command("run", "--check", "--", shell, "-c", job, status=status, env=env)
        return lab.run(shell, "-c", job, status=status, env=CHECK | env)

    return run


def verdict(run):
    return re.findall("^gpumemtrace: (?:passed|FAILED|INCOMPLETE).*", run.stderr, re.MULTILINE)[-1]


def segments_of(pid):
    rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    return [row for row in rows if int(row[4]) == pid]


MISHAPS = {
    "file-limit": "(ulimit -f 1; {})",
    "no-folder": "GPUMEMTRACE_DIR=/proc/nowhere {}",
    "elsewhere": "GPUMEMTRACE_DIR=elsewhere {}",
    "another-name": "GPUMEMTRACE_RUN=another {}",
    "variables-lost": "env -u GPUMEMTRACE_DIR -u GPUMEMTRACE_RUN -u GPUMEMTRACE_CHECK {}",
    "deleted": '{}; rm -r "$GPUMEMTRACE_DIR"',
    "emptied": '{}; truncate -s 0 "$GPUMEMTRACE_DIR"/*.json',
    "cut-short": '{}; truncate -s -20 "$GPUMEMTRACE_DIR"/*.json',
    "compressed": '{}; gzip "$GPUMEMTRACE_DIR"/*.json',
}


@pytest.mark.parametrize("mishap", MISHAPS.values(), ids=MISHAPS)
def test_child_counts_whatever_happens_to_its_snapshot(gate, mishap):
    line = verdict(gate(f"{mishap.format(LEAKS)}; {IS_CLEAN}; true", FAILING))
    assert "in 2 processes" in line
    assert "runtime_user.c:" in line
    assert "in 2 processes" in verdict(gate(f"{mishap.format(IS_CLEAN)}; {IS_CLEAN}; true", FINE))


def test_lost_snapshot_is_put_back_for_a_later_check(lab, gate):
    run = gate(f"{MISHAPS['deleted'].format(LEAKS)}; {IS_CLEAN}; true", FAILING)
    assert "in 2 processes" in lab.command("check", run.folder, status=FAILING).stdout


def test_gate_needs_no_file_at_all(lab):
    job = f"ulimit -f 0; {COMMAND} run --check -- sh -c '{LEAKS}; {IS_CLEAN}'"
    assert "in 2 processes" in verdict(lab.run("sh", "-c", job, library=None, status=FAILING))


def test_outermost_process_remembers_across_an_exec(gate):
    run = gate(f"(ulimit -f 1; {LEAKS}); exec {IS_CLEAN}", FAILING)
    assert "in 2 processes" in verdict(run)


def test_child_that_is_killed_before_any_snapshot_is_not_a_pass(lab, gate):
    script = lab.script("x = simtorch.empty(MIB); os.kill(os.getpid(), signal.SIGKILL)")
    run = gate(f"{sys.executable} -S {script}; {IS_CLEAN}; true", INCOMPLETE, checkpoint=0)
    assert "used CUDA and left no snapshot" in verdict(run)
    assert "left no snapshot" in lab.command("check", run.folder, status=INCOMPLETE).stdout


@as_root
@pytest.mark.parametrize(("source", "status"), [(LEAKY, FAILING), (HEALTHY, FINE)])
@pytest.mark.parametrize("first", ["", "x = simtorch.empty(MIB)"], ids=["before", "after"])
def test_child_that_drops_its_privileges_counts(lab, gate, first, source, status):
    script = lab.script(f"{first}\nos.setuid({NOBODY})\n{source}")
    run = gate(f"{IS_CLEAN}; {sys.executable} -S {script}; true", status)
    assert ("script.py:" if status else "in 2 processes") in verdict(run)
    assert lab.command("check", run.folder, status=None).status == status


def test_process_outside_the_run_is_not_counted(lab):
    job = ["run", "--check", "--", "sh", "-c", f"{IS_CLEAN}; read line; true"]
    with running(lab, COMMAND, *job, traced=False) as process:
        lab.run(*LEAKS.split(), env={"GPUMEMTRACE_DIR": "gpumemtrace-out"})
    assert process.returncode == FINE


def test_roll_takes_no_descriptor_and_no_waiting_for_run(lab):
    script = lab.script("x = simtorch.empty(MIB); fact('open', os.listdir('/proc/self/fd'))")
    program = [sys.executable, "-S", str(script)]
    job = f"kill -STOP $PPID; {' '.join(program)}; kill -CONT $PPID"
    run = lab.command("run", "--check", "--", "sh", "-c", job)
    assert run.facts["open"] == lab.run(*program).facts["open"]


def test_program_outlives_a_killed_run_which_leaves_no_memory_behind(lab):
    script = lab.script("x = simtorch.empty(MIB); print(flush=True); sys.stdin.read()")
    job = f"{sys.executable} -S {script}; echo status $?"
    with running(lab, COMMAND, "run", "--", "sh", "-c", job, traced=False) as process:
        assert segments_of(process.pid)
        process.kill()
        process.stdin.close()
        assert "status 0" in process.stdout.read()
    assert not segments_of(process.pid)


def test_memory_of_an_outermost_process_goes_with_it_or_with_the_next(lab):
    for ending, status in [("true", INCOMPLETE), ("kill -9 $$", -signal.SIGKILL)]:
        pid = int(lab.run("sh", "-c", f"echo $$; {ending}", env=CHECK, status=status).stdout)
        if status < 0:
            lab.run("true", env=CHECK, status=INCOMPLETE)
        assert not segments_of(pid)


def test_library_alone_fails_for_a_child_whose_status_was_ignored(lab):
    copy = lab.folder / "a" / "b" / "c" / LIBRARY.name
    copy.parent.mkdir(parents=True)
    shutil.copy(LIBRARY, copy)
    source = f"import subprocess; subprocess.call({LEAKS.split()}){HEALTHY}"
    run = lab.python(source, library=copy, env=CHECK | {"PATH": "/nowhere"}, status=FAILING)
    assert "FAILED in pid" in verdict(run)


@pytest.mark.parametrize("name", [{}, {"run": "ci"}], ids=["unnamed", "named"])
def test_failed_run_does_not_become_the_baseline(gate, name):
    gate(IS_CLEAN, FINE, dir="d", **name)
    for _ in range(2):
        gate(LEAKS, FAILING, dir="d", baseline="d", **name)
    gate(IS_CLEAN, FINE, dir="d", baseline="d", **name)
    # A run with no baseline makes a new one.
    gate(LEAKS, FAILING, dir="d", **name)
    gate(LEAKS, FINE, dir="d", baseline="d", **name)


def test_run_that_failed_check_does_not_become_the_baseline(lab):
    lab.command("run", "--dir", "d", "--", *IS_CLEAN.split())
    for _ in range(2):
        lab.command("run", "--dir", "d", "--", *LEAKS.split())
        done = lab.command("check", "--baseline", "d", "d", status=FAILING)
        assert "its own baseline" not in done.stderr


def test_failed_run_in_another_folder_can_be_taken_as_the_baseline(gate):
    gate(IS_CLEAN, FINE, dir="old")
    gate(LEAKS, FAILING, dir="new", baseline="old")
    assert "passed" in verdict(gate(LEAKS, FINE, baseline="new"))


def test_earlier_run_of_the_same_name_does_not_count(lab, gate):
    gate(IS_CLEAN, FINE, dir="d", run="ci")
    assert "nothing was traced" in gate("true", INCOMPLETE, dir="d", run="ci").stderr
    assert "nothing was traced" in lab.command("check", "d", status=INCOMPLETE).stdout


def test_mended_program_passes_under_the_same_name(lab, gate):
    for line, status in [(LEAKS, FAILING), (IS_CLEAN, FINE)]:
        (lab.folder / "job.sh").write_text(line)
        gate(". ./job.sh", status, dir="d", run="ci")
        lab.command("check", "--run", "ci", "d", status=status)
    assert "--all-runs adds 1 process" in lab.command("check", "d").stderr
    lab.command("check", "--all-runs", "d", status=FAILING)


def test_steps_that_share_a_name_are_checked_together(lab, gate):
    gate(LEAKS, FAILING, dir="d", run="ci")
    gate(IS_CLEAN, FINE, dir="d", run="ci")
    assert "in 2 processes" in lab.command("check", "d", status=FAILING).stdout


def test_check_after_a_run_that_traced_nothing(lab):
    lab.command("run", "--dir", "d", "--", *IS_CLEAN.split())
    lab.command("run", "--dir", "d", "--", "true")
    assert "latest run in d (true)" in lab.command("check", "d", status=INCOMPLETE).stdout
    assert "latest run in d (true)" in lab.command("report", "d", status=INCOMPLETE).stderr
    assert "passed" in lab.command("run", "--baseline", "d", "--", *IS_CLEAN.split()).stderr
    lab.command("run", "--dir", "d", "--", *IS_CLEAN.split())
    assert "passed" in lab.command("check", "d").stdout


def test_empty_folder_is_not_made_up_for_by_another(lab):
    (lab.folder / "empty").mkdir()
    done = lab.command("check", lab.run(*IS_CLEAN.split()).folder, "empty", status=INCOMPLETE)
    assert "nothing was traced in empty" in done.stdout


def test_gzipped_snapshot_is_read_and_other_packings_are_named(lab):
    run = lab.run("sh", "-c", f"{IS_CLEAN}; {LEAKS}; true")
    leaking = max(run.snapshots(), key=lambda path: json.loads(path.read_text())["time"])
    packed = Path(f"{leaking}.gz")
    packed.write_bytes(gzip.compress(leaking.read_bytes()))
    leaking.unlink()
    assert "in 2 processes" in lab.command("check", run.folder, status=FAILING).stdout
    lab.command("report", "--store-names", packed)
    assert json.loads(gzip.decompress(packed.read_bytes()))["trigger"] == "exit"

    packed.write_bytes(packed.read_bytes()[:-30])
    assert "gzip file is damaged" in lab.command("check", run.folder, status=BAD_INPUT).stderr
    packed.rename(f"{leaking}.zst")
    assert ".zst: the snapshot is compressed" in lab.command("check", run.folder, status=2).stderr


@pytest.mark.parametrize("content", ["", '{"format":"gpumemtrace-snapshot","version":9}', "\0\0"])
def test_unreadable_file_from_just_before_does_not_block_the_next_run(lab, gate, content):
    (lab.folder / "d").mkdir()
    (lab.folder / "d" / "old.gmt.json").write_text(content)
    assert "passed" in verdict(gate(IS_CLEAN, FINE, dir="d"))
    for command in ("report", "check"):
        assert "passed over 1 unreadable file" in lab.command(command, "d").stderr
    assert "old.gmt.json" in lab.command("check", "--all-runs", "d", status=BAD_INPUT).stderr


def test_damaged_file_from_another_host_is_a_gap_that_leaves_the_report(lab):
    job = f'{IS_CLEAN}; sleep 0.05; touch "$GPUMEMTRACE_DIR/far-1.gmt.json"'
    run = lab.command("run", "--check", "--", "sh", "-c", job, status=INCOMPLETE)
    assert "far-1.gmt.json" in verdict(run)
    assert "runtime_user-shared free-everything" in run.stderr


@as_root
def test_another_users_snapshot_does_not_block_the_report(lab):
    snapshot = only(lab.run(*IS_CLEAN.split()).snapshots())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(COMMAND, folder)
        rewrite(snapshot, folder / "d" / "mine.gmt.json")
        theirs = Path(shutil.copy(snapshot, folder / "d" / "theirs.gmt.json"))

        def as_nobody(command):
            argv = [folder / COMMAND.name, command, folder / "d"]
            return subprocess.run(argv, user=NOBODY, capture_output=True, text=True, check=False)

        assert "free-everything" in as_nobody("report").stdout
        assert "another user's snapshot is newer" in as_nobody("check").stdout
        os.utime(theirs, (0, time.time() - 600))
        assert as_nobody("check").returncode == FINE


@pytest.mark.parametrize(
    "source",
    [
        RUNS_OUT,
        f"try:\n    {RUNS_OUT}\nexcept Exception:\n    sys.exit(1)",
        f"try:\n    {RUNS_OUT}\nexcept Exception:\n    os._exit(1)",
    ],
    ids=["uncaught", "exit", "_exit"],
)
def test_death_by_running_out_of_memory_is_not_a_pass(lab, source):
    run = lab.python(source, status=1)
    done = lab.command("check", "--junit", "j.xml", run.folder, status=INCOMPLETE)
    assert f"ran out of GPU memory at {run.where('asked')}, and exited with 1" in done.stdout
    suite = only(list(ElementTree.parse(lab.folder / "j.xml").iter("testsuite")))
    assert suite.get("errors") == "1"
    assert "did not get it" in only(list(suite.iter("error"))).get("message")


def test_death_counts_where_the_parent_ignores_it_and_the_file_is_lost(lab, gate):
    job = f"(ulimit -f 1; {sys.executable} -S {lab.script(RUNS_OUT)}); {IS_CLEAN}; true"
    assert "ran out of GPU memory" in verdict(gate(job, INCOMPLETE))


def test_failed_allocation_that_the_program_got_over_passes(lab):
    run = lab.python(f"try:\n    {RUNS_OUT}\nexcept Exception:\n    pass")
    assert "passed" in words(lab.command("check", "--junit", "j.xml", run.folder).stdout)
    assert not list(ElementTree.parse(lab.folder / "j.xml").iter("error"))
