"""The text report, --help and the progress line, as a terminal shows them."""

import json
import re
import shlex
import sys

import pytest
from harness import BAD_INPUT, COMMAND, LIBRARY, SIMULATOR, only
from samples import HEALTHY, LEAKY, rewrite, words

RED = "\033[31m"


def without_codes(text):
    return re.sub("\033\\[[0-9;]*m", "", text)


@pytest.mark.parametrize(
    ("line", "coloured"),
    [
        ("gpumemtrace report out-1", True),
        ("gpumemtrace check out-1", True),
        ("NO_COLOR= gpumemtrace report out-1", True),
        ("NO_COLOR=1 gpumemtrace report out-1", False),
        ("TERM=dumb gpumemtrace report out-1", False),
        ("gpumemtrace report out-1 | cat", False),
        ("FORCE_COLOR=1 gpumemtrace report out-1 | cat", True),
        ("FORCE_COLOR=0 gpumemtrace report out-1 | cat", False),
        ("FORCE_COLOR=1 NO_COLOR=1 gpumemtrace report out-1", False),
        ("FORCE_COLOR=1 gpumemtrace report --output file out-1; cat file", False),
        ("{traced}", True),
        ("NO_COLOR=1 {traced}", False),
        ("GPUMEMTRACE_COMMAND=/nowhere {traced}", True),
        ("GPUMEMTRACE_COMMAND=/nowhere {traced} 2>&1 | cat", False),
    ],
)
def test_colour(lab, terminal, line, coloured):
    lab.python(LEAKY)
    traced = f"LD_PRELOAD={LIBRARY}:$LD_PRELOAD {sys.executable} -S script.py"
    terminal.start(rows=50).enter(line.format(traced=traced))
    terminal.see("LEAK  script.py")
    assert (RED in terminal.screen(colours=True)) == coloured


def test_colour_changes_nothing_else(lab):
    folder = lab.python(LEAKY).folder
    for command in ("report", "check"):
        plain, forced = (
            lab.command(command, "--all", folder, env=env, status=None).stdout
            for env in ({}, {"FORCE_COLOR": 1})
        )
        assert without_codes(forced) == plain != forced
    assert json.loads(
        lab.command("report", "--format", "json", folder, env={"FORCE_COLOR": 1}).stdout
    )


@pytest.mark.parametrize("columns", [60, 80])
def test_report_fits_the_terminal(lab, terminal, columns):
    folder = lab.python(HEALTHY).folder
    terminal.start(columns=columns, rows=50).enter("gpumemtrace report out-1")
    screen = terminal.see("more  gpumemtrace")
    # With -J, lines that the terminal itself had to wrap are joined.
    joined = terminal.tmux("capture-pane", "-pJ").split("No leak")[1].split("more")[0]
    assert max(len(line.rstrip()) for line in joined.splitlines()) <= columns
    assert words(screen.split("No leak")[1].split("more")[0]) in words(
        lab.command("report", folder).stdout
    )


def test_text_of_the_program_stays_text(lab, terminal):
    name = "a\x1b]0;title\x07\x9b2J\u202e\u200f.py"
    lab.python(LEAKY.replace("# @leak", "# \x1b[2J"), name=name)
    terminal.start(rows=50, columns=200).enter("gpumemtrace report out-1")
    screen = terminal.see("more  gpumemtrace")
    assert terminal.ask("#{pane_title}") != "title"
    assert r"LEAK  a\x1b]0;title\x07\xc2\x9b2J\xe2\x80\xae\xe2\x80\x8f.py:" in screen


def test_pool_that_never_shrinks_leads_the_verdict(lab):
    snapshot = only(lab.python("x = simtorch.empty(MIB)").snapshots())
    content = json.loads(snapshot.read_text())
    pool = only([pool for pool in content["pools"] if pool["name"] == "torch"])
    pool |= {"name": "jax", "kind": "arena", "reserved_bytes": pool["reserved_bytes"] + (60 << 30)}
    content["devices"][0]["total_bytes"] += 60 << 30
    rewrite(snapshot, snapshot, **content)
    text = words(lab.command("report", snapshot).stdout)
    assert "4.0 MiB is your data. 60.0 GiB is empty: jax reserved it" in text
    assert "XLA_PYTHON_CLIENT_PREALLOCATE=false" in text


def test_estimate_is_not_called_the_figure_of_nvidia_smi(lab):
    text = words(lab.python(HEALTHY, env={"GPUMEMTRACE_SOURCE": "calls"}).stderr)
    assert "No leak. Of an estimated" in text
    assert "nvidia-smi" not in text


def test_places_and_amounts_are_not_broken(lab):
    folder = lab.python(LEAKY).folder
    for columns in range(50, 100, 3):
        text = lab.command("report", folder, env={"COLUMNS": columns}).stdout
        assert not re.search(r"\d\n +(in|[KMG]iB|tensors)\b|\d in\n", text), text


def test_command_at_the_end_can_be_pasted(lab):
    run = lab.python(HEALTHY, env={"GPUMEMTRACE_DIR": lab.folder / "it's $here"})
    command = only(re.findall(r"^more +gpumemtrace (.*)", run.stderr, re.MULTILINE))
    assert "<html" in lab.command(*shlex.split(command)).stdout


def test_long_command_keeps_its_script(lab):
    folder = lab.folder / ("deep" * 20)
    folder.mkdir()
    script = lab.script(HEALTHY, f"{folder.name}/train.py")
    assert (
        " train.py --epochs 3 (pid" in lab.run(sys.executable, "-S", script, "--epochs", "3").stderr
    )


SLOW_SYMBOLS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
int dwfl_module_getsymtab(void *module)
{
	while (access("go", F_OK) != 0)
		usleep(10000);
	return ((int (*)(void *))dlsym(RTLD_NEXT, "dwfl_module_getsymtab"))(module);
}
"""


def test_progress_line(lab, terminal):
    """libdw is made to wait until the test lets it go on."""
    (lab.folder / "slow.c").write_text(SLOW_SYMBOLS)
    lab.run("cc", "-shared", "-fPIC", "-o", "slow.so", "slow.c", library=None)
    folder = lab.run(SIMULATOR / "demo", env={"GPUMEMTRACE_QUIET": 1}).folder
    report = f"LD_PRELOAD=./slow.so gpumemtrace report {folder.name}"
    terminal.start(rows=50).enter(f"{report} >first 2>errors & {report}; wait; echo done $?")
    terminal.see("gpumemtrace: reading the symbols of ")
    (lab.folder / "go").touch()
    screen = terminal.see("done 0")
    assert "\ngpumemtrace: demo (pid" in screen
    assert "reading the symbols" not in screen
    assert (lab.folder / "errors").read_text() == ""


def subcommands(lab):
    return re.findall(r"^  (\w+) ", lab.command("--help").stdout, re.MULTILINE)


def test_help_fits_and_its_examples_parse(lab):
    narrow = {"COLUMNS": 80}
    for command in ["help", *subcommands(lab)]:
        text = lab.command(command, "--help", env=narrow).stdout
        assert max(map(len, text.splitlines())) <= 80
        assert lab.command("help", command, env=narrow).stdout == text
        examples = re.findall(r"^ +gpumemtrace (.*)", text, re.MULTILINE)
        assert examples
        for example in examples:
            # --help is reached only if every flag before it is understood.
            flags = re.split(" -- | >>", example)[0].split()
            operands_come_last = flags[0] == "doctor"
            assert (
                "usage:"
                in lab.command(*flags[: 1 if operands_come_last else None], "--help").stdout
            )


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["reprot"], "did you mean report?"),
        (["sh", "train.sh"], "gpumemtrace run -- sh"),
        (["check", "--supressions=x"], "did you mean --suppressions?"),
        (["run", "--max-p", "1G", "true"], "did you mean --max-peak?"),
        (["report", "--zzz"], "see gpumemtrace report --help"),
    ],
)
def test_slips(lab, arguments, hint):
    assert hint in lab.command(*arguments, status=BAD_INPUT).stderr


def test_library(lab):
    assert lab.command("--library").stdout == f"{LIBRARY}\n"
    lab.run("sh", "-c", f"{COMMAND} --library >/dev/full", library=None, status=BAD_INPUT)
