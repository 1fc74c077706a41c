"""Where each format may go."""

import gzip
import os
import pty
import subprocess

import pytest
from harness import BAD_INPUT, COMMAND, FINE, TIMEOUT_S
from samples import run_script
from scenes import LEAKY, export

FORMATS = ["text", "json", "html", "pprof", "folded", "perfetto", "torch", "prometheus", "junit"]


def on_terminal(lab, *arguments):
    """Returns the status, standard error, and what reached the terminal."""
    screen, terminal = pty.openpty()
    done = subprocess.run(
        [COMMAND, *arguments],
        stdout=terminal,
        stderr=subprocess.PIPE,
        cwd=lab.folder,
        timeout=TIMEOUT_S,
    )
    os.write(terminal, b".")
    shown = os.read(screen, 100).removesuffix(b".")
    os.close(screen)
    os.close(terminal)
    return done.returncode, done.stderr.decode(), shown


@pytest.mark.parametrize("name", ["pprof", "torch"])
@pytest.mark.parametrize("flags", [[], ["--output", "-"]])
def test_binary_is_refused_on_a_terminal(lab, leaky, name, flags):
    status, error, shown = on_terminal(lab, "report", "--format", name, *flags, leaky.folder)
    assert (status, shown) == (BAD_INPUT, b"")
    assert "--output FILE" in error


def test_page_goes_to_a_file_in_place_of_a_terminal(lab, leaky):
    status, error, shown = on_terminal(lab, "report", "--format", "html", leaky.folder)
    assert (status, shown) == (FINE, b"")
    assert "gpumemtrace-report.html" in error
    assert (lab.folder / "gpumemtrace-report.html").read_bytes() == export("html", leaky.folder)


def test_run_refuses_binary_on_standard_error_before_it_starts(lab):
    run = run_script(lab, "print('started')", "--format", "pprof", status=BAD_INPUT)
    assert run.stdout == ""
    run_script(lab, LEAKY, "--format", "pprof", "--output", "gpu.pb.gz")
    assert b"inuse_space" in gzip.decompress((lab.folder / "gpu.pb.gz").read_bytes())


def test_name_of_the_file_asks_for_a_page(lab, show):
    run = run_script(lab, LEAKY, "--output", "reports/run.html")
    page = show(content=(lab.folder / "reports/run.html").read_bytes())
    assert run.where("leak") in page.locator("#verdict h2").first.text_content()
    lab.command("report", "--format", "json", "--output", "kept.html", run.folder)
    assert (lab.folder / "kept.html").read_text().startswith("{")


@pytest.mark.parametrize("name", FORMATS)
def test_full_disk_is_an_error(lab, leaky, name):
    flags = ["--format", name, "--output", "/dev/full"]
    assert "No space left" in lab.command("report", *flags, leaky.folder, status=BAD_INPUT).stderr


def test_unknown_format_lists_those_that_there_are(lab, leaky):
    error = lab.command("report", "--format", "svg", leaky.folder, status=BAD_INPUT).stderr
    assert f"{', '.join(FORMATS[:-1])} and junit" in error
    sides = [leaky.folder] * 2
    error = lab.command("diff", "--format", "pprof", *sides, status=BAD_INPUT).stderr
    assert "text, json and html" in error
