"""pytest --gpumemtrace, on suites that use the simulator."""

import sys
from xml.etree import ElementTree

import pytest
from harness import LIBRARY

HEALTHY = """
import functools, logging, unittest
class Model:
    def __init__(self):
        self.weight, self.state = tensor(4, requires_grad=True), None
    def step(self):
        matmul()
        self.weight.grad = None
        (self.weight * tensor(4)).sum().backward()
        self.state = tensor(1)

@pytest.fixture(scope="session")
def raw_buffer():
    driver = simgpu.Driver()
    driver.use()
    return driver.alloc(MIB)
@pytest.fixture(scope="module")
def model(raw_buffer):
    return Model()
@pytest.fixture(scope="module")
def stepper():
    hidden = Model()
    yield 0
@pytest.fixture(scope="module")
def asked_late():
    return tensor(64)
@pytest.fixture
def batch(model):
    yield tensor(2)

@pytest.mark.gpumemtrace(max_peak="3M")
def test_first_use(request):
    request.getfixturevalue("asked_late")
    x = simtorch.zeros(MIB // 2)
    matmul()
@pytest.mark.parametrize("round", range(3))
def test_fixture_keeps_what_the_test_made(model, batch, stepper, round):
    model.step()
def test_cycle():
    cycle = [tensor(2)]
    cycle.append(cycle)
    gc.collect()
def test_exception():
    def fail(x): raise ValueError
    with pytest.raises(ValueError) as caught:
        fail(tensor(2))
def test_logging_and_patching(caplog, monkeypatch):
    logging.error("%s", tensor(2))
    monkeypatch.setattr(os, "patched", tensor(2), raising=False)
def test_import():
    import constants
GLOBAL = Model()
def test_gradient_of_an_older_tensor():
    GLOBAL.weight.sum().backward()
@pytest.mark.xfail
def test_expected_failure():
    x = tensor(2)
    assert not x
def test_skipped():
    x = tensor(2)
    pytest.skip()
class TestSelf:
    @classmethod
    def setup_class(cls):
        cls.model = Model()
    def setup_method(self):
        self.batch = tensor(2)
    def test_one(self):
        self.model.step()
    def test_two(self):
        self.model.step()
class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = Model()
    def setUp(self):
        self.batch = tensor(2)
    def test_one(self):
        self.model.step()
"""

LEAKING = """
HISTORY = []
def remember():
    HISTORY.append(tensor(3))  # @made
def test_leaks(model, request):
    model.step()
    model.request = request
    remember()
def test_after(model):
    model.step()
"""


@pytest.fixture(autouse=True)
def _constants(checkout):
    checkout.write("constants.py", "TABLE = tensor(2)")


def test_healthy_suite_passes(checkout):
    run = checkout.pytest(HEALTHY, "--gpumemtrace", "-W", "error")
    assert "12 passed, 1 skipped, 1 xfailed" in run.stdout
    assert "14 tests used a GPU, and none left memory behind" in run.stdout
    assert run.stderr == ""


@pytest.mark.parametrize("workers", [0, 2])
def test_the_one_leaking_test_is_named(checkout, require, workers):
    require("xdist")
    run = checkout.pytest(HEALTHY + LEAKING, "--gpumemtrace", f"-n{workers}", status=1)
    assert list(run.problems) == ["test_leaks"]
    text = run.problems["test_leaks"]
    assert text.startswith(f"{run.where('made')} in remember left 3.0 MiB in 1 tensor\n")
    assert "HISTORY.append(tensor(3))" in text
    assert "held by  test_it.HISTORY[0]" in text
    assert "keep .cpu()" in text
    assert text.count(" left ") == 1
    assert f"test_it.py::test_leaks: 3.0 MiB from {run.where('made')}" in run.stdout
    assert "LEAKED test_it.py::test_leaks" in run.stdout
    assert "1 failed, 13 passed, 1 skipped, 1 xfailed in" in run.stdout
    suite = ElementTree.parse(checkout.folder / "results.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["16", "1", "0"]


def test_plugin_that_runs_tests_in_its_own_way_still_does(checkout):
    (checkout.folder / "conftest.py").write_text(
        "from _pytest import runner\n"
        "def pytest_runtest_protocol(item, nextitem):\n"
        "    if item.name == 'test_theirs':\n"
        "        print('in its own way')\n"
        "        return runner.pytest_runtest_protocol(item, nextitem)\n"
    )
    source = """
        def test_theirs(): os.one = tensor(1)
        def test_ours(): os.other = tensor(1)
    """
    run = checkout.pytest(source, "--gpumemtrace", status=1)
    assert run.stdout.count("in its own way") == 1
    assert set(run.problems) == {"test_theirs", "test_ours"}


def test_without_the_flag_nothing_changes(checkout):
    source = f"""{HEALTHY}{LEAKING}
def test_not_loaded():
    assert not gpumemtrace.is_loaded() and "gpumemtrace._checker" not in sys.modules
"""
    run = checkout.pytest(source, "--strict-markers")
    assert "used a GPU" not in run.stdout
    assert not run.folder.exists()


def test_kinds_of_leak(checkout):
    source = """
        import functools, threading
        KEPT = []
        @functools.cache
        def table(size): return tensor(size)
        @pytest.fixture
        def careless():
            KEPT.append(tensor(1))
        @pytest.fixture
        def careless_afterwards():
            yield
            KEPT.append(tensor(1))
        def test_cache(): table(2)
        def test_fixture(careless): pass
        def test_teardown(careless_afterwards): pass
        def test_scalar(): KEPT.append(simtorch.zeros())
        def test_while_freeing_more(): KEPT[:] = [tensor(1)]
        def test_thread():
            thread = threading.Thread(target=lambda: KEPT.append(tensor(1)))
            thread.start()
            thread.join()
        def test_buffer():
            driver = simgpu.Driver()
            driver.use()
            driver.alloc(100)
        def test_fails_for_its_own_reason():
            x = tensor(1)
            assert not x, "its own"
        def test_innocent(): tensor(1)
    """
    problems = checkout.pytest(source, "--gpumemtrace", status=1).problems
    assert " left " not in problems.pop("test_fails_for_its_own_reason")
    assert "(lru_cache)" in problems.pop("test_cache")
    assert "left 512 B in 1 tensor" in problems.pop("test_scalar")
    assert "left 100 B in 1 buffer" in problems.pop("test_buffer")
    assert all("left 1.0 MiB in 1 tensor" in text for text in problems.values())
    assert len(problems) == 4
    assert "test_innocent" not in problems


def test_peak_limit(checkout):
    source = """
        pytestmark = pytest.mark.gpumemtrace(max_peak="8M")
        BEFORE = tensor(100)
        def test_over_before_the_first_matmul():
            x = tensor(4)
            y = tensor(6)  # @top
            del x, y
            matmul()
        def test_at_the_limit():
            for _ in range(3):
                tensor(4), tensor(4)
        @pytest.mark.gpumemtrace(max_peak=20 * MIB)
        def test_nearer_marker():
            tensor(16)
        @pytest.mark.gpumemtrace(allow=True)
        def test_limit_from_afar():
            tensor(16)
    """
    run = checkout.pytest(source, "--gpumemtrace", status=1)
    assert set(run.problems) == {"test_over_before_the_first_matmul", "test_limit_from_afar"}
    text = run.problems["test_over_before_the_first_matmul"]
    assert f"peaked at 10 MiB, over 8.0 MiB, when {run.where('top')} in " in text


def test_allowances_and_suppressions(checkout):
    source = """
        KEPT = []
        def known_leak(): KEPT.append(tensor(8))
        def test_within_the_option(): KEPT.append(tensor(1))
        def test_past_the_option(): KEPT.append(tensor(2))
        @pytest.mark.gpumemtrace(allow="2 MiB")
        def test_within_the_marker(): KEPT.append(tensor(2))
        @pytest.mark.gpumemtrace(allow=True)
        def test_any_amount(): KEPT.append(tensor(64))
        def test_suppressed(): known_leak()
        POOL = []
        def test_suppressed_holder(): POOL.append(tensor(8))
    """
    (checkout.folder / "known").write_text("leak:known_leak\nleak:test_it.POOL\n")
    env = {"GPUMEMTRACE_SUPPRESSIONS": "known"}
    run = checkout.pytest(source, "--gpumemtrace", "--gpumemtrace-allow=1M", env=env, status=1)
    assert list(run.problems) == ["test_past_the_option"]


def test_bad_input_is_named(checkout):
    source = """
        @pytest.mark.gpumemtrace(max_peak="lots")
        def test_size(): pass
        @pytest.mark.gpumemtrace("1M")
        def test_position(): pass
        @pytest.mark.gpumemtrace(peak="1M")
        def test_keyword(): pass
        def test_leak(): os.kept = tensor(1)
    """
    run = checkout.pytest(source, "--gpumemtrace", "--gpumemtrace-allow=some", status=4)
    assert "--gpumemtrace-allow: 'some'" in run.stderr
    env = {"GPUMEMTRACE_SUPPRESSIONS": "missing.txt"}
    problems = checkout.pytest(source, "--gpumemtrace", env=env, status=1).problems
    assert "'lots'" in problems["test_size"]
    assert "max_peak=SIZE" in problems["test_position"]
    assert "max_peak=SIZE" in problems["test_keyword"]
    assert "missing.txt" in problems["test_leak"]


def test_a_run_that_saw_no_gpu_says_so(checkout):
    run = checkout.pytest("def test_nothing(): pass", "--gpumemtrace")
    assert "no test was seen to use a GPU" in run.stdout


def test_restart_comes_before_conftest_and_keeps_the_rest(checkout):
    (checkout.folder / "pytest.ini").write_text("[pytest]\naddopts = --gpumemtrace\n")
    (checkout.folder / "conftest.py").write_text("open('imports', 'a').write('once')")
    source = """
        def test_it():
            assert gpumemtrace.is_loaded()
            assert sys.argv[-2:] == ["-k", ""]
            assert os.environ["LD_PRELOAD"].endswith("libsimkernel.so")
    """
    assert "1 passed" in checkout.pytest(source, "-k", "").stdout
    assert (checkout.folder / "imports").read_text() == "once"


def test_a_program_that_calls_pytest_is_not_run_twice(checkout):
    checkout.write("test_it.py", "def test_it(): tensor(1)")
    source = """
import pytest
print("started")
raise SystemExit(pytest.main(["-p", "gpumemtrace.pytest_plugin", "--gpumemtrace"]))"""
    run = checkout.run(sys.executable, "-c", source, library=None, status=4)
    assert run.stdout.count("started") == 1
    assert "LD_PRELOAD=$(gpumemtrace --library)" in run.stderr
    assert "1 test used a GPU" in checkout.run(sys.executable, "-c", source, library=LIBRARY).stdout


def test_a_library_that_does_not_load_is_an_error(checkout):
    command = checkout.folder / "command"
    command.write_text("#!/bin/sh\necho /nonexistent/libgpumemtrace.so\n")
    command.chmod(0o755)
    run = checkout.pytest("", "--gpumemtrace", env={"GPUMEMTRACE_COMMAND": command}, status=4)
    assert "did not preload" in run.stderr
