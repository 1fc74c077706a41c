"""Tab, pressed in each real shell."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BAD_INPUT
from samples import running
from terminal import BASH

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
SHELLS = {
    "bash": (BASH, 'eval "$(gpumemtrace completion bash)"'),
    "bash-completion": (BASH, f'. {BASH_COMPLETION}; eval "$(gpumemtrace completion bash)"'),
    "zsh": ("zsh -f", 'autoload compinit; compinit -u -D; eval "$(gpumemtrace completion zsh)"'),
    "zsh-autoload": (
        "zsh -f",
        "gpumemtrace completion zsh >_gpumemtrace; fpath+=$PWD; autoload compinit; compinit -u -D",
    ),
    "fish": (
        """fish --no-config --private -C 'function fish_prompt; echo "\\$ "; end'""",
        "set fish_autosuggestion_enabled 0; gpumemtrace completion fish | source",
    ),
}

# What is typed before Tab, and what that word becomes.
CASES = [
    ("doc", "doctor"),
    ("--lib", "--library"),
    ("run --max-p", "--max-peak"),
    ("top --int", "--interval"),
    ("report --format ju", "junit"),
    ("report --format=ju", "--format=junit"),
    ("diff --format j", "json"),
    ("run --source fr", "free-memory"),
    ("run --quiet --signal=WI", "--signal=WINCH"),
    ("check --fail-on dou", "doubt"),
    ("run --fail-on doubt,out", "doubt,out-of-memory"),
    ("check --suppressions kno", "known-leaks"),
    ("check --suppressions=kno", "--suppressions=known-leaks"),
    ("report --all kno", "known-leaks"),
    ("report two", r"two\ words"),
    ("run -- sha256s", "sha256sum"),
    ("run --dir=out --max-peak 2G sha256s", "sha256sum"),
    ("run -- cat kno", "known-leaks"),
    ("completion zs", "zsh"),
]


@pytest.fixture(params=SHELLS)
def shell(request, terminal):
    start, setup = SHELLS[request.param]
    needed = (
        BASH_COMPLETION if request.param == "bash-completion" else shutil.which(start.split()[0])
    )
    if not needed or not Path(needed).exists():
        pytest.skip(f"there is no {request.param}: run tests/terminal/install")
    terminal.start(start).enter(f"{setup}; expr 6 + 36")
    terminal.see("\n42")
    return terminal


def test_words(lab, shell):
    (lab.folder / "known-leaks").touch()
    (lab.folder / "two words").touch()
    for typed, word in CASES:
        shell.press("C-e", "C-u", "C-l")
        shell.type(f"gpumemtrace {typed}\t")
        line = " ".join(["$ gpumemtrace", *typed.split()[:-1], word])
        shell.wait(lambda screen, line=line: line in map(str.rstrip, screen.splitlines()))


def test_pids_of_traced_processes(lab, shell):
    script = lab.script("x = simtorch.empty(MIB); print(flush=True); sys.stdin.read()")
    with running(lab, sys.executable, "-S", script) as process:
        shell.type(f"gpumemtrace dump {str(process.pid)[:-1]}\t\t")
        shell.see(str(process.pid))


def test_every_flag_in_the_help_is_offered(lab):
    def offered(*words):
        lines = lab.command("--complete", *words).stdout.splitlines()
        return {line.split("\t")[0] for line in lines[1:]}

    commands = offered("")
    assert commands == set(re.findall(r"^  (\w+) ", lab.command("--help").stdout, re.MULTILINE))
    for command in commands:
        flags = re.findall(r"^  (--\S+)", lab.command(command, "--help").stdout, re.MULTILINE)
        assert offered(command, "-") == {"--help", *flags}


def test_unknown_shell(lab):
    assert "bash, zsh and fish" in lab.command("completion", "csh", status=BAD_INPUT).stderr
