"""Programs whose comments say what the verdict must be.

expect: passes | fails          the gate's answer
expect: finding KIND            on a line: one of that kind has the line in its stack
expect: site KIND               the same for a site that holds memory
expect: in-use | unknown-use    on a line: none of what it holds is idle, or that is not known
expect: held-by TEXT            some finding's holder has this in its path
"""

import re

import pytest
from harness import FAILING, FINE, places
from machine import HERE


def kinds_at(items, source, line):
    return {item["kind"] for item in items if (source.name, line) in places(item["stack"])}


@pytest.mark.parametrize("source", sorted((HERE / "workloads").glob("*.*")), ids=lambda s: s.name)
def test_verdict(gpu, source):
    run = gpu.program(source)
    sites = [site for process in run.processes for site in process.sites()]
    findings = [finding for process in run.processes for finding in process.findings()]
    devices = [device for process in run.processes for device in process["devices"]]
    assert devices
    assert not any(device["unexplained_bytes"] for device in devices), run.stderr

    verdicts = []
    for line, text in enumerate(source.read_text().splitlines(), 1):
        match = re.search(r"(?:#|//) expect: (\S+) ?(.*)", text)
        word, value = match.groups() if match else (None, None)
        if word in ("finding", "site"):
            assert value in kinds_at(findings if word == "finding" else sites, source, line)
        elif word in ("in-use", "unknown-use"):
            live = [site for site in sites if site["category"] == "live"]
            idle = {s["idle_bytes"] for s in live if (source.name, line) in places(s["stack"])}
            assert idle == {0 if word == "in-use" else None}, (line, run.stderr)
        elif word == "held-by":
            assert any(value in (finding["held_by"] or "") for finding in findings), run.stderr
        elif word:
            verdicts.append({"passes": FINE, "fails": FAILING}[word])
    assert [gpu.command("check", run.folder, status=None).status] == verdicts, run.stderr
