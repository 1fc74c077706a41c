"""Prometheus's text format, from the command and from inside a traced process."""

import sys

import pytest
from harness import MIB, only
from samples import SERVER, rewrite, run_script
from scenes import LEAKY, ROOT, SPELT, TRAINING, consume, export, roles_of, tool

parser = pytest.importorskip("prometheus_client.parser", reason="run tests/formats/install")

# Reads the folder until `done` accepts its files.
AWAIT = """
import pathlib
def await_files(done):
    while True:
        paths = sorted(pathlib.Path("metrics").glob("*.prom"))
        texts = [path.read_text() for path in paths]
        if done(texts):
            return paths, texts
        time.sleep(0.02)
"""


def read(text):
    """The samples by name, once promtool has passed them and no series is seen twice."""
    consume(tool("promtool", ROOT / ".deps/promtool/usr/bin"), "check", "metrics", content=text)
    families = list(parser.text_string_to_metric_families(text.decode()))
    series = [(one.name, *one.labels.items()) for family in families for one in family.samples]
    assert len(series) == len(set(series))
    return {family.name.removeprefix("gpumemtrace_"): family.samples for family in families}


def by(label, samples):
    return {sample.labels[label]: sample.value for sample in samples}


def test_figures_match_the_report(leaky):
    metrics = read(export("prometheus", leaky.folder))
    gpu = leaky.process.device
    categories = ("live", "pool_reserve", "context", "unexplained")
    assert by("category", metrics["memory_bytes"]) == {
        one: gpu[f"{one}_bytes"] for one in categories
    }
    assert only(metrics["peak_bytes"]).value == gpu["peak_total_bytes"]
    assert only(metrics["fragmented_bytes"]).value == sum(
        one["pinned_bytes"] for one in gpu["pools"]
    )
    leak = f"{leaky.where('leak')} in train"
    assert by("line", metrics["line_bytes"]) == {leak: 100 * MIB, leaky.where("weights"): 20 * MIB}
    assert by("line", metrics["growth_bytes"]) == {leak: 100 * MIB}
    assert {kind: n for kind, n in by("kind", metrics["findings"]).items() if n} == {"growing": 1}


def test_only_the_ten_largest_lines_get_a_series(trace):
    run = trace("\n".join(f"t{i} = simtorch.empty({i} * 128)" for i in range(1, 41)))
    lines = read(export("prometheus", run.folder))["line_bytes"]
    assert [sample.value for sample in lines] == [i * 512 for i in range(40, 30, -1)]


def test_roles_of_a_real_run():
    metrics = read(export("prometheus", TRAINING))
    for name, field in (("role_bytes", "bytes"), ("peak_role_bytes", "peak_bytes")):
        roles = by("role", metrics[name])
        assert len(roles) == 8
        assert {role: size for role, size in roles.items() if size} == roles_of(TRAINING, field)
    live = by("category", metrics["memory_bytes"])["live"]
    assert sum(by("role", metrics["role_bytes"]).values()) == live
    assert sum(by("line", metrics["line_bytes"]).values()) == live


def test_a_line_with_two_roles_is_one_series_and_ranks_by_their_sum(trace):
    others = "\n".join(f"t{i} = simtorch.empty(10 * MIB)" for i in range(10))
    run = trace(f"{SERVER}serve(20)\n{others}")
    lines = by("line", read(export("prometheus", run.folder))["line_bytes"])
    assert lines[f"{run.where('serve')} in serve"] == 52 * MIB


def test_the_process_keeps_roles_in_its_file(lab):
    source = """
serve(4)
fact("text", await_files(lambda texts: 'category="live"} 37748736' in "".join(texts))[1][0])
"""
    run = run_script(lab, SERVER + AWAIT + source, "--prometheus", "metrics", "--checkpoint", "1")
    roles = by("role", read(run.facts["text"].encode())["role_bytes"])
    assert roles["kv-cache"] == 4 * MIB
    assert sum(roles.values()) == 36 * MIB


def test_ranks_and_repeated_pids_stay_apart(job, leaky, healthy, tmp_path):
    assert len(read(export("prometheus", job))["peak_bytes"]) == 3
    for time, run in enumerate([leaky, healthy], 1):
        rewrite(*run.snapshots("exit"), tmp_path / f"{time}.gmt.json", {"pid": 7}, time=time)
    metrics = read(export("prometheus", "--all-runs", tmp_path))
    assert only(metrics["snapshot_timestamp_seconds"]).value == 2


def test_labels_keep_text(awkward):
    sample = only(read(export("prometheus", awkward))["growth_bytes"])
    assert sample.labels["host"] == SPELT
    assert sample.labels["line"].endswith(SPELT)


def test_file_is_replaced_at_checkpoints_and_removed_at_exit(lab):
    source = """
paths, texts = await_files(lambda texts: 'category="live"} 125829120' in "".join(texts))
fact("first", texts[0])
fact("mode", paths[0].stat().st_mode & 0o777)
with open(paths[0]) as reader:
    history.clear()
    _, texts = await_files(lambda texts: 'category="live"} 20971520' in texts[0])
    fact("second", texts[0])
    fact("reread", reader.read())
"""
    flags = ["--prometheus", "metrics", "--checkpoint", "1"]
    run = run_script(lab, "os.umask(0o022)" + LEAKY + AWAIT + source, *flags)
    first = read(run.facts["first"].encode())
    assert by("line", first["growth_bytes"]) == {f"{run.where('leak')} in train": 100 * MIB}
    assert by("category", read(run.facts["second"].encode())["memory_bytes"])["live"] == 20 * MIB
    assert run.facts["reread"] == run.facts["first"]
    assert run.facts["mode"] == 0o644
    assert list((lab.folder / "metrics").iterdir()) == []


def test_ranks_keep_a_file_each_and_follow_suppressions(lab):
    rank = lab.script(LEAKY + "sys.stdin.read()", "rank.py")
    (lab.folder / "accepted").write_text("leak:train\n")
    source = f"""
import subprocess
ranks = [
    subprocess.Popen({[sys.executable, "-S", str(rank)]}, stdin=subprocess.PIPE,
                     stdout=subprocess.DEVNULL, env=os.environ | {{"RANK": rank}})
    for rank in "01"
]
fact("texts", await_files(lambda texts: sum("125829120" in text for text in texts) == 2)[1])
for rank in ranks:
    rank.communicate()
"""
    env = {"PROMETHEUS": "metrics", "CHECKPOINT": 1, "SUPPRESSIONS": "accepted"}
    run = lab.python(AWAIT + source, env={f"GPUMEMTRACE_{name}": env[name] for name in env})
    files = [read(text.encode()) for text in run.facts["texts"]]
    assert {only(metrics["peak_bytes"]).labels["rank"] for metrics in files} == {"0", "1"}
    assert [by("kind", metrics["findings"])["growing"] for metrics in files] == [0, 0]


def test_folder_that_cannot_be_made_costs_one_warning(lab):
    (lab.folder / "taken").touch()
    run = lab.python(LEAKY, env={"GPUMEMTRACE_PROMETHEUS": "taken/metrics"})
    assert run.stderr.count("cannot write Prometheus metrics") == 1
    assert run.process.findings(kind="growing")
