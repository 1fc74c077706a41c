"""What is left of a run that is killed, and who can read it."""

import json
import os
import random
import signal
import stat
import subprocess
import time
from contextlib import contextmanager

import pytest
from comparing import HOSTS
from harness import INCOMPLETE, LIBRARY, MIB, TIMEOUT_S, Run, only

KILLS = int(os.environ.get("GPUMEMTRACE_TEST_KILLS", "200"))
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's link")

AWAIT_CHECKPOINT = """
        import glob
        def saved():
            files = glob.glob(os.environ["GPUMEMTRACE_DIR"] + "/*-checkpoint.gmt.json")
            return [json.load(open(file)) for file in files]
        def await_checkpoint(live):
            while not any(site.get("bytes") == live for each in saved() for site in each["sites"]):
                time.sleep(0.01)
"""


@contextmanager
def ready(lab, folder, *arguments):
    env = lab.environment(LIBRARY, kernel=True, old_driver=False)
    env |= {"GPUMEMTRACE_DIR": str(folder), "GPUMEMTRACE_COMMAND": "/nonexistent"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([HOSTS / "jobs", *arguments], env=env, cwd=lab.folder, **pipes) as job:
        try:
            assert job.stdout.readline() == b"ready\n"
            yield job
        finally:
            job.kill()


def has_buffer(folder):
    snapshots = [json.loads(file.read_text()) for file in folder.glob("*.gmt.json")]
    return any(site["kind"] == "buffer" for each in snapshots for site in each.get("sites", []))


@pytest.mark.parametrize(
    ("how", "number"),
    [("kill", signal.SIGKILL), ("abort", signal.SIGABRT), ("segfault", signal.SIGSEGV)],
)
def test_checkpoint_outlives_a_crash_and_says_so(lab, how, number):
    folder = lab.folder / "out"
    with ready(lab, folder, "crash", how) as job:
        deadline = time.monotonic() + TIMEOUT_S
        while not has_buffer(folder) and time.monotonic() < deadline:
            time.sleep(0.01)
        job.stdin.close()
        assert job.wait(TIMEOUT_S) == -number
    process = Run(lab, -number, "", "", folder, {}).process
    assert (process["trigger"], process.bytes(kind="buffer")) == ("checkpoint", 6 * MIB)
    assert "did not end cleanly" in lab.command("report", folder).stdout
    assert "did not end cleanly" in lab.command("check", folder, status=INCOMPLETE).stdout


def test_kills_at_random_moments_leave_every_snapshot_readable(lab):
    moments = random.Random(5)
    folder = lab.folder / "out"
    for _ in range(KILLS):
        with ready(lab, folder, "write-without-pause"):
            time.sleep(moments.uniform(0, 0.02))
    snapshots, cut = list(folder.glob("*.gmt.json")), list(folder.glob("*.tmp"))
    print(f"{KILLS} kills left {len(snapshots)} snapshots, and {len(cut)} cut a write short")
    assert cut
    assert len(snapshots) > KILLS / 4
    assert len({file.name.rsplit("-", 2)[0] for file in cut}) == len(cut)
    for snapshot in snapshots:
        lab.command("report", snapshot)
    lab.command("check", folder, status=INCOMPLETE)


def test_each_checkpoint_replaces_the_last_and_exit_removes_it(lab):
    run = lab.python(
        AWAIT_CHECKPOINT
        + """
        kept = []
        for step in range(1, 4):
            kept.append(simtorch.empty(MIB))
            await_checkpoint(4 * MIB * step)
            fact(f"files_{step}", os.listdir(os.environ["GPUMEMTRACE_DIR"]))
        """
    )
    assert only(run.facts["files_1"]) == only(run.facts["files_2"]) == only(run.facts["files_3"])
    assert only(list(run.folder.iterdir())) == only(run.snapshots("exit"))


def test_checkpoint_that_failed_is_written_once_it_can_be(lab):
    (lab.folder / "blocked").write_text("a file in the folder's place")
    run = lab.python(
        AWAIT_CHECKPOINT
        + """
        x = simtorch.empty(MIB)
        time.sleep(2.5)
        os.remove("blocked")
        await_checkpoint(4 * MIB)
        """,
        env={"GPUMEMTRACE_DIR": "blocked/out"},
    )
    assert run.stderr.count("warning") == 1


def test_no_checkpoints_if_they_are_off(lab):
    source = "x = simtorch.empty(MIB); time.sleep(0.3); os.kill(os.getpid(), signal.SIGKILL)"
    run = lab.python(source, env={"GPUMEMTRACE_CHECKPOINT": 0}, status=-signal.SIGKILL)
    assert not run.folder.exists()


def test_snapshots_are_private_whatever_the_umask(lab):
    run = lab.python(
        AWAIT_CHECKPOINT
        + """
        os.umask(0)
        x = simtorch.empty(MIB)
        await_checkpoint(4 * MIB)
        fact("modes", [each.stat().st_mode for each in os.scandir(os.environ["GPUMEMTRACE_DIR"])])
        """
    )
    modes = [*run.facts["modes"], only(run.snapshots()).stat().st_mode]
    assert [stat.S_IMODE(mode) for mode in modes] == [0o600, 0o600]
    assert not run.folder.stat().st_mode & stat.S_IWOTH


def test_snapshots_hold_no_environment_but_the_jobs_identity(lab):
    allowed = {"MASTER_ADDR": "node-seven", "MASTER_PORT": "29517", "GPUMEMTRACE_RUN": "my-run"}
    names = ["HF_TOKEN", "HOME", "USER", "SLURM_JOB_NAME", "GITHUB_TOKEN", "GPUMEMTRACE_OTHER"]
    env = allowed | dict.fromkeys(names, "hunter2")
    env |= {"PATH": os.environ["PATH"] + ":/hunter2", "RANK": "hunter2"}
    source = "kept = [(simtorch.zeros(MIB).item(), simtorch.zeros(MIB)) for _ in range(50)]"
    run = lab.python(source, env=env)
    text = only(run.snapshots()).read_text()
    assert all(value in text for value in allowed.values())
    assert "hunter2" not in text + run.stderr


def test_links_under_a_snapshots_names_are_replaced_not_followed(lab):
    (lab.folder / "precious").write_text("data")
    run = lab.python(
        AWAIT_CHECKPOINT
        + """
        x = simtorch.empty(MIB)
        await_checkpoint(4 * MIB)
        [name] = glob.glob(os.environ["GPUMEMTRACE_DIR"] + "/*-checkpoint.gmt.json")
        os.remove(name)
        for link in (name, name + ".tmp"):
            os.symlink(os.path.abspath("precious"), link)
        y = simtorch.empty(2 * MIB)
        while os.path.islink(name):
            time.sleep(0.01)
        """
    )
    assert (lab.folder / "precious").read_text() == "data"
    assert "warning" not in run.stderr


@as_root
@pytest.mark.parametrize(
    ("owner", "mode", "path", "is_followed"),
    [
        (NOBODY, 0o755, "link", False),
        (NOBODY, 0o755, "link/./", False),
        (NOBODY, 0o1777, "link/out", False),
        (NOBODY, 0o775, "link/out", True),
        (0, 0o1777, "link", True),
    ],
)
def test_folder_behind_a_link(lab, owner, mode, path, is_followed):
    target, shared = lab.folder / "target", lab.folder / "shared"
    target.mkdir()
    shared.mkdir()
    shared.chmod(mode)
    (shared / "link").symlink_to(target)
    os.lchown(shared / "link", owner, owner)
    run = lab.host("files", "work", env={"GPUMEMTRACE_DIR": f"{shared}/{path}"})
    assert bool(list(target.iterdir())) == is_followed
    assert run.stderr.count("another user's symbolic link") == (not is_followed)
    assert "6.0 MiB" in run.stderr
