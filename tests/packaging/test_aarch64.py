"""The project cross-built for aarch64, on the simulator under qemu-user."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import FAILING, MIB, Lab, find_marks, only

ROOT = Path(__file__).resolve().parents[2]
SYSROOT = ROOT / ".deps/aarch64"
LIBRARIES = [SYSROOT / folder / "aarch64-linux-gnu" for folder in ("usr/lib", "lib")]
BUILD = ROOT / "build-aarch64"
SIMULATOR = BUILD / "tests/simulator"

CROSS_FILE = f"""\
[binaries]
c = 'aarch64-linux-gnu-gcc'
cpp = 'aarch64-linux-gnu-g++'
ar = 'aarch64-linux-gnu-ar'
pkgconfig = 'pkg-config'
[properties]
sys_root = '{SYSROOT}'
pkg_config_libdir = '{LIBRARIES[0]}/pkgconfig'
[built-in options]
c_link_args = ['-Wl,-rpath-link,{LIBRARIES[0]}:{LIBRARIES[1]}']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


@pytest.fixture(scope="module", autouse=True)
def _built():
    tools = map(shutil.which, ("qemu-aarch64", "aarch64-linux-gnu-g++"))
    if not all(tools) or not (SYSROOT / ".packages").exists():
        pytest.skip("the tools for aarch64 are missing: tests/packaging/install installs them")
    if not (BUILD / "build.ninja").exists():
        BUILD.mkdir(exist_ok=True)
        (BUILD / "cross.ini").write_text(CROSS_FILE)
        options = ["-Dtests=disabled", "-Dsimulator=true", "-Dwerror=true"]
        setup = ["meson", "setup", "--cross-file", BUILD / "cross.ini", *options, BUILD, ROOT]
        subprocess.run(setup, check=True)
    subprocess.run([ROOT / "scripts/build", BUILD], check=True)


class Emulator(Lab):
    """An emulated process cannot run the command, so the tests run it on the snapshots."""

    def emulate(self, *argv, traced=True, variables=(), **options):
        preload = [BUILD / "src/libgpumemtrace.so", SIMULATOR / "libsimkernel.so"] * traced
        settings = [f"LD_LIBRARY_PATH={SIMULATOR}", f"LD_PRELOAD={':'.join(map(str, preload))}"]
        flags = [word for setting in (*settings, *variables) for word in ("-E", setting)]
        qemu = ["qemu-aarch64", "-L", SYSROOT, *flags]
        return self.run(*qemu, *argv, library=None, kernel=False, **options)

    def command(self, *arguments, **options):
        return self.emulate(BUILD / "src/gpumemtrace", *arguments, traced=False, **options)

    def python(self, source):
        path = self.script(source)
        python, home = SYSROOT / "usr/bin/python3.11", f"PYTHONHOME={SYSROOT}/usr"
        return self.emulate(python, "-S", path, variables=[home], marks=find_marks(path))


@pytest.fixture
def arm(tmp_path):
    return Emulator(tmp_path)


def test_trampolines_keep_the_caller(arm):
    folder = BUILD / "tests/packaging"
    lines = arm.emulate(folder / "loader", folder / "libouter.so").stdout.splitlines()
    answers = dict(line.split(": ") for line in lines)
    assert answers.pop("run path") == "42"
    assert list(answers.values()) == ["1"] * 6, answers


def test_native_leak_has_its_line(arm):
    run = arm.emulate(SIMULATOR / "demo")
    assert "LEAK" in run.stderr
    assert (run.process.device["source"], run.process.device["unexplained_bytes"]) == ("kernel", 0)
    assert re.search(r"demo\.c:\d+", arm.command("check", run.folder, status=FAILING).stdout)


@pytest.mark.parametrize("route", ["dlsym", "resolver-last", "resolver-v1"])
def test_driver_is_reached_by_each_route(arm, route):
    run = arm.python(f"""
        driver = simgpu.Driver({route!r})
        driver.use()
        driver.alloc(3 * MIB)  # @made
    """)
    assert run.exact().bytes(at="made", kind="buffer") == 3 * MIB


def test_tensors_backward_and_the_holder(arm):
    run = arm.python("""
        weight = simtorch.empty(MIB, requires_grad=True)
        weight.sum().backward()  # @backward
        kept = []
        for _ in range(100):
            kept.append(simtorch.zeros(MIB // 4))  # @first
            simtorch.zeros(MIB // 4)  # @second
    """)
    process = run.exact()
    assert process.bytes(at="backward", kind="tensor") == 4 * MIB
    assert process.bytes(at="second", kind="tensor") == 0
    finding = only(process.findings(at="first"))
    assert (finding["bytes"], finding["held_by"]) == (100 * MIB, "__main__.kept[99]")


def test_repeated_stacks_are_told_apart(arm):
    """From the second time on, a stack is recognised and not unwound."""
    run = arm.emulate(
        BUILD / "tests/packaging/callers", marks=find_marks(ROOT / "tests/packaging/callers.c")
    )
    sizes = [run.process.bytes(at=mark, kind="buffer") for mark in ("first", "second")]
    assert sizes == [5 * MIB, 10 * MIB]
