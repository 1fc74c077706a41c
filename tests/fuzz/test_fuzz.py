"""Replays each corpus, and fuzzes on from it with a fixed seed.

For a longer search, set GPUMEMTRACE_TEST_FUZZ_SECONDS. An input that fails is left in the test's
folder; once the fault is mended, it belongs in corpus/.
"""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, Lab

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FOLDER = BUILD / "fuzzing"
SECONDS = os.environ.get("GPUMEMTRACE_TEST_FUZZ_SECONDS")
RUNS = {"snapshot": 1000, "suppressions": 30000, "request": 300000}
MAX_BYTES = {"snapshot": 20000, "suppressions": 2000, "request": 400}

EVERY_FINDING = """
cu = simgpu.Driver()
cu.use()
kept = []
for step in range(50):
    ctypes.CDLL(None).gpumemtrace_mark_v1(b"step")
    cu.free(address := cu.alloc(MIB))
    kept.append(simtorch.zeros(MIB))
cu.status("cuMemFree_v2", address)
cu.status("cuMemAlloc_v2", wides(), 1 << 50)
"""


@pytest.fixture(scope="session")
def fuzzers():
    if not shutil.which("clang"):
        pytest.skip("clang is not installed: run tests/fuzz/install")
    checks = (
        "-fsanitize=fuzzer-no-link -fsanitize=float-cast-overflow -fno-sanitize-recover=all "
        "-fno-sanitize-coverage=trace-cmp"
    )
    options = ["-Dtests=enabled", "-Doptimization=1", "-Db_lundef=false", f"-Dc_args={checks}"]
    targets = [f"tests/fuzz/fuzz-{name}" for name in RUNS]
    build = [ROOT / "scripts" / "build", FOLDER, "-Db_sanitize=address,undefined", *options]
    subprocess.run([*build, *targets], env=os.environ | {"CC": "clang"}, check=True)
    return FOLDER / "tests" / "fuzz"


def request(operation, length, words, parameters=b""):
    """In the form that request.c takes, from the argument's words by their offsets."""
    argument = bytearray(length)
    for offset, word in words.items():
        struct.pack_into("<I", argument, offset, word)
    return (
        struct.pack("<I", 3 << 30 | length << 16 | ord("F") << 8 | operation)
        + argument
        + parameters
    )


def seeds(name, lab):
    yield from (file.read_bytes() for file in sorted(HERE.glob(f"corpus/{name}/*")))
    if name == "snapshot":
        recorded = sorted(ROOT.glob("tests/data/*/*.gmt.json"))
        yield from (file.read_bytes() for file in recorded if file.stat().st_size < MAX_BYTES[name])
        yield from (file.read_bytes() for file in lab.python(EVERY_FINDING).snapshots())
    elif name == "suppressions":
        text = "# why\r\nleak:^train.py:31$\n\n  leak: *cuBLAS*\nleak:std::vector<int>\n"
        yield from (text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16"))
    else:
        yield request(0x2B, 48, {12: 0x40}, struct.pack("<64xQ", 1 << 21))
        yield request(0x2B, 32, {12: 0x41})
        yield request(0x2A, 32, {8: 0x2080014A}, struct.pack("<4xII16x", 2, 16))
        yield request(0x4A, 184, {8: 2, 88: 1 << 21})
        yield request(0x29, 16, {})


@pytest.mark.parametrize("name", RUNS)
def test_no_input_breaks_it(fuzzers, tmp_path, name):
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(seeds(name, Lab(tmp_path))):
        (tmp_path / "corpus" / str(number)).write_bytes(seed)
    effort = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={RUNS[name]}"]
    done = subprocess.run(
        [fuzzers / f"fuzz-{name}", "corpus", "-timeout=30", f"-max_len={MAX_BYTES[name]}", *effort],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, f"in {tmp_path}:\n{done.stderr[-4000:]}"
    summary = re.search(r"^#\d+\s+DONE\s+cov: (\d+).*", done.stderr, re.MULTILINE)
    print(summary[0])
    assert int(summary[1]) > 30
