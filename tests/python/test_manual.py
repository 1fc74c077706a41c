"""The man pages name all that the command, the library and the formats have."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def find(pattern, text):
    found = set(re.findall(pattern, text, re.MULTILINE))
    assert found, f"nothing matches {pattern}"
    return found


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def words(page, macro):
    """Those on the lines that have the macro, so that a word in the prose does not count."""
    return find(r"[\w-]+", "\n".join(find(rf"^\.(?:.* )?{macro} .*", read(f"man/{page}"))))


def help_of(command, *subcommand):
    return subprocess.check_output([command, *subcommand, "--help"], text=True)


@pytest.fixture
def subcommands(command):
    return find(r"^  (\w+) ", help_of(command))


def test_subcommands(subcommands):
    assert subcommands <= find(r"^\.It Cm (\S+)", read("man/gpumemtrace.1"))


def test_flags(command, subcommands):
    helps = "".join(help_of(command, subcommand) for subcommand in subcommands)
    assert find(r"^  --([\w-]+)", helps) == find(r"^\.It Fl -(\S+)", read("man/gpumemtrace.1"))


def test_variables():
    entries = "\n".join(find(r"^\.It Ev .*", read("man/libgpumemtrace.7")))
    assert find(r'"(GPUMEMTRACE_\w+)"', read("src/base/options.c")) == find(
        r"GPUMEMTRACE_\w+", entries
    )


def test_report_fields():
    source = read("src/render/json.c") + read("src/render/diff.c")
    fields = find(r'\w\(\s*&?json,\s*"(\w+)"', source)
    assert fields - words("gpumemtrace.1", "Va") == set()


def test_snapshot_fields():
    fields = find(r"\{ FIELD\(\w+, (\w+),", read("src/model/schema.c"))
    assert fields - words("gpumemtrace-snapshot.5", "Va") == set()
