"""doctor: each cause is brought about, and where it can be, shown to trace nothing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BAD_INPUT, COMMAND, FINE, INCOMPLETE, LIBRARY, SIMULATOR, only
from samples import HEALTHY, rewrite, running, words

ROOT = Path(__file__).resolve().parents[2]
DEMO = SIMULATOR / "demo"
KEPT = "LD_LIBRARY_PATH=$LD_LIBRARY_PATH GPUMEMTRACE_DIR=$GPUMEMTRACE_DIR"
WAITS = "x = simtorch.empty(MIB); print(flush=True); sys.stdin.read()"


def doctor(lab, *arguments, **options):
    return words(lab.command("doctor", *map(str, arguments), **options).stdout)


def executable(lab, name, content):
    path = lab.folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(0o755)
    return path


@pytest.fixture
def static(lab):
    source = """#include <unistd.h>
        int main(void) { char c; write(1, "\\n", 1); return (int)read(0, &c, 1); }"""
    path = lab.folder / "static"
    subprocess.run(["cc", "-static", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def test_healthy_machine(lab):
    temporary = lab.folder / "temporary"
    temporary.mkdir()
    settings = {"GPUMEMTRACE_CHECK": 1, "GPUMEMTRACE_JUNIT": "mine.xml"}
    text = doctor(lab, env={"SIMGPU_COUNT": 2, "TMPDIR": temporary, **settings})
    for line in [
        f"ok library {LIBRARY}",
        "ok driver for CUDA 13.0",
        "ok GPU 1 Simulated GPU, 80.0 GiB",
        "(simulated), beside 518 MiB",
        "ok totals are exact",
        "ok NVML shows 520 MiB",
        "ok Python",
        "Nothing is in the way.",
    ]:
        assert line in text
    assert list(lab.folder.rglob("*")) == [temporary]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"kernel": False}, "warning totals come from NVML"),
        ({"kernel": False, "env": {"SIMGPU_NVML": "broken"}}, "estimates from free memory"),
        ({"env": {"GPUMEMTRACE_SOURCE": "calls"}}, "GPUMEMTRACE_SOURCE says so"),
        ({"env": {"SIMGPU_REQUESTS": "unknown"}}, "a layout that this version does not know"),
        ({"env": {"SIMGPU_NVML": "container"}}, "does not list the trial's pid"),
        ({"env": {"SIMGPU_NEIGHBOURS": "1:80000"}}, "no GPU has enough free memory"),
        ({"env": {"GPUMEMTRACE_UNWINDER": "libgcc"}}, "are read by libgcc"),
        ({"env": {"GPUMEMTRACE_MAX_PEAK": "lots"}}, "warning setting GPUMEMTRACE_MAX_PEAK"),
        ({"env": {"GPUMEMTRACE_DIRECTORY": "x"}}, "GPUMEMTRACE_DIRECTORY is not a variable that"),
        ({"env": {"GPUMEMTRACE_DIR": "/dev/null/out"}}, "/dev/null/out cannot be written"),
        ({"env": {"TMPDIR": "/dev/null"}}, "no temporary folder can be made in /dev/null"),
        ({"old_driver": True}, "for CUDA 11.8"),
    ],
)
def test_what_can_be_seen(lab, options, expected):
    assert expected in doctor(lab, **options)


def test_no_gpu(lab):
    text = doctor(lab, env={"CUDA_VISIBLE_DEVICES": ""}, status=INCOMPLETE)
    assert "PROBLEM GPU" in text
    assert "CUDA_VISIBLE_DEVICES" in text


def test_no_driver(lab):
    (lab.folder / "libcuda.so.1").write_text("not a library")
    text = doctor(lab, env={"LD_LIBRARY_PATH": lab.folder}, kernel=False, status=INCOMPLETE)
    assert f"PROBLEM driver {lab.folder}/libcuda.so.1" in text


@pytest.mark.parametrize(
    ("library", "cause"), [(None, "is neither beside"), (b"x", "does not load")]
)
def test_broken_installation(lab, library, cause):
    shutil.copy(COMMAND, lab.folder)
    if library:
        (lab.folder / LIBRARY.name).write_bytes(library)
    done = lab.run(lab.folder / COMMAND.name, "doctor", library=None, status=INCOMPLETE)
    assert cause in words(done.stdout)


@pytest.mark.parametrize(
    ("preload", "cause"),
    [
        ("/nowhere/libgpumemtrace.so", "No such file"),
        ("libgpumemtrace.so", "it has no slash"),
        ("~/libgpumemtrace.so", "not expanded"),
        (COMMAND, "not the library"),
        ("a b/libgpumemtrace.so", "splits that at its spaces"),
    ],
)
def test_wrong_preload(lab, preload, cause):
    (lab.folder / "a b").mkdir()
    shutil.copy(LIBRARY, lab.folder / "a b")
    env = {"LD_PRELOAD": preload}
    assert not lab.run(DEMO, env=env, status=None).snapshots()
    assert cause in doctor(lab, env=env, status=INCOMPLETE)


def test_preload_that_works(lab):
    shutil.copy(LIBRARY, lab.folder)
    assert "is relative" in doctor(lab, env={"LD_PRELOAD": f"./{LIBRARY.name}"})
    by_name = {"LD_PRELOAD": LIBRARY.name, "LD_LIBRARY_PATH": f"{lab.folder}:{SIMULATOR}"}
    assert "LD_PRELOAD" not in doctor(lab, env=by_name)


def test_static_program(lab, static):
    assert "is statically linked" in doctor(lab, static, status=INCOMPLETE)
    assert "is statically linked" in words(lab.command("run", "--", static).stderr)
    assert f"warning program {static} is statically" in doctor(lab, "--", "timeout", 5, static)
    assert "PROBLEM" not in doctor(lab, static, "run", "python3")
    with running(lab, static) as process:
        assert "is statically linked" in doctor(lab, process.pid, status=INCOMPLETE)


@pytest.mark.parametrize(("machine", "name"), [(183, "aarch64"), (243, "another architecture")])
def test_other_architecture(lab, machine, name):
    content = bytearray(DEMO.read_bytes())
    if content[18] == machine:
        pytest.skip(f"this is {name}")
    content[18] = machine
    path = executable(lab, "foreign", bytes(content))
    assert f"is built for {name}" in doctor(lab, path, status=INCOMPLETE)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file to another group")
def test_setgid_program(lab):
    path = executable(lab, "env", Path(shutil.which("env")).read_bytes())
    os.chown(path, 0, 12345)
    path.chmod(0o2755)
    is_stripped = "LD_PRELOAD" not in lab.run(path).stdout
    text = doctor(lab, path, status=INCOMPLETE if is_stripped else FINE)
    assert ("is setgid" in text) == is_stripped


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"env -i {KEPT}", "launch.sh:2 has env -i"),
        ("/usr/bin/env -u LD_PRELOAD", "removes LD_PRELOAD"),
        ("unset LD_PRELOAD;", "launch.sh:2 has unset LD_PRELOAD"),
        ("export LD_PRELOAD=libm.so.6;", "without keeping"),
        ('LD_PRELOAD="libm.so.6 $LD_PRELOAD"', None),
        ("# sudo\nenv A=1", None),
        (
            f"env -i {KEPT} LD_PRELOAD={LIBRARY}",
            None,
        ),
    ],
)
def test_launch_script(lab, line, cause):
    script = executable(lab, "launch.sh", f"#!/bin/sh\n{line} {DEMO}\n")
    assert bool(lab.run(script).snapshots()) == (cause is None)
    for command in (["./launch.sh"], ["sh", "launch.sh"]):
        text = doctor(lab, "--", *command)
        assert (cause or "Nothing is in the way") in text


def test_command_is_not_run(lab):
    assert "can be traced" in doctor(lab, "touch", "--no-dereference", "made")
    assert "has sudo" in doctor(lab, "sh", "-c", "true && sudo touch made")
    assert not (lab.folder / "made").exists()


def test_pythons(lab):
    script = executable(lab, "train", f"#!/usr/bin/env -S A=1 {sys.executable} -u\n")
    assert "whose stacks can be read" in doctor(lab, script)
    assert "needs nowhere" in doctor(
        lab, executable(lab, "lost", "#!/usr/bin/env nowhere"), status=INCOMPLETE
    )

    layouts = re.findall(
        r"^\t\{ +(\d+),", (ROOT / "src/tracer/lang/python.c").read_text(), re.MULTILINE
    )
    oldest, newest = int(layouts[0]), int(layouts[-1])
    answers = {
        f"CPython 3.{minor}.0": oldest <= minor <= newest
        for minor in (oldest - 1, oldest, newest, newest + 1)
    }
    for answer, is_read in (answers | {"free-threaded CPython 3.13.1": False}).items():
        text = doctor(lab, executable(lab, "python", f"#!/bin/sh\necho {answer}"))
        assert ("ok Python" in text, "warning Python" in text) == (is_read, not is_read)


def test_traced_process(lab):
    with running(lab, COMMAND, "run", sys.executable, "-S", lab.script(WAITS), traced=False) as run:
        text = doctor(lab, run.pid)
    assert f"is traced. Its snapshots go to {lab.folder}/gpumemtrace-out." in text


def test_worker_whose_launcher_cleared_the_environment(lab):
    launcher = lab.script(f"""
        import subprocess
        del os.environ["LD_PRELOAD"]
        subprocess.run([sys.executable, "-S", "{lab.script(WAITS, "worker.py")}"])
    """)
    with running(lab, sys.executable, "-S", launcher) as process:
        text = doctor(lab, process.pid, status=INCOMPLETE)
    assert re.search(rf"no LD_PRELOAD. pid {process.pid} \(\S+\) had the library", text)


@pytest.mark.parametrize(
    ("preload", "status", "cause"),
    [
        (LIBRARY, FINE, "has not used CUDA"),
        ("", INCOMPLETE, "started with no LD_PRELOAD"),
        ("./libgpumemtrace.so", INCOMPLETE, "./libgpumemtrace.so: No such file"),
    ],
)
def test_process_with_nothing_to_show(lab, preload, status, cause):
    command = ["env", f"LD_PRELOAD={preload}", "sh", "-c", "echo; read line"]
    with running(lab, *command, traced=False) as process:
        assert cause in doctor(lab, process.pid, status=status)


def test_folder(lab):
    run = lab.python(HEALTHY)
    assert "with 1 process, written" in doctor(lab, run.folder)
    snapshot = only(run.snapshots())
    rewrite(snapshot, snapshot, trigger="checkpoint", dropped=3)
    text = doctor(lab, snapshot)
    assert "was killed or crashed" in text
    assert "dropped 3 records" in text
    snapshot.write_bytes(snapshot.read_bytes()[:-100])
    assert snapshot.name in doctor(lab, run.folder, status=INCOMPLETE)


@pytest.mark.parametrize(
    "arguments", [["check"], ["report"], ["run", "--check", "true", "it's"], ["run", "true"]]
)
def test_commands_that_traced_nothing_point_here(lab, arguments):
    done = lab.command(*arguments, env={"GPUMEMTRACE_DIR": "no such"}, status=None)
    suggestion = only(re.findall(r"see: gpumemtrace (doctor .*)", done.stderr))
    text = words(lab.run("sh", "-c", f"{COMMAND} {suggestion}", library=None, status=None).stdout)
    assert ("can be traced" if "run" in arguments else "no such/ is not there") in text


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("1073741824", "no such process"),
        ("0", "not a process id"),
        ("nowhere", "no such program"),
        ("", "no such program"),
        ("script.py", "give the whole command"),
    ],
)
def test_bad_input(lab, argument, cause):
    lab.script("")
    assert cause in lab.command("doctor", argument, status=BAD_INPUT).stderr
