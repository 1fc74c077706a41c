"""What pytest --gpumemtrace adds to each test, on the simulator. Build first.

Each kind of test is run with the library preloaded, with and without the flag in turn.
"""

import statistics
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/integration"))

from harness import Lab  # noqa: E402

TESTS, ROUNDS = 500, 3

KINDS = {
    "frees all it made": "simtorch.zeros(256)",
    "leaves a cycle": "cycle = [simtorch.zeros(256)]; cycle.append(cycle)",
    "changes a fixture": "model[0] = simtorch.zeros(256)",
}

SUITE = """\
import time, pytest, simtorch
@pytest.fixture(scope="module")
def model():
    weights = [simtorch.zeros(256) for _ in range(1000)]
    start = time.process_time()
    yield weights
    print("\\nfact seconds", time.process_time() - start)
@pytest.mark.parametrize("number", range({tests}))
def test_it(model, number):
    {body}
"""


def milliseconds(lab, *flags):
    path = f"{ROOT}/tests/simulator/site-packages:{ROOT}/src/python"
    argv = [sys.executable, "-m", "pytest", "-qs", "-p", "gpumemtrace.pytest_plugin", *flags]
    return lab.run(*argv, env={"PYTHONPATH": path}).facts["seconds"] / TESTS * 1000


def main():
    print("CPU time for a test, with 1,000 tensors live")
    for kind, body in KINDS.items():
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder, "suite"))
            lab.folder.mkdir()
            (lab.folder / "test_it.py").write_text(SUITE.format(tests=TESTS, body=body))
            pairs = [(milliseconds(lab), milliseconds(lab, "--gpumemtrace")) for _ in range(ROUNDS)]
        without, checked = map(statistics.median, zip(*pairs))
        print(f"{kind:20}{without:6.2f} ms, {checked:6.2f} ms checked: {checked / without:.2f}x")


if __name__ == "__main__":
    main()
