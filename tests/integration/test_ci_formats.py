"""JUnit XML, and annotations for GitHub Actions."""

import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from harness import BAD_INPUT, FAILING, INCOMPLETE, only
from samples import HEALTHY, LEAKY, run_script

FILE = 'a<b>&"]]>,c:%0A\n::error::x\r\x1b[2J\x01\ufffe\udcff é.py'
FUNCTION = '</failure><x y="\n::stop-commands::z%'
ODD_NAMES = f"""
code = compile("lambda: simtorch.zeros(MIB)", {FILE!r}, "eval")
make = eval(code)
make.__code__ = make.__code__.replace(co_name={FUNCTION!r})
if sys.version_info >= (3, 11):
    make.__code__ = make.__code__.replace(co_qualname={FUNCTION!r})
kept = [make() for step in range(50)]
"""


def cases(path):
    """Each test case, once it is checked that the suite's totals agree with them."""
    suite = only(ElementTree.parse(path).getroot().findall("testsuite"))
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for total, tag in tags.items():
        assert int(suite.get(total)) == len(suite.findall(f".//{tag}")), total
    return suite.findall("testcase")


def actions(lab):
    return {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": lab.folder}


def annotations(text):
    """Level, properties and message of each, split up as the runner does it."""
    found = re.findall(r"^\s*::([\w-]+) ?(.*?)::(.*)$", text, re.MULTILINE)
    return [
        (level, dict(map(unquote, each.split("=", 1)) for each in keys.split(",")), unquote(rest))
        for level, keys, rest in found
    ]


def test_junit_of_a_leak(lab):
    run = run_script(lab, LEAKY, "--junit", "reports/gpu.xml", status=FAILING)
    complete, leak = cases(lab.folder / "reports" / "gpu.xml")
    assert list(complete) == []
    assert (leak.get("file"), int(leak.get("line"))) == run.marks["leak"]
    assert run.where("leak") in leak.find("failure").get("message")
    assert "fix: " in leak.find("failure").text
    printed = lab.command("report", "--format", "junit", run.folder).stdout
    assert printed == (lab.folder / "reports" / "gpu.xml").read_text()


def test_junit_from_a_bare_preload(lab):
    lab.python(HEALTHY, env={"GPUMEMTRACE_CHECK": 1, "GPUMEMTRACE_JUNIT": "gpu.xml"})
    assert list(only(cases(lab.folder / "gpu.xml"))) == []


def test_junit_of_an_empty_trace_has_an_error(lab):
    lab.command("run", "--junit", "gpu.xml", "--", "true", status=INCOMPLETE)
    assert "nothing was traced" in only(cases(lab.folder / "gpu.xml")).find("error").text


def test_junit_skips_what_is_suppressed(lab):
    (lab.folder / "known").write_text("leak:train")
    run_script(lab, LEAKY, "--junit", "gpu.xml", "--suppressions", "known")
    assert "leak:train" in cases(lab.folder / "gpu.xml")[1].find("skipped").text


def test_junit_names_are_distinct_and_outlive_edits(lab):
    source = """
kept = []
for step in range(50):
    kept.append(simtorch.zeros({} * MIB))  # @first
    kept.append(simtorch.zeros({} * MIB))
"""
    names = []
    for edited in (source.format(1, 2), "\n\n" + source.format(2, 1)):
        run_script(lab, edited, "--junit", "gpu.xml", status=FAILING)
        leaks = sorted(cases(lab.folder / "gpu.xml")[1:], key=lambda case: int(case.get("line")))
        names.append([case.get("name") for case in leaks])
    assert names[0] == names[1]
    assert len(set(names[0])) == 2


@pytest.mark.parametrize("flag", ["--junit", "--output"])
def test_unwritable_file_is_found_before_the_program_starts(lab, flag):
    (lab.folder / "file").touch()
    done = lab.command("run", flag, "file/gpu.xml", "--", "echo", "started", status=BAD_INPUT)
    assert "file/gpu.xml" in done.stderr
    assert done.stdout == ""


def test_odd_names_stay_text_in_junit(lab):
    run_script(lab, ODD_NAMES, "--junit", "gpu.xml", status=FAILING)
    leak = cases(lab.folder / "gpu.xml")[1]
    assert [element.tag for element in leak.iter()] == ["testcase", "failure"]
    assert leak.get("file").startswith('a<b>&"]]>,c:%0A\\x0a::error::x\\x0d\\x1b[2J\\x01')
    assert leak.get("file").endswith(" é.py")
    assert '</failure><x y="\\x0a' in leak.get("name")


@pytest.mark.parametrize("way", ["run", "check", "preload"])
def test_annotation_is_on_the_line(lab, way):
    if way == "run":
        run = run_script(lab, LEAKY, "--check", env=actions(lab), status=FAILING)
    else:
        env = actions(lab) | {"GPUMEMTRACE_CHECK": int(way == "preload")}
        run = lab.python(LEAKY, env=env, status=None)
    text = run.stderr
    if way == "check":
        text += lab.command("check", run.folder, env=actions(lab), status=FAILING).stdout
    level, properties, message = only(annotations(text))
    assert level == "error"
    assert (properties["file"], int(properties["line"])) == run.marks["leak"]
    assert "\nfix: " in message


def test_annotation_of_a_relative_file_is_relative_to_the_workspace(lab):
    env = actions(lab) | {"GITHUB_WORKSPACE": f"{lab.folder.parent}/"}
    source = f"exec(compile({LEAKY!r}, './model.py', 'exec'))"
    run = run_script(lab, source, "--check", env=env, status=FAILING)
    assert only(annotations(run.stderr))[1]["file"] == f"{lab.folder.name}/model.py"


def test_no_annotations_outside_actions_or_for_a_pass(lab):
    outside = run_script(lab, LEAKY, "--check", env={"GITHUB_ACTIONS": ""}, status=FAILING)
    passing = run_script(lab, LEAKY, "--max-growth", "1G", env=actions(lab))
    assert annotations(outside.stderr + passing.stderr) == []


def test_empty_trace_is_annotated(lab):
    done = lab.command("run", "--check", "--", "true", env=actions(lab), status=INCOMPLETE)
    assert "nothing was traced" in only(annotations(done.stderr))[2]


def test_odd_names_stay_text_in_annotations(lab):
    run = run_script(lab, ODD_NAMES, "--check", env=actions(lab), status=FAILING)
    _, properties, message = only(annotations(run.stderr))
    assert properties.keys() == {"file", "line", "title"}
    assert properties["file"].startswith('a<b>&"]]>,c:%0A\n::error::x\r\\x1b[2J')
    assert FUNCTION in message
    assert all(line.isprintable() for line in run.stderr.split("\n"))
