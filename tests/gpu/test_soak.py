"""A server under load, bare and traced at once. GPUMEMTRACE_TEST_SOAK_SECONDS says for how long."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

from machine import HERE, Machine

SERVER = HERE / "harmless" / "server.py"
SECONDS = int(os.environ.get("GPUMEMTRACE_TEST_SOAK_SECONDS", "5"))


def test_a_server_answers_as_a_bare_one(gpu, monkeypatch):
    monkeypatch.syspath_prepend(SERVER.parent)
    monkeypatch.setattr(Machine, "timeout_s", Machine.timeout_s + SECONDS)
    argv = [*gpu.argv(SERVER), str(SECONDS)]
    (gpu.folder / "bare").mkdir()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Machine(gpu.folder / "bare").run, *argv, library=None)
        traced, bare = gpu.run(*argv), running.result()
    for name, run in (("bare", bare), ("traced", traced)):
        lines = [line for line in run.stderr.splitlines() if line.startswith("served")]
        print(name, *lines, sep="\n  ")
    # A dump takes far longer if it has something to search for.
    for path in traced.snapshots("request")[-3:]:
        sites = json.loads(path.read_text())["sites"]
        print(path.name, "searched for", [site["held_as"] for site in sites if site.get("held_as")])
    assert bare.stdout
    assert traced.stdout == bare.stdout
    assert traced.snapshots("signal")
    assert traced.snapshots("request")
    assert traced.process.device["unexplained_bytes"] == 0
    assert traced.process["verdict"] != "leak"
