"""The gate's exit status by each way in, and its limits."""

import shutil
import sys

import pytest
from harness import BAD_INPUT, FAILING, FINE, INCOMPLETE, LIBRARY, MIB, PROGRAMS, only
from samples import HEALTHY, LEAKED_MIB, LEAKY, TRAIN, rewrite, run_script, running, words

CHECK = {"GPUMEMTRACE_CHECK": 1}
NATIVE = PROGRAMS / "runtime_user-shared"
LEAKS, IS_CLEAN = f"{NATIVE} forget-one", f"{NATIVE} free-everything"

# Dies once it has left a checkpoint.
KILLED = """
x = simtorch.empty(MIB)
folder = os.environ["GPUMEMTRACE_DIR"]
while not (os.path.isdir(folder) and any(
    f"-{os.getpid()}-" in name and name.endswith(".json") for name in os.listdir(folder)
)):
    time.sleep(0.01)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def alone(lab):
    """Options for a copy of the library that has no command to call on."""
    copy = lab.folder / "a" / "b" / "c" / LIBRARY.name
    copy.parent.mkdir(parents=True)
    shutil.copy(LIBRARY, copy)
    return {"library": copy, "env": CHECK | {"PATH": "/nowhere"}}


@pytest.fixture(params=["run", "preload", "library-alone"])
def gated(request, lab, alone):
    """Runs a script under the gate, by each way in. Options are given as variables."""

    def run(source, status, **env):
        if request.param == "run":
            return run_script(lab, source, "--check", status=status, env=env)
        options = alone if request.param == "library-alone" else {"env": CHECK}
        return lab.python(source, status=status, **options | {"env": options["env"] | env})

    return run


def test_healthy_program_passes(gated):
    assert "passed" in gated(HEALTHY, FINE).stderr.splitlines()[-1]


def test_leak_fails_and_the_last_line_names_it(gated):
    run = gated(LEAKY, FAILING)
    assert "FAILED" in run.stderr.splitlines()[-1]
    assert run.where("leak") in run.stderr.splitlines()[-1]
    assert "nvml" in run.facts


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(7)", 7),
        ("os._exit(7)", 7),
        ("os._exit(0)", FAILING),
        ("ctypes.CDLL(None).quick_exit(7)", 7),
        ("ctypes.CDLL(None).quick_exit(0)", FAILING),
    ],
)
def test_own_failure_comes_before_the_gate(gated, ending, status):
    assert "FAILED" in gated(f"{LEAKY}\n{ending}", status).stderr


def test_nothing_traced_is_not_a_pass(gated):
    assert "INCOMPLETE" in gated("os._exit(0)", INCOMPLETE).stderr


def test_limit_applies(gated):
    assert "--max-peak" in gated(HEALTHY, FAILING, GPUMEMTRACE_MAX_PEAK="100M").stderr


def test_mistyped_limit_is_not_a_pass(gated):
    run = gated(HEALTHY, BAD_INPUT, GPUMEMTRACE_MAX_PEAK="lots")
    assert "GPUMEMTRACE_MAX_PEAK" in run.stderr


def test_suppressions_apply(lab, gated):
    (lab.folder / "known").write_text("leak:train\n")
    run = gated("os.chdir('/')" + LEAKY, FINE, GPUMEMTRACE_SUPPRESSIONS="known")
    assert "used suppression leak:train" in words(run.stderr)


def test_missing_suppressions_are_not_a_pass(gated):
    assert "absent" in gated(HEALTHY, BAD_INPUT, GPUMEMTRACE_SUPPRESSIONS="absent").stderr


def test_quiet_gate_still_says_why_it_failed(gated):
    run = gated(LEAKY, FAILING, GPUMEMTRACE_QUIET=1)
    assert run.where("leak") in run.stderr
    assert "context overhead" not in run.stderr


def test_buffered_output_survives_a_failing_gate(lab):
    run = lab.native("runtime_user-shared", "forget-one", env=CHECK, status=FAILING)
    assert run.facts.keys() == {"address", "nvml"}


@pytest.mark.parametrize(
    ("job", "status"),
    [
        (f"{IS_CLEAN} && /bin/true && {IS_CLEAN} && true", FINE),
        (f"{LEAKS} && {IS_CLEAN} && true", FAILING),
        (f"{LEAKS} | cat", FAILING),
        # timeout puts its child in a process group of its own, and setsid in a session.
        (f"{IS_CLEAN} && timeout 60 {LEAKS} && true", FAILING),
        (f"setsid -w {LEAKS} && {IS_CLEAN} && true", FAILING),
    ],
    ids=["clean", "first-leaks", "pipe", "own-group", "own-session"],
)
def test_outermost_process_gates_its_children(lab, job, status):
    run = lab.run("sh", "-c", job, env=CHECK, status=status)
    verdicts = [line for line in run.stderr.splitlines() if "FAILED" in line or "passed" in line]
    assert f"{job.count(NATIVE.name)} process" in only(verdicts)


def test_helper_in_its_own_process_group_keeps_its_status(lab):
    source = "import subprocess; fact('helper', subprocess.call('true', preexec_fn=os.setpgrp))"
    assert lab.python(source + HEALTHY, env=CHECK).facts["helper"] == 0


def test_library_alone_gates_each_child_and_cannot_pass_the_whole(lab, alone):
    run = lab.run("/bin/sh", "-c", f"{LEAKS}; echo status $?", status=INCOMPLETE, **alone)
    assert f"status {FAILING}" in run.stdout
    assert "cannot check its children" in run.stderr


def test_earlier_run_in_the_folder_does_not_stand_in_for_this_one(lab):
    env = {"GPUMEMTRACE_DIR": "reused"}
    lab.python(HEALTHY, env=env)
    assert "nothing was traced" in lab.run("true", env=env | CHECK, status=INCOMPLETE).stderr
    run = lab.command("run", "--check", "--", "true", env=env, status=INCOMPLETE)
    assert "nothing was traced" in run.stderr


def test_damaged_file_of_an_earlier_run_does_not_spoil_this_one(lab):
    (lab.folder / "reused").mkdir()
    (lab.folder / "reused" / "old.gmt.json").touch()
    lab.run("touch", "-d", "yesterday", "reused/old.gmt.json")
    assert "passed" in run_script(lab, HEALTHY, "--check", "--dir", "reused").stderr
    assert "old.gmt.json" in lab.command("check", "reused").stderr


def test_killed_child_is_not_a_pass(lab):
    job = f"{IS_CLEAN}; {sys.executable} -S {lab.script(KILLED)}; true"
    run = lab.command("run", "--check", "--", "sh", "-c", job, status=INCOMPLETE)
    assert "did not end cleanly" in run.stderr.splitlines()[-1]
    assert "did not end cleanly" in lab.command("check", run.folder, status=INCOMPLETE).stdout


def test_process_killed_after_a_dump_is_not_a_pass(lab):
    script = lab.script("x = simtorch.empty(MIB); print(flush=True); sys.stdin.read()")
    with running(lab, sys.executable, "-S", script) as process:
        lab.command("dump", str(process.pid))
        process.kill()
    done = lab.command("check", "gpumemtrace-out", status=INCOMPLETE)
    assert f"pid {process.pid} did not end cleanly" in done.stdout
    # Naming the file asks about that moment alone.
    snapshot = only(list(lab.folder.glob("gpumemtrace-out/*request.gmt.json")))
    assert "passed" in lab.command("check", snapshot).stdout


@pytest.mark.parametrize(("source", "status"), [(HEALTHY, INCOMPLETE), (LEAKY, FAILING)])
def test_dropped_records_are_not_a_pass(lab, source, status):
    rewrite(only(lab.python(source).snapshots()), lab.folder / "full.gmt.json", dropped=12)
    assert lab.command("check", "full.gmt.json", status=None).status == status
    assert "dropped 12 records" in lab.command("report", "full.gmt.json").stdout


def test_growth_is_allowed_up_to_the_limit(lab):
    run = lab.python(LEAKY)
    allowed = lab.command("check", "--max-growth", f"{LEAKED_MIB}M", run.folder)
    assert "allowed by --max-growth" in words(allowed.stdout)
    over = lab.command("check", "--max-growth", "60M", run.folder, status=FAILING)
    assert "over the limit of 60 MiB" in words(over.stdout)


def test_growth_limit_can_be_stricter_than_the_default(lab):
    run = lab.python(LEAKY.replace("kept_mib * MIB // 4", "128"))
    assert lab.command("check", run.folder, status=None).status == FINE
    assert lab.command("check", "--max-growth", "0", run.folder, status=None).status == FAILING


def test_growth_limit_does_not_excuse_other_findings(lab):
    run = lab.native("runtime_user-shared", "forget-one")
    done = lab.command("check", "--max-growth", "1G", run.folder, status=FAILING)
    assert run.where("forgotten") in done.stdout


@pytest.mark.parametrize("part", ["total", "live", "context"])
def test_limit_is_exact_and_counts_what_was_given_back(lab, part):
    run = lab.native("runtime_user-shared", "rise-and-fall")
    flag = "--max-peak" if part == "total" else f"--max-{part}"
    peak = run.process.device[f"peak_{part}_bytes"]
    assert lab.command("check", flag, str(peak), run.folder, status=None).status == FINE
    done = lab.command("check", flag, str(peak - 1), run.folder, status=FAILING)
    assert "1 B over the limit" in words(done.stdout)
    assert (run.where("spike") in done.stdout) == (part != "context")


def test_sizes_as_people_type_them(lab):
    run = lab.python(TRAIN + "x = simtorch.empty(1024 * MIB)")
    sizes = {"512M": 512, "512m": 512, "512 MB": 512, "512Mi": 512, "1.5GiB": 1536, "2 gb": 2048}
    sizes |= {" .5G ": 512, "2\N{NO-BREAK SPACE}GB": 2048, "524288k": 512, str(700 * MIB): 700}
    for size, mib in sizes.items():
        done = lab.command("check", f"--max-peak={size}", run.folder, status=FAILING)
        assert f"the limit of {mib} MiB" in words(done.stdout), size


@pytest.mark.parametrize("size", ["1,5G", "-1G", "G", "1.2.3M", "5 parsecs", "80%", "1.5", ""])
def test_bad_size_is_refused_before_the_program_starts(lab, size):
    done = lab.command("run", "--max-peak", size, "--", "echo", "started", status=BAD_INPUT)
    assert f"--max-peak: '{size}'" in done.stderr
    assert done.stdout == ""


def test_unit_that_was_left_unquoted_is_not_taken_for_the_program(lab):
    done = lab.command("run", "--max-peak", "2", "gb", "--", "true", status=BAD_INPUT)
    assert "write 2gb" in done.stderr


def test_default_folder_that_was_never_made_means_nothing_was_traced(lab):
    done = lab.command("check", env={"GPUMEMTRACE_DIR": None}, status=INCOMPLETE)
    assert "nothing was traced" in done.stdout


def test_limit_alone_turns_the_gate_on(lab):
    assert "FAILED" in run_script(lab, HEALTHY, "--max-context", "1M", status=FAILING).stderr
