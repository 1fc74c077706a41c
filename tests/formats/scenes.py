"""The traced runs that the formats are made from, and ways to read those formats."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, TIMEOUT_S

ROOT = Path(__file__).resolve().parents[2]

# From a real GPU.
TRAINING = ROOT / "tests/data/roles/llama_training.gmt.json.gz"
FAILURE = ROOT / "tests/data/roles/lora_failure.gmt.json.gz"

# It keeps 2 MiB on each of 50 passes. Its peak comes first, with 300 MiB that are then dropped.
LEAKY = """
def warm_up():
    simtorch.zeros(75 * MIB)  # @spike
    simtorch.empty_cache()
def train(kept):
    for step in range(50):
        simtorch.zeros(MIB).item()
        kept.append(simtorch.zeros(MIB // 2))  # @leak
weights = simtorch.zeros(5 * MIB)  # @weights
warm_up()
history = []
train(history)
"""
HEALTHY = LEAKY.replace("kept.append(simtorch.zeros(MIB // 2))", "pass").replace(
    "5 * MIB)  # @w", "8 * MIB)  # @w"
)

# Every other block is freed, and then a larger one does not fit on a GPU of 790 MiB.
FRAGMENTED = """
blocks = [simtorch.zeros(MIB) for _ in range(40)]  # @blocks
del blocks[::2]
try:
    simtorch.zeros(10 * MIB)  # @refused
except simtorch.OutOfMemoryError:
    pass
for step in range(100):
    blocks[step % 20].item()
"""

# What each format would take for its own syntax, and bytes that none of them can hold.
MARKUP = '</script><img src=x onerror="document.title=1">&amp;'
AWKWARD = MARKUP.encode() + b'a;b\\n"q"} 1\n\x1b[2J\xff\xe2\x80\xae\xc3\xa9 12'
SPELT = MARKUP + 'a;b\\n"q"} 1\\x0a\\x1b[2J\\xff\\xe2\\x80\\xae\u00e9 12'


def export(name, *paths, subcommand="report"):
    command = [COMMAND, subcommand, "--format", name, *paths]
    return subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT_S).stdout


def roles_of(path, field):
    """The bytes of each role that has any, as the JSON report gives them."""
    (process,) = json.loads(export("json", path))["processes"]
    return {one["role"]: one[field] for one in process["devices"][0]["roles"] if one[field]}


def tool(name, *folders):
    """The path of a program that tests/formats/install provides."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or pytest.skip(f"{name} is missing: run tests/formats/install")


def consume(*command, content):
    """What a consumer prints for the content, which it must take without a complaint."""
    done = subprocess.run(command, input=content, capture_output=True, timeout=TIMEOUT_S)
    assert (done.returncode, done.stderr.decode()) == (0, ""), done.stdout
    return done.stdout.decode()
