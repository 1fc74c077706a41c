"""--baseline: known findings pass wherever they have moved to, and new or worse ones fail."""

import json
import subprocess

import pytest
from harness import BAD_INPUT, FAILING, FINE, HERE, SIMULATOR, only
from samples import HEALTHY, LEAKY, TRAIN, rewrite, run_script, words

NATIVE = """
int cudaMalloc(void **, unsigned long), cudaFree(void *);
%s
static void known(void)
{
	void *buffer;
	cudaMalloc(&buffer, 8 << 20);
}
int main(void)
{
	known();
	%s
	return 0;
}
"""
MOVED = "\n\nint added(int x) { return x * x; }\n"


def against(lab, before, after, status):
    baseline = lab.python(before).folder
    run = run_script(lab, after, "--baseline", baseline, status=status)
    return run, words(run.stderr)


def build(lab, *flags, above="", in_main=""):
    (lab.folder / "app.c").write_text(NATIVE % (above, in_main))
    runtime = [SIMULATOR / "libcudart.so.13", f"-Wl,-rpath-link,{SIMULATOR}"]
    subprocess.run(["cc", *flags, "app.c", *runtime, "-o", "app"], cwd=lab.folder, check=True)


def test_known_leak_passes_after_its_line_has_moved(lab):
    _, text = against(lab, LEAKY, "\n" * 7 + LEAKY, FINE)
    assert "allowed by the baseline" in text


def test_known_leak_passes_in_another_checkout(lab):
    baseline = lab.python(LEAKY).folder
    (lab.folder / "elsewhere").mkdir()
    run = lab.python(LEAKY, name="elsewhere/script.py")
    assert "the baseline" in words(lab.command("check", "--baseline", baseline, run.folder).stdout)


def test_known_leak_passes_when_the_baselines_libraries_are_gone(lab):
    source = """
cu = simgpu.Driver(); cu.use(); kernel = cu.kernel("step")
for step in range(50):
    cu.launch(kernel)
    cu.library.cuMemAlloc_v2(wides(), ctypes.c_size_t(2 * MIB))
"""
    snapshot = only(lab.python(source, env={"GPUMEMTRACE_QUIET": 1}).snapshots())
    modules = json.loads(snapshot.read_text())["modules"]
    gone = [{"path": f"/usr/lib/gone{module['path']}"} for module in modules]
    rewrite(snapshot, lab.folder / "old.gmt.json", modules=gone)
    assert "the baseline" in words(run_script(lab, source, "--baseline", "old.gmt.json").stderr)

    source += "    cu.library.cuMemAlloc_v2(wides(), ctypes.c_size_t(64 << 10))"
    run = run_script(lab, source, "--baseline", "old.gmt.json", status=FAILING)
    assert "2 lines of this function have this finding, up from 1" in words(run.stderr)


def test_smaller_leak_passes(lab):
    assert "passed" in against(lab, LEAKY, TRAIN + "train(1)", FINE)[1]


def test_worse_leak_fails_and_says_what_it_was(lab):
    run, text = against(lab, LEAKY, TRAIN + "train(3)", FAILING)
    assert f"LEAK {run.where('leak')}" in text
    assert "up from 100 MiB in the baseline" in text


def test_new_leak_fails_even_if_the_peak_is_lower(lab):
    new = "def serve(): return simtorch.zeros(MIB // 4)  # @new\nx = [serve() for _ in range(50)]"
    run, text = against(lab, LEAKY, new, FAILING)
    assert f"LEAK {run.where('new')}" in text


def test_higher_peak_names_the_line_that_was_added(lab):
    weights = "weights = simtorch.empty(100 * MIB)\n"
    added = "average = simtorch.empty(30 * MIB)  # @added\n"
    run, text = against(lab, weights, "\n\n" + weights + added, FAILING)
    assert f"OVER BUDGET {run.where('added')} " in text
    assert "520 MiB against 400 MiB in the baseline" in text


def test_slightly_higher_peak_passes(lab):
    source = "weights = simtorch.empty({} * MIB)"
    assert "passed" in against(lab, source.format(100), source.format(104), FINE)[1]


def test_more_context_overhead_fails(lab):
    kernel = "\ncu = simgpu.Driver(); cu.launch(cu.kernel('deep', stack=4096))  # @deep"
    run, text = against(lab, HEALTHY, HEALTHY + kernel, FAILING)
    assert f"{run.where('deep')} adds the most to context overhead" in text


@pytest.mark.parametrize("flags", [["-g"], []], ids=["debug", "no-debug"])
def test_rebuilt_binary(lab, flags):
    build(lab, *flags)
    baseline = lab.command("run", "--", "./app").folder
    build(lab, *flags, above=MOVED)
    gate = ["run", "--baseline", baseline, "--", "./app"]
    assert "allowed by the baseline" in words(lab.command(*gate).stderr)

    build(lab, *flags, above=MOVED, in_main="void *new; cudaMalloc(&new, 4096);")
    verdict = lab.command(*gate, status=FAILING).stderr.splitlines()[-1]
    assert "1 finding" in verdict
    assert "main" in verdict


def test_baseline_that_lost_its_names_says_so(lab):
    build(lab, "-g")
    baseline = lab.run("./app", env={"GPUMEMTRACE_QUIET": 1}).folder
    build(lab, "-g", above=MOVED)
    done = lab.command("run", "--baseline", baseline, "--", "./app", status=FAILING)
    assert "--store-names" in done.stderr


def test_bad_free_that_happens_more_often_fails(lab):
    frees = "void *p; cudaMalloc(&p, 4096); for (int i = 0; i < %d; i++) cudaFree(p);"
    build(lab, "-g", in_main=frees % 2)
    gate = ["run", "--baseline", lab.command("run", "--", "./app").folder, "--", "./app"]
    assert lab.command(*gate, status=None).status == FINE
    build(lab, "-g", in_main=frees % 20)
    assert "BAD FREE" in lab.command(*gate, status=FAILING).stderr


def test_run_is_not_its_own_baseline_in_a_reused_folder(lab):
    env = {"GPUMEMTRACE_DIR": "reused"}
    lab.python(HEALTHY, env=env)
    env |= {"GPUMEMTRACE_CHECK": 1, "GPUMEMTRACE_BASELINE": "reused"}
    run = lab.python(LEAKY, env=env, status=FAILING)
    assert run.where("leak") in run.stderr.splitlines()[-1]
    assert "accepted" not in run.stderr
    assert (
        "accepted" not in lab.command("check", "--baseline=reused", "reused", status=FAILING).stdout
    )
    alone = lab.python(LEAKY).folder
    assert "its own baseline" in lab.command("check", "--baseline", alone, alone).stderr


@pytest.mark.parametrize("path", ["absent", "empty", HERE / "harness.py"])
def test_bad_baseline_is_found_before_the_program_starts(lab, path):
    (lab.folder / "empty").mkdir()
    done = lab.command("run", "--baseline", path, "--", "echo", "started", status=BAD_INPUT)
    assert str(path) in done.stderr
    assert done.stdout == ""
