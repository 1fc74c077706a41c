"""report(), mark(), no_leaks() and the Jupyter kernel."""

import json
import os
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from harness import only

CAUGHT = """
import contextlib
@contextlib.contextmanager
def caught(kind):
    box = []
    try:
        yield box
    except kind as error:
        box.append(error)
    else:
        raise SystemExit("nothing was raised")
"""


def program(checkout, source, **options):
    (checkout.folder / "caught.py").write_text(CAUGHT)
    return checkout.program(f"\n        from caught import caught{source}", **options)


def test_report_is_of_this_moment(checkout, python):
    run = checkout.program(
        """
        assert gpumemtrace.is_loaded()
        nothing = gpumemtrace.report()
        assert (nothing.total_bytes, nothing.path, nothing._repr_html_()) == (0, None, None)
        assert "not used a GPU" in str(nothing)
        x = tensor(3)  # @made
        report = gpumemtrace.report()
        assert report.total_bytes == sum(simgpu.nvml_totals().values())
        del x
        assert report.live_bytes == 3 * MIB
        assert report.pool_reserve_bytes == simtorch.memory_reserved() - 3 * MIB
        assert report.context_bytes == report.total_bytes - simtorch.memory_reserved()
        assert report.findings == []
        assert gpumemtrace.report().live_bytes == 0
        print(report)
        """,
        python=python,
    )
    assert run.where("made") in run.stdout


def test_report_finds_a_leak_and_its_holder(checkout):
    checkout.program("""
        kept = []
        for _ in range(100):
            gpumemtrace.mark("step \\0 \\udcff é")
            kept.append(tensor(1))
        report = gpumemtrace.report()
        [finding] = report.findings
        assert (finding["kind"], finding["held_by"]) == ("growing", "__main__.kept[99]"), finding
        [mark] = report.data["marks"]
        assert (mark["name"], mark["count"]) == ("step \\\\0 \\\\udcff é", 100), mark
    """)


def test_report_in_a_folder_of_any_bytes(checkout):
    folder = checkout.folder / os.fsdecode(b"out \xff")
    source = """
        x = tensor(1)
        report = gpumemtrace.report()
        assert os.path.exists(report.path) and "1.0 MiB" in report.text
    """
    checkout.program(source, env={"GPUMEMTRACE_DIR": folder})


def test_report_says_why_it_failed(checkout):
    (checkout.folder / "file").touch()
    source = """
        x = tensor(1)
        with caught(gpumemtrace.Error) as box:
            gpumemtrace.report()
        print(box[0])
    """
    run = program(checkout, source, env={"GPUMEMTRACE_DIR": "file/out"})
    assert "file/out" in run.stdout
    assert "Not a directory" in run.stdout


def test_without_the_preload_it_says_how_to_get_it(checkout):
    source = """
        assert not gpumemtrace.is_loaded()
        gpumemtrace.mark("a")  # @marked
        gpumemtrace.mark("b")
        with caught(gpumemtrace.NotTracedError) as box:
            gpumemtrace.report()
        with caught(gpumemtrace.NotTracedError), gpumemtrace.no_leaks():
            sys.exit("the block ran")
        print(box[0])
    """
    run = program(checkout, source, library=None)
    assert "gpumemtrace run -- python" in run.stdout
    assert run.stderr.count("is not traced") == 1
    assert run.where("marked") in run.stderr


def test_no_leaks_names_the_line_and_the_holder(checkout, python):
    source = """
        kept = {}
        with caught(gpumemtrace.LeakError) as box, gpumemtrace.no_leaks():
            passing = tensor(8)
            for name in "ab":
                kept[name] = tensor(2)  # @made
            del passing
        [left] = box[0].leftovers
        assert (left.bytes, left.blocks, left.file) == (4 * MIB, 2, __file__), left
        print(box[0])
    """
    run = program(checkout, source, python=python)
    assert f"{run.where('made')} left 4.0 MiB in 2 tensors" in run.stdout
    assert "kept[name] = tensor(2)" in run.stdout
    assert "held by  __main__.kept[" in run.stdout


@pytest.mark.parametrize("conf", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_no_leaks_passes_what_is_no_growth(checkout, conf):
    source = """
        with gpumemtrace.no_leaks():
            matmul()
            cycle = [simtorch.zeros(1000)]
            cycle.append(cycle)
            del cycle
        assert simtorch.memory_allocated() == 32 * MIB
        loss = tensor(2)
        with gpumemtrace.no_leaks():
            loss = tensor(2)
        with gpumemtrace.no_leaks(allow="2M"):
            more = tensor(2)
        with caught(gpumemtrace.LeakError), gpumemtrace.no_leaks(allow=2 * MIB - 1):
            too_much = tensor(2)
    """
    program(checkout, source, env={"PYTORCH_CUDA_ALLOC_CONF": conf})


def test_no_leaks_is_not_fooled_by_older_garbage(checkout):
    source = """
        cycle = [tensor(8)]
        cycle.append(cycle)
        del cycle
        with caught(gpumemtrace.LeakError), gpumemtrace.no_leaks():
            x = tensor(2)
    """
    program(checkout, source)


def test_no_leaks_nests_decorates_and_keeps_exceptions(checkout):
    source = """
        driver = simgpu.Driver()
        driver.use()
        @gpumemtrace.no_leaks()
        def work(size, frees):
            address = driver.alloc(size)
            if frees:
                driver.free(address)
        work(100, True)
        with caught(gpumemtrace.LeakError) as outer, gpumemtrace.no_leaks():
            with caught(gpumemtrace.LeakError) as inner:
                work(512, False)
            driver.alloc(1024)
        assert [left.bytes for left in inner[0].leftovers] == [512]
        assert sum(left.bytes for left in outer[0].leftovers) == 1536
        with caught(KeyError), gpumemtrace.no_leaks():
            x = tensor(1)
            {}[0]
        for bad, kind in ("lots", ValueError), (-1, ValueError), (1.5, TypeError):
            with caught(kind) as box, gpumemtrace.no_leaks(bad):
                pass
            assert str(bad) in str(box[0]), box
    """
    program(checkout, source)


class Frames(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


NOTEBOOK = """
import json
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name="traced")
def cell(code):
    outputs = []
    client.execute_interactive(code, timeout=50, output_hook=lambda m: outputs.append(m["content"]))
    return [output for output in outputs if "data" in output or "ename" in output]
try:
    assert not cell("import gpumemtrace, simtorch; kept = []")
    assert not cell("for _ in range(100): kept.append(simtorch.zeros(1 << 18))")
    print(json.dumps(cell("shown = gpumemtrace.report(); shown") + cell('''
with gpumemtrace.no_leaks():
    forgotten = simtorch.zeros(1 << 19)''')))
    assert not cell("open('page.html', 'w').write(shown.html);")
finally:
    client.stop_channels()
    manager.shutdown_kernel()
"""


def test_registered_kernel_is_traced_and_shows_html(checkout, require):
    require("ipykernel")
    home = checkout.folder
    env = {"JUPYTER_DATA_DIR": home / "jupyter", "IPYTHONDIR": home / "ipython"}
    options = {"env": env, "library": None}
    checkout.run(sys.executable, "-m", "gpumemtrace.kernel", "install", "--name=traced", **options)
    shown, failed = json.loads(checkout.run(sys.executable, "-c", NOTEBOOK, **options).stdout)

    assert "__main__.kept[99]" in shown["data"]["text/plain"]
    tag, attributes = only(Frames(shown["data"]["text/html"]).tags)
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"].startswith("<!doctype html>")
    assert attributes["srcdoc"] == (home / "page.html").read_text()
    assert failed["ename"] == "LeakError"
    assert "forgotten = simtorch.zeros(1 << 19)" in failed["evalue"]


def test_kernel_with_a_bad_name_is_refused(checkout, require):
    require("ipykernel")
    arguments = ["install", "--name", "a/b", "--prefix", checkout.folder]
    run = checkout.run(sys.executable, "-m", "gpumemtrace.kernel", *arguments, status=2)
    assert "cannot register the kernel" in run.stderr
    assert "a/b" in run.stderr


def test_what_a_real_model_holds(checkout):
    """Host tensors stand for blocks, since only their addresses matter."""
    python = os.environ.get("GPUMEMTRACE_TEST_TORCH")
    if not python:
        pytest.skip("GPUMEMTRACE_TEST_TORCH is not set")
    source = """
import torch
from gpumemtrace._library import Block
from gpumemtrace._reachability import held_by
def block(tensor): return Block(tensor.data_ptr(), tensor.nbytes, 1)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8))
optimizer = torch.optim.Adam(model.parameters())
model.register_forward_hook(lambda *_: None)
model(torch.ones(8)).sum().backward()
optimizer.step()
saved = torch.ones(8)
model.last = model(saved)
weight, stray = model[1].weight, torch.ones(8)
held = {block(t) for t in (weight.grad, optimizer.state[weight]["exp_avg"], saved)}
assert held_by([(model, optimizer)], [*held, block(stray)], 30) == held
"""
    env = {"PYTHONPATH": Path(__file__).parents[2] / "src/python", "LD_LIBRARY_PATH": ""}
    checkout.run(python, "-c", source, env=env, library=None, kernel=False)
