"""The manual's recipes are well formed, and their commands do what it says, on the simulator.

No CI service, SLURM or Docker takes part.
"""

import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from harness import COMMAND, FAILING, only
from samples import LEAKY, words

ROOT = Path(__file__).resolve().parents[2]


def blocks(section):
    page = (ROOT / "man/gpumemtrace-recipes.7").read_text()
    text = page.split(f"\n.Sh {section}\n")[1].split("\n.Sh ")[0]
    return [
        block.replace("\\e", "\\")
        for block in re.findall(r"^\.Bd .*\n((?s:.*?))^\.Ed", text, re.MULTILINE)
    ]


def tool(name):
    path = shutil.which(name) or max(ROOT.glob(f".deps/{name}*/bin/{name}"), default=None)
    return path or pytest.skip(f"there is no {name}")


def load(section):
    return pytest.importorskip("yaml").safe_load(only(blocks(section)))


@pytest.fixture
def shell(lab):
    """Runs commands where train.py leaks, and srun starts two ranks."""
    lab.script(LEAKY, "train.py")
    for name, text in {
        "python": f'exec {sys.executable} -S "$@"',
        "srun": 'for rank in 0 1; do SLURM_PROCID=$rank SLURM_NTASKS=2 "$@"; done',
    }.items():
        (lab.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (lab.folder / name).chmod(0o755)

    def run(text, status=0, **env):
        env |= {"PATH": f"{lab.folder}:{COMMAND.parent}:/usr/bin:/bin", "GPUMEMTRACE_DIR": None}
        return lab.run("bash", "-c", text, library=None, env=env, status=status)

    return run


def test_workflow_is_valid():
    subprocess.run(
        [tool("actionlint"), "-"], input=only(blocks("GITHUB ACTIONS")), text=True, check=True
    )


def test_github(lab, shell):
    *_, trace, upload = load("GITHUB ACTIONS")["jobs"]["gpu-memory"]["steps"]
    done = shell(trace["run"], FAILING, GITHUB_ACTIONS="true", GITHUB_WORKSPACE=lab.folder)
    assert "::error file=train.py,line=" in done.stderr
    assert "<html" in (lab.folder / upload["with"]["path"]).read_text()


def test_gitlab(lab, shell):
    job = load("GITLAB")["gpu-memory"]
    shell(job["script"][-1], FAILING)
    assert ET.parse(lab.folder / job["artifacts"]["reports"]["junit"]).findall(".//failure")
    assert (lab.folder / only(job["artifacts"]["paths"])).exists()


def test_slurm(shell):
    done = shell(blocks("SLURM")[0], SLURM_JOB_ID=77)
    assert "2 processes" in done.stdout
    assert "LEAK train.py" in words(done.stdout)
    assert "rank 1" in shell("gpumemtrace report gpu-77").stdout


@pytest.mark.parametrize("section", ["SLURM", "DOCKER"])
def test_shell_is_sound(section):
    # $job and $image are the reader's to set.
    check = [tool("shellcheck"), "--shell=bash", "--exclude=SC2154", "-"]
    for block in blocks(section):
        subprocess.run(check, input=block, text=True, check=True)


@pytest.mark.parametrize(
    ("section", "interpreter", "name", "allocate"),
    [
        (
            "JULIA",
            "julia",
            "train.jl",
            'ccall((:cudaMalloc, "libcudart.so.13"), Cint, (Ref{UInt}, Csize_t), 0, 8 << 20)',
        ),
        (
            "R",
            "Rscript",
            "train.R",
            'dyn.load("./allocate.so"); invisible(.C("allocate"))',
        ),
    ],
)
def test_report_from_inside_a_session(lab, shell, section, interpreter, name, allocate):
    start, ask = blocks(section)
    (lab.folder / interpreter).symlink_to(tool(interpreter))
    (lab.folder / name).write_text(f"{allocate}\n{ask}")
    (lab.folder / "allocate.c").write_text(
        "int cudaMalloc(void **, unsigned long);"
        "void allocate(void) { void *p; cudaMalloc(&p, 8 << 20); }"
    )
    shell('cc -shared -fPIC -o allocate.so allocate.c "$LD_LIBRARY_PATH/libcudart.so.13"')
    report = words(shell(start.splitlines()[0], HOME=lab.folder).stdout)
    assert "on request" in report
    assert "8.0 MiB is your data" in report
