import pytest
from harness import MIB, find_marks, only
from runtimes import BUILT, HERE, said

MARKS = find_marks(HERE / "programs" / "future_runtime.c")


@pytest.mark.parametrize(
    ("language", "version", "name"),
    [
        ("julia", None, "Julia 1.99"),
        ("r", "5.0.1", "R 5.0.1"),
        ("r", "4.7.0", "R 4.7.0"),
        ("r", None, "this version of R"),
    ],
)
def test_is_not_read_and_the_report_says_so(lab, language, version, name):
    if version:
        (lab.folder / "library" / "base").mkdir(parents=True)
        (lab.folder / "library/base/DESCRIPTION").write_text(f"Package: base\nVersion: {version}\n")
    run = lab.run(BUILT / f"future_{language}", marks=MARKS, env={"GPUMEMTRACE_CHECK": 1})
    assert f"{name} is not supported, so stacks are native only" in said(run)
    assert run.process["language"] == language
    assert run.process.bytes(at="kept") == 200 * MIB
    assert only(run.process["inconclusive"])["bytes"] == 200 * MIB
    assert run.process.findings() == []
