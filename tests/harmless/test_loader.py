"""The dynamic loader gives every caller the answers that it would without the tracer."""

import platform
import shutil

import pytest
from comparing import HOSTS
from harness import MIB


def needs_glibc(*version):
    have = tuple(map(int, platform.libc_ver()[1].split(".")))
    return pytest.mark.skipif(have < version, reason=f"glibc is older than {version}")


def test_run_paths_and_origin_are_the_callers(lab):
    for name in ("private/hidden.so", "private/deep.so", "tucked/away.so"):
        (lab.folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(HOSTS / "worker.so", lab.folder / name)
    facts = lab.host(
        "loader", "open-by-run-paths", shutil.copy(HOSTS / "opener.so", lab.folder)
    ).facts
    assert (facts["by_my_run_path"], facts["by_its_run_path"], facts["by_its_origin"]) == (0, 1, 1)
    assert facts["still_loaded"] == 0


@needs_glibc(2, 34)
def test_error_that_the_program_has_yet_to_read_is_kept(lab):
    assert lab.host("loader", "read-errors-late").stdout.count("missing.so: cannot open") == 5


@pytest.mark.parametrize(
    ("when", "status"), [("first", 0), ("after-deepbind", 0), ("after-cuda", 3)]
)
def test_fork_while_another_thread_holds_the_loaders_lock(lab, when, status):
    run = lab.host("loader", "fork-while-locked", when)
    assert run.facts["child"] == status
    assert run.process.bytes(kind="buffer") == (0 if status else 6 * MIB)


@needs_glibc(2, 35)
def test_unwinding_does_not_wait_for_the_loaders_lock(lab, unwinder):
    run = lab.host("loader", "allocate-while-locked", env=unwinder)
    assert run.exact().bytes(at="while_locked", kind="buffer") == 6 * MIB


@pytest.mark.parametrize("alone", [False, True])
def test_exit_from_a_plugins_constructor(lab, alone):
    run = lab.host("loader", "exit-in-constructor", HOSTS / "quitter.so", status=9, alone=alone)
    assert run.process.bytes(at="before_plugin", kind="buffer") == 6 * MIB
    assert "6.0 MiB" in run.stderr


def test_hooks_of_libc_do_not_wait_for_the_loader(lab):
    env = {"GPUMEMTRACE_SIGNAL": "none"}
    run = lab.host("loader", "load-plugin", HOSTS / "joiner.so", env=env)
    assert run.stdout.startswith("0 1 1 -1\n")


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("rival", ["rival.so", "rival-dlsym.so"])
def test_second_preload_still_sees_every_call(lab, place, rival):
    run = lab.host("loader", "call-through-preloads", **{place: (HOSTS / rival,)})
    assert run.stdout.count("rival: ") == 4 + ("dlsym" in rival)
    process = run.exact()
    assert process.bytes(at="linked", kind="buffer") == 2 * MIB
    assert process.bytes(at="runtime", kind="buffer") == 6 * MIB
    # One that goes straight to libc's dlsym leaves only the kernel driver to show this buffer.
    if (rival, place) != ("rival-dlsym.so", "before"):
        assert process.bytes(at="found", kind="buffer") == 4 * MIB
