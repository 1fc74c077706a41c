"""Has the tracer take snapshots at a moment that a program chooses. Bare, it does nothing."""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

TRACED = hasattr(ctypes.CDLL(None), "gpumemtrace_mark_v1")
GIVE_UP_S = 60


def written(trigger):
    files = Path(os.environ["GPUMEMTRACE_DIR"]).glob(f"*-{os.getpid()}-*-{trigger}.gmt.json")
    return {(file.name, file.stat().st_mtime_ns) for file in files}


def await_snapshot(trigger, cause):
    if not TRACED:
        cause()
        return
    before = written(trigger)
    cause()
    deadline = time.monotonic() + GIVE_UP_S
    while written(trigger) == before:
        assert time.monotonic() < deadline, f"no snapshot on {trigger}"
        time.sleep(0.01)


def by_signal():
    if TRACED:
        await_snapshot("signal", lambda: os.kill(os.getpid(), signal.SIGUSR1))


def by_request():
    if TRACED:
        dump = [os.environ["GPUMEMTRACE_TEST_COMMAND"], "dump", str(os.getpid())]
        await_snapshot("request", lambda: subprocess.run(dump, capture_output=True, check=True))


def every_kind(allocate):
    """`allocate` gives the checkpoint a change to record."""
    await_snapshot("checkpoint", allocate)
    by_signal()
    by_request()
