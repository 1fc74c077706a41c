"""Each way of installing, tried as a new user would, from outside the checkout."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from harness import BUILD, FAILING, LIBRARY, SIMULATOR, Lab, find_marks, only

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAIN = ROOT / ".deps/portable"
TRIPLE = f"{platform.machine()}-conda-linux-gnu"
TOOLS = ROOT / ".deps/venv/bin"

LEAK = """\
import simtorch
kept = []
for _ in range(100):
    kept.append(simtorch.zeros(1 << 18))  # @made
"""


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    if not TOOLCHAIN.exists():
        pytest.skip("the compiler for old systems is missing: tests/packaging/install installs it")
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "scripts/package", folder)
    return folder


@pytest.fixture
def wheel(packages):
    return only(list(packages.glob("*.whl")))


@pytest.fixture
def unpacked(packages, tmp_path):
    with tarfile.open(only(list(packages.glob("*.tar.gz")))) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    return only(list((tmp_path / "unpacked").iterdir())).rename(tmp_path / "moved")


def new_environment(folder, python, *requirements):
    run(python, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-cache-dir", *requirements, cwd=folder)
    return folder / "bin"


def finds_a_python_leak(lab, tools):
    script = lab.folder / "train.py"
    script.write_text(LEAK + "import gpumemtrace; print(gpumemtrace.report().live_bytes)")
    argv = [tools / "gpumemtrace", "run", "--check", "--", tools / "python", script]
    done = lab.run(*argv, library=None, status=FAILING, marks=find_marks(script))
    assert re.search(rf"LEAK +{done.where('made')}", done.stderr)
    assert "__main__.kept[99]" in done.stderr
    assert int(done.stdout) == 100 << 20


def finds_a_native_leak(lab, command, demo=SIMULATOR / "demo", **options):
    """With a bare preload, so the library has to find the command for the line."""
    library = Path(lab.run(command, "--library", library=None, **options).stdout.strip())
    assert library.is_relative_to(lab.folder)
    done = lab.run(demo, library=library, **options)
    assert re.search(r"LEAK +\S*demo\.c:\d+", done.stderr)


def test_one_wheel_serves_every_python(lab, wheel, python):
    assert "-py3-none-manylinux_2_28_" in wheel.name
    finds_a_python_leak(lab, new_environment(lab.folder / "a venv", python, "--no-index", wheel))


def test_wheel_brings_the_plugin_and_the_manual(lab, wheel):
    tools = new_environment(lab.folder / "venv", sys.executable, wheel, "pytest==7.4.4")
    (lab.folder / "test_it.py").write_text(
        "import os, simtorch\n"
        "def test_fine(): simtorch.zeros(10)\n"
        "def test_leaks(): os.kept = simtorch.zeros(10)\n"
    )
    done = lab.run(tools / "pytest", "--gpumemtrace", "test_it.py", library=None, status=1)
    assert re.findall(r"LEAKED (\S+)", done.stdout) == ["test_it.py::test_leaks"]
    lab.run(tools / "pytest", "test_it.py", library=None)
    finds_a_native_leak(lab, tools / "gpumemtrace")
    pages = {page.name for page in (ROOT / "man").glob("*.[1-9]")}
    assert {page.name for page in tools.parent.glob("share/man/*/*")} == pages

    # What Python does to its own signals and environment must not reach the program.
    show = ["sh", "-c", "grep SigIgn /proc/self/status; echo ${LC_CTYPE-unset}"]
    env = {"LANG": "C", "LC_ALL": ""}
    through = lab.run(tools / "gpumemtrace", "run", "--", *show, library=None, env=env)
    assert through.stdout == lab.run(BUILD / "src/gpumemtrace", "run", "--", *show, env=env).stdout


def test_git_url(lab):
    """The repository is made of the working tree, so that it has what is not committed yet."""
    repository = lab.folder / "repository"
    names = run("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard").split("\0")
    for name in names:
        if (ROOT / name).exists() and not name.startswith(".deps") and name:
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name, follow_symlinks=False)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "-m", "Test"]:
        run(*git, *command)
    tools = new_environment(lab.folder / "venv", sys.executable, f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    finds_a_python_leak(lab, tools)
    finds_a_native_leak(lab, tools / "gpumemtrace")


def test_wheel_keeps_to_its_tag(wheel, require):
    require("auditwheel")
    shown = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_', shown)[1]) <= 28


def builds_against(lab, prefix):
    folder = only(list(prefix.rglob("pkgconfig")))
    env = os.environ | {"PKG_CONFIG_PATH": str(folder)}
    flags = run("pkg-config", "--cflags", "--libs", "gpumemtrace", env=env).split()
    library = run("pkg-config", "--variable=preload", "gpumemtrace", env=env).strip()
    source = lab.folder / "asks.c"
    source.write_text("#include <gpumemtrace.h>\nint main(void){return gpumemtrace_is_loaded();}")
    run("cc", source, "-o", lab.folder / "asks", *flags)
    lab.run(lab.folder / "asks", library=None, status=0)
    lab.run(lab.folder / "asks", library=Path(library), status=1)


def test_meson_install_can_be_moved(lab):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", lab.folder / "stage")
    prefix = only(list((lab.folder / "stage").rglob("bin"))).parent.rename(lab.folder / "moved")
    finds_a_native_leak(lab, prefix / "bin/gpumemtrace")
    builds_against(lab, prefix)
    assert (prefix / "share/man/man1/gpumemtrace.1").exists()
    assert not list(prefix.rglob("libcuda*"))


def test_tarball_can_be_moved(lab, unpacked):
    finds_a_native_leak(lab, unpacked / "bin/gpumemtrace")
    builds_against(lab, unpacked)


def test_tarball_needs_only_glibc_and_has_the_licences(unpacked):
    bundled = {path.name for path in (unpacked / "lib/gpumemtrace").iterdir()}
    assert all("gmt" in name for name in bundled)
    for file in unpacked / "bin/gpumemtrace", *unpacked.glob("lib/**/*.so*"):
        dynamic = run("readelf", "-d", file)
        needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
        paths = re.findall(r"PATH\).*\[(.*)\]", dynamic)
        if file.name == LIBRARY.name:
            assert not paths
        else:
            needed -= bundled
        assert all(re.match(r"lib(c|m|dl|rt|pthread)\.so|ld-linux", name) for name in needed)
        assert all(path.startswith("$ORIGIN") and ":" not in path for path in paths)
    notice = (unpacked / "licenses/NOTICE").read_text()
    for project in "elfutils", "jansson", "libunwind", "libzlib":
        assert project in notice
        assert list((unpacked / "licenses" / project).glob("[CL][OI]*"))


def test_bundled_unwinder_keeps_apart_from_the_programs(lab, unpacked):
    library = unpacked / "lib" / LIBRARY.name
    preload = f"{library}:{SIMULATOR}/libsimkernel.so:libunwind-{platform.machine()}.so.8"
    env = {"LD_PRELOAD": preload, "LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": lab.folder / "loader"}
    assert "demo.c:" in lab.run(SIMULATOR / "demo", env=env).stderr
    log = "".join(path.read_text() for path in lab.folder.glob("loader.*"))
    targets = set(re.findall(r"binding file \S*/gpumemtrace/lib\S* \S+ to \S*/(\S*unwind\S*)", log))
    assert targets == {"libgmt-unwind.so", "libunwind-gmt.so.8"}
    assert (
        "read by libunwind" in lab.run(unpacked / "bin/gpumemtrace", "doctor", library=None).stdout
    )


def test_on_glibc_2_28(lab, unpacked):
    """The program, the library and the command all run on the toolchain's copy of it."""
    compilers = {"CC": f"{TOOLCHAIN}/bin/{TRIPLE}-gcc", "CXX": f"{TOOLCHAIN}/bin/{TRIPLE}-g++"}
    build = lab.folder / "build"
    simulator = build / "tests/simulator"
    targets = [f"tests/simulator/{name}" for name in ("demo", "libcuda.so.1", "libsimkernel.so")]
    env = os.environ | compilers | {"CFLAGS": "-idirafter /usr/include"}  # For uthash.
    options = ["-Dtests=disabled", "-Dsimulator=true", "-Doptimization=0"]
    run(ROOT / "scripts/build", build, *options, *targets, env=env)

    glibc = TOOLCHAIN / TRIPLE / "sysroot/lib64"
    loader = only(list(glibc.glob("ld-linux*")))
    command = unpacked / "bin/gpumemtrace"
    for program in command, simulator / "demo":
        run(TOOLS / "patchelf", "--set-interpreter", loader, program)
    assert "version 2.28" in run(loader, glibc / "libc.so.6")

    env = {"LD_LIBRARY_PATH": f"{glibc}:{simulator}", "LD_PRELOAD": simulator / "libsimkernel.so"}
    done = lab.run(command, "run", "--check", "--", simulator / "demo", env=env, status=FAILING)
    assert re.search(r"LEAK +\S*demo\.c:\d+", done.stderr)
    assert done.process.device["unexplained_bytes"] == 0
    assert done.process.device["source"] == "kernel"
    frames = [frame for site in done.process["sites"] for frame in site["stack"]]
    assert not [frame for frame in frames if loader.name in frame.get("module", "")]


def test_run_is_not_misled_by_a_preload_that_was_uninstalled(lab):
    env = {"LD_PRELOAD": f"{lab.folder}/gone/{LIBRARY.name}"}
    lab.command("run", "--check", "--", SIMULATOR / "demo", env=env, status=FAILING)
