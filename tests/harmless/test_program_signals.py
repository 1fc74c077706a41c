"""Signals do to a traced program what they do to a bare one."""

import os
import signal
import subprocess
import sys

import pytest
from harness import MIB, only

USE_GPU = "x = simtorch.empty(MIB)\n"


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "PIPE", "ALRM", "USR2", "ABRT", "SEGV"])
def test_default_action_is_kept(lab, name):
    source = f"""
ctypes.CDLL(None).prctl(4, 0)  # no core dump
signal.signal(signal.SIG{name}, signal.SIG_DFL)
os.kill(os.getpid(), signal.SIG{name})
time.sleep(60)
"""
    lab.hosted_by_python(USE_GPU + source, status=-getattr(signal, f"SIG{name}"))


@pytest.mark.parametrize("name", ["TERM", "USR1"])
def test_signal_that_is_waited_for_reaches_none_of_our_threads(lab, name):
    source = f"""
time.sleep(0.1)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIG{name}])
os.kill(os.getpid(), signal.SIG{name})
time.sleep(0.1)
fact("got", signal.sigtimedwait([signal.SIG{name}], 10).si_signo)
"""
    run = lab.hosted_by_python(USE_GPU + source)
    assert run.snapshots() == run.snapshots("exit")


@pytest.mark.parametrize("name", ["TERM", "USR1"])
def test_signal_that_was_ignored_at_the_start_stays_so(lab, name):
    script = lab.script(USE_GPU + f"os.kill(os.getpid(), signal.SIG{name}); time.sleep(0.2)")
    run = lab.same("sh", "-c", f'trap "" {name}; exec "$@"', "sh", sys.executable, "-S", script)
    assert (run.process["ending"], len(run.snapshots())) == ("exit", 1)


def test_first_process_of_a_container_ignores_sigterm(lab):
    container = ["unshare", "--pid", "--fork", *["--map-root-user"] * (os.geteuid() != 0)]
    if subprocess.call([*container, "true"]):
        pytest.skip("a namespace of pids cannot be made here")
    script = lab.script(USE_GPU + 'os.kill(1, signal.SIGTERM); fact("pid", os.getpid())')
    run = lab.same(*container, sys.executable, "-S", script)
    assert (run.facts["pid"], run.process["ending"]) == (1, "exit")


def test_handler_that_tidies_up_and_raises_the_signal_again(lab):
    source = """
def tidy(number, frame):
    print("tidied", flush=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
signal.signal(signal.SIGTERM, tidy)
signal.raise_signal(signal.SIGTERM)
"""
    run = lab.hosted_by_python(USE_GPU + source, status=-signal.SIGTERM)
    assert (run.stdout, run.process["ending"]) == ("tidied\n", "SIGTERM")


@pytest.mark.parametrize("cuda_first", [False, True])
def test_every_handler_is_saved_replaced_and_restored(lab, cuda_first):
    """As Lightning does around a fit. Afterwards SIGUSR1 asks for a report again."""
    source = """
import glob
numbers = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
saved = {number: signal.getsignal(number) for number in numbers}
print(sorted(saved.items()))
for number in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, lambda number, frame: print("heard", number))
y = simtorch.empty(MIB)
signal.raise_signal(signal.SIGUSR1)
signal.raise_signal(signal.SIGTERM)
for number, handler in saved.items():
    signal.signal(number, handler)
if hasattr(ctypes.CDLL(None), "gpumemtrace_mark_v1"):
    signal.raise_signal(signal.SIGUSR1)
    while not glob.glob(os.environ["GPUMEMTRACE_DIR"] + "/*-signal.gmt.json"):
        time.sleep(0.01)
"""
    run = lab.hosted_by_python(USE_GPU * cuda_first + source)
    assert run.stdout.count("heard") == 2
    assert only(run.read(only(run.snapshots("signal")))).device["live_bytes"] >= 4 * MIB


def test_report_sends_no_sigchld_and_leaves_no_child(lab):
    source = """
heard = []
signal.signal(signal.SIGCHLD, lambda *_: heard.append(1))
cu = simgpu.Driver()
cu.use()
fact("refused", cu.status("cuMemAlloc_v2", wides(), 1 << 50))
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    fact("heard", len(heard))
"""
    run = lab.hosted_by_python(source)
    assert (run.facts["heard"], len(run.snapshots("out-of-memory"))) == (0, 1)


@pytest.mark.parametrize("source", ["kernel", "nvml", "free-memory"])
def test_capture_in_each_mode_survives_snapshots(lab, source):
    """The simulator ends a capture at any call that the driver forbids during one."""
    script = """
import glob
traced = hasattr(ctypes.CDLL(None), "gpumemtrace_mark_v1")
def written(trigger):
    files = glob.glob(os.environ["GPUMEMTRACE_DIR"] + f"/*-{trigger}.gmt.json")
    return [(file, os.stat(file).st_mtime_ns) for file in files]
def await_snapshot(trigger, cause):
    before = written(trigger)
    cause()
    while traced and written(trigger) == before:
        time.sleep(0.01)
def beside():
    cu.use()
    cu.status("cuMemAllocAsync", wides(), 1 << 50, other)
    cu.get("cuMemAllocAsync", MIB, other)
def allocate_beside():
    thread = threading.Thread(target=beside)
    thread.start()
    thread.join()
cu = simgpu.Driver()
cu.use()
other, *streams = [cu.get("cuStreamCreate", 1) for _ in range(4)]
for mode, stream in enumerate(streams):
    cu.call("cuStreamBeginCapture_v2", stream, mode)
    cu.get("cuMemAllocAsync", MIB, stream)
await_snapshot("checkpoint", allocate_beside)
await_snapshot("signal", lambda: traced and signal.raise_signal(signal.SIGUSR1))
fact("ended", [cu.status("cuStreamEndCapture", stream, wides()) for stream in streams])
"""
    run = lab.hosted_by_python(script, env={"GPUMEMTRACE_SOURCE": source})
    assert run.facts["ended"] == [0, 0, 0]
    assert run.snapshots("out-of-memory")
