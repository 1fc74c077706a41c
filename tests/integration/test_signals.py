"""SIGUSR1 asks for a report, but only while the program leaves it at its default."""

import signal

import pytest
from harness import MIB, only

HELPERS = """
        import glob
        def reports():
            return len(glob.glob(os.environ["GPUMEMTRACE_DIR"] + "/*-signal.gmt.json"))
        def ask(number=signal.SIGUSR1):
            before = reports()
            os.kill(os.getpid(), number)
            while reports() == before:
                time.sleep(0.01)
"""


def test_report_on_signal_and_the_program_carries_on(lab):
    run = lab.python(
        HELPERS
        + """
        x = simtorch.empty(MIB)  # @early
        fact("then", simgpu.nvml_totals())
        ask()
        del x
        y = simtorch.empty(16 * MIB)
        """
    )
    then = only(run.read(only(run.snapshots("signal"))))
    assert then["trigger"] == "signal"
    assert then.bytes(at="early", kind="tensor") == then.device["live_bytes"] == 4 * MIB
    assert then.device["total_bytes"] == run.facts["then"][then.device["uuid"]]
    assert run.exact()["trigger"] == "exit"
    assert run.process["time"] >= then["time"]
    assert run.stderr.count(f"(pid {then['pid']})") == 2


@pytest.mark.parametrize("before_cuda", [True, False])
def test_programs_handler_wins_and_the_default_gives_it_back(lab, before_cuda):
    run = lab.python(
        HELPERS
        + f"""
        heard = []
        x = {before_cuda} or simtorch.empty(MIB)
        previous = signal.signal(signal.SIGUSR1, lambda *_: heard.append(1))
        y = simtorch.empty(MIB)
        signal.raise_signal(signal.SIGUSR1)
        fact("saw_default", previous == signal.SIG_DFL)
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        ask()
        fact("heard", len(heard))
        """
    )
    assert (run.facts["saw_default"], run.facts["heard"]) == (True, 1)
    assert len(run.snapshots("signal")) == 1


def test_program_never_sees_our_handler(lab):
    run = lab.python(
        HELPERS
        + """
        x = simtorch.empty(MIB)
        libc = ctypes.CDLL(None)
        libc.signal.restype = ctypes.c_size_t
        for number in (signal.SIGUSR1, signal.SIGTERM):
            action = wides(77)
            libc.sigaction(number, None, action)
            ignored = libc.signal(number, ctypes.c_size_t(1))
            fact(number.name, [action[0], ignored, libc.signal(number, None)])
        ask()
        """
    )
    assert run.facts["SIGUSR1"] == run.facts["SIGTERM"] == [0, 0, 1]


def test_process_without_cuda_ignores_it(lab):
    run = lab.run("sh", "-c", "kill -USR1 $$; echo alive")
    assert (run.stdout, run.stderr) == ("alive\n", "")
    assert list(lab.folder.iterdir()) == []


def test_another_signal_can_be_chosen(lab):
    run = lab.python(
        HELPERS
        + """
        x = simtorch.empty(MIB)
        ask(signal.SIGUSR2)
        os.kill(os.getpid(), signal.SIGUSR1)
        """,
        env={"GPUMEMTRACE_SIGNAL": "USR2"},
        status=-signal.SIGUSR1,
    )
    assert len(run.snapshots("signal")) == 1


def test_no_signal_can_be_chosen(lab):
    run = lab.run("sh", "-c", "kill -USR1 $$", env={"GPUMEMTRACE_SIGNAL": "none"}, status=None)
    assert run.status == -signal.SIGUSR1
