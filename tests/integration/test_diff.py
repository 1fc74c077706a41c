"""diff: what changed between two moments or two runs."""

import json
import sys

import pytest
from harness import BAD_INPUT, COMMAND, MIB, only, places
from samples import SERVER, words

WEIGHTS = "weights = simtorch.empty(25 * MIB)  # @weights\n"


def changes(lab, before, after):
    """The change in MiB at each line of the script that makes tensors."""
    diff = json.loads(lab.command("diff", "--format", "json", before, after).stdout)
    total = diff["after"]["total_bytes"] - diff["before"]["total_bytes"]
    assert sum(change["change_bytes"] for change in diff["changes"]) == total
    return {
        only(places([change["user_frame"]])): change["change_bytes"] / MIB
        for change in diff["changes"]
        if change["kind"] == "tensor"
    }


def test_a_cache_that_grows_is_not_taken_for_the_workspace_on_its_line(lab):
    before, after = (lab.python(f"{SERVER}serve({requests})") for requests in (4, 24))
    text = words(lab.command("diff", before.folder, after.folder).stdout)
    where = after.where("serve")
    assert f"+20 MiB 4.0 MiB 24 MiB key-value cache in 24 tensors (was 4), {where}" in text
    assert "+20 MiB 36 MiB 56 MiB live +20 MiB 4.0 MiB 24 MiB key-value cache" in text
    assert "workspace" not in text

    diff = json.loads(lab.command("diff", "--format", "json", before.folder, after.folder).stdout)
    live = only([change for change in diff["changes"] if change["category"] == "live"])
    assert (live["role"], live["change_bytes"]) == ("kv-cache", 20 * MIB)
    roles = {role["role"]: role["bytes"] for role in diff["after"]["roles"] if role["bytes"]}
    assert roles == {"kv-cache": 24 * MIB, "workspace": 32 * MIB}


def test_a_role_that_only_one_side_knows_is_no_change_of_its_line(lab):
    run = lab.python(WEIGHTS)
    snapshot = only(run.snapshots("exit"))
    content = json.loads(snapshot.read_text())
    for site in content["sites"]:
        site["builds_module"] = True
    (lab.folder / "known.gmt.json").write_text(json.dumps(content))
    text = words(lab.command("diff", snapshot, "known.gmt.json").stdout)
    assert "+100 MiB 0 B 100 MiB weights" in text
    assert "No site changed." in text


def test_two_moments_of_one_process(lab):
    run = lab.python(f"""
        import subprocess
        steady = simtorch.empty(9 * MIB)
        gone = simtorch.empty(5 * MIB)  # @gone
        subprocess.run([{str(COMMAND)!r}, "dump", str(os.getpid())], check=True)
        del gone
        new = [simtorch.empty(MIB) for _ in range(5)]  # @new
    """)
    pair = only(run.snapshots("request")), only(run.snapshots("exit"))
    assert changes(lab, *pair) == {run.marks["gone"]: -20, run.marks["new"]: 20}
    text = words(lab.command("diff", *pair).stdout)
    assert f"+20 MiB 0 B 20 MiB 5 tensors (was 0), {run.where('new')}" in text
    assert f"-20 MiB 20 MiB 0 B 0 tensors (was 1), {run.where('gone')}" in text


def test_peaks_are_compared_where_the_ends_are_the_same(lab):
    source = WEIGHTS + "simtorch.empty({} * MIB)  # @spike\nsimtorch.empty_cache()"
    before, after = lab.python(source.format(10)), lab.python(source.format(30))
    text = words(lab.command("diff", before.folder, after.folder).stdout)
    assert "+80 MiB 140 MiB 220 MiB peak live" in text
    assert f"live memory: +80 MiB 40 MiB 120 MiB 1 tensor (was 1), {after.where('spike')}" in text
    diff = json.loads(lab.command("diff", "--format", "json", before.folder, after.folder).stdout)
    for side, run in (("before", before), ("after", after)):
        for name in ("peak_live_bytes", "peak_total_bytes"):
            assert diff[side][name] == run.process.device[name]
    assert only(diff["peak_changes"])["change_bytes"] == 80 * MIB
    assert diff["changes"] == []


def test_process_that_is_run_twice_in_turn_takes_no_more(lab):
    once = f"{sys.executable} -S {lab.script(WEIGHTS)}; "
    before, after = (lab.run("sh", "-c", once * times + "true").folder for times in (1, 2))
    assert changes(lab, before, after) == {}


def test_moved_lines_are_no_change(lab):
    source = WEIGHTS + "bias = simtorch.empty(MIB)\n"
    before, after = lab.python(source), lab.python("\n" + source)
    assert "No site changed" in lab.command("diff", before.folder, after.folder).stdout


@pytest.mark.parametrize("order", ["{old}{new}", "{new}{old}"])
def test_added_line_is_told_from_its_neighbour(lab, order):
    before = lab.python(WEIGHTS)
    after = lab.python(order.format(old=WEIGHTS, new="extra = simtorch.empty(MIB)  # @extra\n"))
    assert changes(lab, before.folder, after.folder) == {after.marks["extra"]: 4}
    assert changes(lab, after.folder, before.folder) == {after.marks["extra"]: -4}


def test_line_that_moved_and_grew(lab):
    source = WEIGHTS + "batch = simtorch.empty({} * MIB)  # @batch\n"
    before, after = lab.python(source.format(2)), lab.python("\n" + source.format(5))
    assert changes(lab, before.folder, after.folder) == {after.marks["batch"]: 12}


def test_long_list_is_cut_unless_all_is_asked_for(lab):
    before = lab.python(WEIGHTS)
    after = lab.python(
        WEIGHTS + "".join(f"x{n} = simtorch.empty({n} * MIB)\n" for n in range(1, 31))
    )
    assert "smaller change" in lab.command("diff", before.folder, after.folder).stdout
    text = lab.command("diff", "--all", before.folder, after.folder).stdout
    assert text.count("1 tensor (was 0)") == 30


def test_jobs_of_different_sizes_say_so(lab):
    one = lab.python(WEIGHTS)
    for rank in range(2):
        env = {"GPUMEMTRACE_DIR": "two", "GPUMEMTRACE_RUN": "job", "RANK": rank}
        two = lab.python(WEIGHTS, env=env)
    assert "1 2 processes" in words(lab.command("diff", one.folder, two.folder).stdout)
    assert changes(lab, one.folder, two.folder) == {two.marks["weights"]: 100}


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        (["out-1"], "too few"),
        (["out-1", "out-1", "out-1"], "too many"),
        (["out-1", "absent"], "absent"),
        (["empty", "out-1"], "empty"),
        (["--format", "junit", "out-1", "out-1"], "junit"),
    ],
)
def test_bad_usage(lab, arguments, culprit):
    lab.python(WEIGHTS)
    (lab.folder / "empty").mkdir()
    assert culprit in lab.command("diff", *arguments, status=BAD_INPUT).stderr
