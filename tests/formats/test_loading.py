"""Compact lists of numbers are read by a faster path, and a job's files by several threads.
Neither may change a report or an error."""

import json
import re

import pytest
from harness import BAD_INPUT
from samples import rewrite
from scenes import ROOT

REAL = ROOT / "tests/data/format-1/transformers_trainer.gmt.json"


def outcomes(lab, text):
    """Of the text as it is, and with a minus sign in an unknown field to force the slow path."""
    runs = []
    for field in ('"unknown":11,', '"unknown":-1,'):
        (lab.folder / "one.gmt.json").write_text(text.replace('"version"', field + '"version"', 1))
        run = lab.command("report", "--format", "json", "--buffers", "one.gmt.json", status=None)
        runs.append((run.status, run.stdout, run.stderr))
    assert runs[0] == runs[1]
    return runs[0]


def test_real_snapshot_reads_the_same_either_way(lab):
    status, report, _ = outcomes(lab, REAL.read_text())
    assert status == 0 and json.loads(report)["processes"][0]["buffers"]


def test_list_inside_a_text_is_left_alone(lab):
    command = 'python \\"[1,2,3,4,5,6,7,8,9,10]" [-1] \\'
    text = re.sub(
        '"command":"[^"]*"', lambda _: f'"command":{json.dumps(command)}', REAL.read_text()
    )
    assert json.loads(outcomes(lab, text)[1])["processes"][0]["command"] == command


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        ("-1", "is not a whole number"),
        ("null", "is not a whole number"),
        ("1.5", "is not a whole number"),
        ("1e3", "is not a whole number"),
        ("[1,2,3,4,5,6,7,8,9,10]", "is not a whole number"),
        ("01", "damaged snapshot: line"),
        ("", "damaged snapshot: line"),
        ("nul", "damaged snapshot: line"),
        ("9" * 19, "too big integer"),
        ("0,0", "window_ms"),
    ],
)
def test_bad_list_gets_the_same_error_either_way(lab, first, cause):
    text = REAL.read_text().replace('"window_ms":[0,', f'"window_ms":[{first},')
    status, _, error = outcomes(lab, text)
    assert status == BAD_INPUT and cause in error


def test_job_keeps_its_order_and_names_its_first_bad_file(lab):
    for rank in range(20):
        rewrite(REAL, lab.folder / "job" / f"{rank}.gmt.json", {"rank": rank, "pid": 100 + rank})
    report = json.loads(lab.command("report", "--format", "json", "job").stdout)
    assert [process["rank"] for process in report["processes"]] == list(range(20))
    for rank in (11, 12):
        path = lab.folder / "job" / f"{rank}.gmt.json"
        rewrite(path, path, stacks=[0])
    assert "11.gmt.json: damaged" in lab.command("report", "job", status=BAD_INPUT).stderr
