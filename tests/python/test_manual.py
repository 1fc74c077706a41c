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


def flags_of(command, subcommand):
    return set(re.findall(r"^  --([\w-]+)", help_of(command, subcommand), re.MULTILINE))


def entries(page):
    return set(re.findall(r"^\.It Fl -(\S+)", read(f"man/{page}"), re.MULTILINE))


def test_each_subcommand_has_a_page(subcommands):
    assert subcommands == find(r"^\.It Xr gpumemtrace-(\w+) 1", read("man/gpumemtrace.1"))
    assert subcommands == {page.stem.split("-")[1] for page in ROOT.glob("man/gpumemtrace-*.1")}


def test_each_page_is_installed():
    pages = {page.name for page in ROOT.glob("man/*.[1-9]")}
    assert find(r"'(\S+\.\d)'", read("man/meson.build")) == pages


def test_references_between_pages():
    text = "".join(read(page) for page in ROOT.glob("man/*.[1-9]"))
    for name, section in find(r"Xr (\S*gpumemtrace\S*) (\d)", text):
        assert (ROOT / "man" / f"{name}.{section}").exists()


def test_flags(command, subcommands):
    """A page names each flag of its command, and describes it or leaves that to another page."""
    described = set().union(*(entries(f"gpumemtrace-{name}.1") for name in subcommands))
    for name in subcommands:
        page, flags = f"gpumemtrace-{name}.1", flags_of(command, name)
        if flags:
            assert {f"-{flag}" for flag in flags} - words(page, "Fl") == set(), page
        assert entries(page) <= flags <= described, page


def test_variables():
    listed = "\n".join(find(r"^\.It Ev .*", read("man/libgpumemtrace.7")))
    assert find(r'"(GPUMEMTRACE_\w+)"', read("src/base/options.c")) == find(
        r"GPUMEMTRACE_\w+", listed
    )


@pytest.mark.parametrize(("part", "page"), [(0, "report"), (1, "diff")])
def test_json_fields(part, page):
    source = read("src/render/export/json.c").split("static void write_changes")[part]
    fields = find(r'\w\(\s*&?json,\s*"(\w+)"', source)
    documented = words("gpumemtrace-report.1", "Va") | words(f"gpumemtrace-{page}.1", "Va")
    assert fields - documented == set()


def test_snapshot_fields():
    schema = read("src/model/schema.c")
    fields = find(r'\{ (?:FIELD\(\w+, |TAG\(|FIELD_AS\(")(\w+)', schema)
    fields |= {f"seen_{name}" for name in find(r"\{ SEEN\((\w+)", schema)}
    assert fields - words("gpumemtrace-snapshot.5", "Va") == set()
