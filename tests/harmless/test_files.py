"""The program's descriptors are its own, and a disk or limit that fails us does not fail it."""

import os
import subprocess

import pytest
from comparing import HOSTS
from harness import MIB


@pytest.mark.parametrize("kernel", ["this-kernel", "older-kernel"])
def test_descriptors_are_untouched_while_snapshots_are_written(lab, kernel):
    if kernel == "older-kernel" and subprocess.call(["unshare", "--", "true"]):
        pytest.skip("unshare is forbidden here")
    run = lab.host("files", "close-files-amid-snapshots", kernel, alone=True)
    assert (run.facts["disturbed"], run.facts["pipe_ended"]) == (0, 1)
    assert run.exact().count(kind="buffer") == 20000
    assert "warning" not in run.stderr


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("how", ["close", "fclose", "leave-closed"])
def test_closed_stderr(lab, how, alone):
    run = lab.host("files", "close-stderr", how, alone=alone, env={"GPUMEMTRACE_SOURCE": "?"})
    assert run.exact().bytes(at="work", kind="buffer") == 6 * MIB
    if how != "leave-closed":
        assert (run.facts["number"], (lab.folder / "results").read_text()) == (2, "data")


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("env", [{"GPUMEMTRACE_SOURCE": "?"}, {"GPUMEMTRACE_CHECK": 1}], ids=str)
def test_stderr_that_nobody_reads_any_more(lab, env, alone):
    assert lab.host("files", "break-stderr", env=env, alone=alone).process["trigger"] == "exit"


def assert_warned_once(run, cause):
    assert run.stderr.count("warning") == 1
    assert f"cannot write snapshots to {run.folder}: {cause}" in run.stderr
    assert "6.0 MiB" in run.stderr


def test_limit_on_the_size_of_files(lab):
    run = lab.host("files", "limit-file-size")
    assert_warned_once(run, "File too large")
    assert list(run.folder.iterdir()) == []


def test_folder_without_permission(lab):
    (lab.folder / "closed").mkdir(mode=0o500)
    run = lab.host("files", "drop-privileges", env={"GPUMEMTRACE_DIR": lab.folder / "closed"})
    assert_warned_once(run, "Permission denied")


@pytest.mark.parametrize(
    ("options", "cause"),
    [("size=16k", "No space left on device"), ("size=16k,ro", "Read-only file system")],
)
def test_full_or_read_only_disk(lab, options, cause):
    private = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    disk = lab.folder / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o {options} none disk"
    if subprocess.call([*private, "sh", "-c", mount], cwd=lab.folder):
        pytest.skip("a file system cannot be mounted here")
    script = f'{mount}; cat /dev/zero >disk/filler; "$@" && ls disk'
    argv = [*private, "sh", "-c", script, "sh", HOSTS / "files", "work"]
    assert_warned_once(lab.same(*argv, env={"GPUMEMTRACE_DIR": disk}), cause)


def test_no_descriptor_left(lab):
    assert lab.host("files", "use-up-descriptors").exact().bytes(kind="buffer") == 6 * MIB


@pytest.mark.parametrize("scenario", ["forbid-threads", "forbid-shared-memory"])
def test_sandbox(lab, scenario):
    run = lab.host("files", scenario)
    assert run.exact().bytes(at="work", kind="buffer") == 6 * MIB
    assert "6.0 MiB" in run.stderr
