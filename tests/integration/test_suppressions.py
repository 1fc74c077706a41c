"""--suppressions: what a pattern matches, what is listed, and files as editors save them."""

import pytest
from harness import BAD_INPUT, FAILING, FINE, MIB, Lab, only
from samples import LEAKED_MIB, LEAKY, report, words

KNOWN = "# Known leaks\nleak:train\nleak:données\n"


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("leak")).python(LEAKY)


def check(lab, run, content, status):
    (lab.folder / "known.supp").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return lab.command("check", "--suppressions", "known.supp", run.folder, status=status)


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        ("^train$", FINE),
        ("rai", FINE),
        ("scr*.py", FINE),
        ("libc10_cuda.so", FINE),
        ("script.py:{line}", FINE),
        ("script.py:{line}0", FAILING),
        ("^rain", FAILING),
        ("^trai$", FAILING),
        ("^Train", FAILING),
        ("^tr.in", FAILING),
    ],
)
def test_pattern(lab, leak, pattern, status):
    pattern = pattern.format(line=leak.marks["leak"][1])
    listed = "used" if status == FINE else "unused"
    text = words(check(lab, leak, f"leak:{pattern}\n", status).stdout)
    assert f" {listed} suppression leak:{pattern} " in text


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        ("script.py:{line} in train", FINE),
        ("script.py:{line} in trai", FAILING),
        ("script.py:{line}0 in train", FAILING),
        ("train  {folder}/script.py:{line}", FINE),
        ("other  {folder}/script.py:{line}", FAILING),
    ],
)
def test_location_as_the_report_writes_it(lab, leak, pattern, status):
    pattern = pattern.format(line=leak.marks["leak"][1], folder=leak.lab.folder)
    assert (pattern in lab.command("report", "--all", leak.folder).stdout) >= (status == FINE)
    check(lab, leak, f"leak:{pattern}\n", status)


def test_every_line_of_a_native_stack_can_be_pasted(lab):
    run = lab.native("runtime_user-shared", "forget-one")
    text = lab.command("check", "--all", run.folder, status=FAILING, env={"COLUMNS": 500}).stdout
    stack = text.split("stack", 1)[1].split("\n\n")[0].splitlines()
    assert any("+0x" in line for line in stack)
    for place in [text.split("LEAK", 1)[1].split(" allocated")[0], *stack]:
        check(lab, run, f"leak:{place}\n", FINE)


def test_holder(lab):
    run = lab.python("""
        history, mistakes = [], []
        for step in range(50):
            history.append(simtorch.zeros(MIB))
            mistakes.append(simtorch.zeros(MIB))  # @mistake
    """)
    text = lab.command("check", run.folder, status=FAILING).stdout
    pasted = only([line for line in text.splitlines() if "__main__.history" in line])
    for pattern in ("^__main__.history", pasted):
        verdict = check(lab, run, f"leak:{pattern}", FAILING).stdout.splitlines()[-1]
        assert "1 finding" in verdict
        assert run.where("mistake") in verdict
    check(lab, run, "leak:__main__.*[*]", FINE)


def test_used_and_unused_are_listed(lab, leak):
    text = words(check(lab, leak, KNOWN, FINE).stdout)
    assert f"used suppression leak:train (1 finding, {LEAKED_MIB} MiB)" in text
    assert "unused suppression leak:données (line 3)" in text
    assert report(lab, "--suppressions", "known.supp", leak.folder)["job"]["suppressions"] == [
        {"pattern": "train", "line": 2, "count": 1, "bytes": LEAKED_MIB * MIB},
        {"pattern": "données", "line": 3, "count": 0, "bytes": 0},
    ]


def test_other_leak_still_fails(lab):
    run = lab.python("""
        def old(): return simtorch.zeros(MIB)
        def new(): return simtorch.zeros(MIB)  # @new
        kept = [(old(), new()) for step in range(50)]
    """)
    verdict = check(lab, run, "leak:^old$", FAILING).stdout.splitlines()[-1]
    assert "1 finding" in verdict
    assert run.where("new") in verdict


@pytest.mark.parametrize(
    ("scenario", "function"), [("forget-one", "forget_one"), ("free-twice", "free_twice")]
)
def test_native_findings(lab, scenario, function):
    run = lab.native("runtime_user-shared", scenario)
    assert f"allowed by leak:{function}" in words(check(lab, run, f"leak:{function}", FINE).stdout)


@pytest.mark.parametrize(
    "content",
    [
        KNOWN.encode("utf-8-sig"),
        KNOWN.encode("utf-16"),
        ("\ufeff" + KNOWN).encode("utf-16-be"),
        KNOWN.replace("\n", "\r\n"),
        KNOWN.replace("\n", "\r"),
        KNOWN.replace("\n", " \t\n\n  \n  "),
        KNOWN.replace("leak:", "Leak : "),
        KNOWN.replace("train", "train\N{NO-BREAK SPACE}"),
        KNOWN.replace("train", "train  # until the next release"),
        KNOWN.rstrip(),
    ],
    ids="bom utf-16 utf-16-be crlf cr blanks spaced no-break comment no-newline".split(),
)
def test_file_as_an_editor_saves_it(lab, leak, content):
    check(lab, leak, content, FINE)
    listed = report(lab, "--suppressions", "known.supp", leak.folder)["job"]["suppressions"]
    assert [(each["pattern"], each["count"]) for each in listed] == [("train", 1), ("données", 0)]


@pytest.mark.parametrize("line", ["train", "race:train", "leak:", "leak train", "{"])
def test_bad_line_is_named(lab, leak, line):
    done = check(lab, leak, f"# a\r\n\r\n{line}\r\nleak:train\r\n", BAD_INPUT)
    assert "known.supp:3" in done.stderr
    assert f"'{line}'" in done.stderr
    assert done.stdout == ""


def test_empty_file_suppresses_nothing(lab, leak):
    assert leak.where("leak") in check(lab, leak, "", FAILING).stdout


def test_bad_file_is_found_before_the_program_starts(lab):
    (lab.folder / "bad").write_text("train\n")
    done = lab.command("run", "--suppressions", "bad", "--", "echo", "started", status=BAD_INPUT)
    assert done.stdout == ""
