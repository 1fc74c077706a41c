"""Workers that a program forks or spawns, and the ways in which they leave."""

import signal
import sys

import pytest
from harness import COMMAND, FAILING, MIB, TIMEOUT_S, only
from samples import TRAIN, report, run_script, running, words

POOL = """
import multiprocessing
def work(kept_mib):
    train(kept_mib)
    return os.getpid()
if __name__ == "__main__":
    with multiprocessing.get_context({!r}).Pool(1) as pool:
        fact("worker", pool.apply(work, [2]))
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_leak_in_a_pool_worker_fails_the_job(lab, method):
    run = run_script(lab, TRAIN + POOL.format(method), "--check", status=FAILING)
    assert (run.process["pid"], run.process["trigger"]) == (run.facts["worker"], "exit")
    assert only(run.process.findings(at="leak"))["kind"] == "growing"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_bare_preload_gates_the_workers_of_a_parent_without_cuda(lab, method):
    run = lab.python(TRAIN + POOL.format(method), env={"GPUMEMTRACE_CHECK": 1}, status=FAILING)
    assert run.where("leak") in only([line for line in run.stderr.split("\n") if "FAILED" in line])


@pytest.mark.parametrize(
    ("leave", "ending", "status"),
    [
        ("sys.exit(0)", "exit", 0),
        ("os._exit(5)", "_exit", 5),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", "SIGTERM", -15),
    ],
)
def test_worker_is_reported_and_keeps_its_status(lab, leave, ending, status):
    source = f"""
if not os.fork():
    train(2)
    {leave}
fact("status", os.waitstatus_to_exitcode(os.wait()[1]))
"""
    run = lab.python(TRAIN + source, env={"GPUMEMTRACE_CHECK": 1}, status=FAILING)
    assert (run.process["ending"], run.facts["status"]) == (ending, status)
    assert only(run.process.findings(at="leak"))["fails"]


@pytest.mark.parametrize(
    "leave", ["sys.exit(0)", "os._exit(0)", "os.kill(os.getpid(), signal.SIGTERM)"]
)
def test_forked_child_never_reports_its_parents_buffers(lab, leave):
    source = f"""
train(2)
fact("parent", os.getpid())
if not os.fork():
    os.kill(os.getpid(), signal.SIGUSR1)
    {leave}
os.wait()
"""
    run = lab.python(TRAIN + source)
    assert run.process["pid"] == run.facts["parent"]
    assert run.stderr.count("LEAK") == 1
    assert len(run.snapshots()) == 1


def test_worker_of_a_rank_is_told_from_the_rank(lab):
    source = """
import subprocess
if sys.argv[1:]:
    train(2)
    fact("worker", os.getpid())
else:
    weights = simtorch.empty(MIB)
    subprocess.run([sys.executable, "-S", __file__, "worker"], check=True)
"""
    run = run_script(lab, TRAIN + source, env={"RANK": 3})
    assert f"in pid {run.facts['worker']} of rank 3 only" in words(run.stderr)
    assert sorted(each.bytes(kind="tensor") for each in run.processes) == [4 * MIB, 100 * MIB]


def test_run_that_is_terminated_passes_it_on_and_still_judges(lab):
    script = lab.script(TRAIN + "train(2); print(flush=True); sys.stdin.read()")
    command = [COMMAND, "run", "--junit", "gpu.xml", "--", sys.executable, "-S", script]
    with running(lab, *command, traced=False) as process:
        process.terminate()
        assert process.wait(TIMEOUT_S) == 128 + signal.SIGTERM
    assert only(report(lab, "gpumemtrace-out")["processes"])["ending"] == "SIGTERM"
    assert 'failures="1"' in (lab.folder / "gpu.xml").read_text()


def test_run_waits_for_a_worker_that_outlives_its_parent(lab):
    source = """
parent = os.getpid()
if os.fork():
    os._exit(0)
while os.getppid() == parent:
    time.sleep(0.01)
train(2)
"""
    run = run_script(lab, TRAIN + source, "--check", status=FAILING)
    assert run.process["ending"] == "exit"
