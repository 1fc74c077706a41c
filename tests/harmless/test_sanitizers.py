"""Programs that are built with sanitizers, and the library itself under ThreadSanitizer."""

import functools
import os
import shutil
import subprocess

import pytest
from comparing import HOSTS, SOURCES
from harness import BUILD, HERE, MIB, PROGRAMS, SIMULATOR, find_marks

ROOT = HERE.parents[1]
THREADED = ["share-a-pool", "share-the-driver", "unload-libraries"]
REPORTED = 66
OPTIONS = {
    "ASAN_OPTIONS": f"exitcode={REPORTED}",
    "TSAN_OPTIONS": f"exitcode={REPORTED}",
}


@functools.cache
def threads_program(compiler, sanitizer):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed: run tests/harmless/install")
    cuda = subprocess.check_output([ROOT / "scripts" / "find-cuda-headers"], cwd=ROOT, text=True)
    folders = [cuda.strip(), ROOT / "include", HERE / "programs", HERE.parent / "simulator"]
    program = HOSTS / f"threads-{compiler}-{sanitizer}"
    subprocess.run(
        [
            *(compiler, "-g", "-D_GNU_SOURCE", f"-fsanitize={sanitizer}", "-o", program),
            *(f"-I{folder}" for folder in folders),
            *(SOURCES / "threads.c", HOSTS / "libhost_common.a", PROGRAMS / "libsupport.a"),
            *(SIMULATOR / "libcuda.so.1", SIMULATOR / "libcudart.so.13", "-pthread", "-ldl"),
        ],
        check=True,
    )
    return program


def run_threads(lab, program, scenario, **options):
    marks = find_marks(SOURCES / "threads.c")
    return lab.same(program, scenario, HOSTS / "worker.so", env=OPTIONS, marks=marks, **options)


@pytest.fixture(scope="session")
def sanitized_library():
    folder = BUILD / "thread-sanitized"
    options = ["-Db_sanitize=thread", "-Db_lundef=false", "-Dtests=disabled", "-Doptimization=1"]
    build = [ROOT / "scripts" / "build", folder, *options, "src/libgpumemtrace.so"]
    subprocess.run(build, env=os.environ | {"CC": "gcc"}, check=True)
    library = folder / "src" / "libgpumemtrace.so"
    assert b"__tsan_write8" in library.read_bytes()
    return library


@pytest.mark.parametrize("scenario", THREADED)
def test_library_has_no_races(lab, sanitized_library, scenario):
    run = run_threads(lab, threads_program("gcc", "thread"), scenario, library=sanitized_library)
    assert run.exact().count(at="carved", kind="tensor") == run.facts["blocks"]


@pytest.mark.parametrize("is_sanitized", [False, True])
def test_arrays_that_pass_between_threads(lab, request, is_sanitized):
    if is_sanitized:
        program, library = threads_program("gcc", "thread"), "sanitized_library"
        run = run_threads(lab, program, "pass-arrays", library=request.getfixturevalue(library))
    else:
        run = run_threads(lab, HOSTS / "threads", "pass-arrays")
    process = run.exact()
    assert process.count(at="array", kind="buffer") == 1
    assert process.device["peak_live_bytes"] <= run.facts["most"] * MIB
    assert not process.findings(kind="bad-free")


def test_library_has_no_races_with_exit(lab, sanitized_library):
    program = threads_program("gcc", "thread")
    run = run_threads(lab, program, "exit-amid-threads", library=sanitized_library, status=7)
    assert run.process["trigger"] == "exit"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
class TestSanitizedProgram:
    @pytest.mark.parametrize("scenario", THREADED[1:])
    def test_gets_no_report_from_its_sanitizer(self, lab, compiler, sanitizer, scenario):
        run = run_threads(lab, threads_program(compiler, sanitizer), scenario)
        assert "Sanitizer" not in run.stderr
        assert run.exact().count(at="carved", kind="tensor") == run.facts["blocks"]

    def test_still_has_its_own_faults_found(self, lab, compiler, sanitizer):
        scenario, fault = {
            "address": ("overrun", "heap-buffer-overflow"),
            "thread": ("race", "data race"),
        }[sanitizer]
        run = run_threads(lab, threads_program(compiler, sanitizer), scenario, status=REPORTED)
        assert fault in run.stderr
