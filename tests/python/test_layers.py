"""scripts/check-layers, on small trees."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check-layers"


def run(*folders):
    argv = [sys.executable, SCRIPT, *folders]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def check(tmp_path):
    def check(files, build=False):
        commands = []
        for name, text in files.items():
            path = tmp_path / "src" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if build and path.suffix == ".c":
                output = f"{len(commands)}.o"
                subprocess.run(["cc", "-Isrc", "-c", path, "-o", output], cwd=tmp_path, check=True)
                commands.append(
                    {"directory": str(tmp_path), "file": f"src/{name}", "output": output}
                )
        (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
        return run(tmp_path / "src", tmp_path)

    return check


def test_layers_pass(check):
    files = {
        "top/a.c": '#include "mid/b.h"\n#include "low/c.h"\n#include <stdio.h>',
        "mid/b.h": '#include "low/c.h"\n#include "generated.h"',
        "low/c.h": '/* #include "mid/b.h" */',
    }
    assert check(files) == (0, "no circles\n")


def test_a_circle_is_named_with_its_lines(check):
    files = {
        "a/x.c": '#include "b/y.h"\n#include "c/z.h"',
        "a/w.h": '#include "b/y.h"',
        "a/v.h": "",
        "b/y.h": '\n#include "a/v.h"',
        "c/z.h": "",
    }
    status, text = check(files)
    assert status == 1
    assert text.splitlines() == [
        "a circle of 2 folders: src/a, src/b",
        "    src/b -> src/a",
        '        src/b/y.h:2: #include "a/v.h"',
        "    src/a -> src/b",
        '        src/a/w.h:1: #include "b/y.h"',
        '        src/a/x.c:1: #include "b/y.h"',
    ]


@pytest.mark.parametrize("suffix", ["c", "h", "def", "S"])
def test_a_subfolder_is_a_folder_of_its_own(check, suffix):
    files = {"a/x.h": '#include "b/y.h"', "a/b/y.h": "", f"a/b/z.{suffix}": '# include "../x.h"'}
    status, text = check(files)
    assert status == 1 and "a circle of 2 folders: src/a, src/a/b\n" in text


@pytest.mark.parametrize(("count", "status"), [(4, 0), (5, 1)])
def test_four_c_modules_may_form_a_circle(check, count, status):
    files = {f"a/m{n}.c": f'#include "a/m{(n + 1) % count}.h"' for n in range(count)}
    outcome = check({**files, **{f"a/m{n}.h": "" for n in range(count)}})
    assert outcome[0] == status
    assert ("a circle of 5 C modules" in outcome[1]) == bool(status)


def test_small_circles_that_touch_are_one(check):
    files = {f"a/m{n}.h": '#include "hub.h"' for n in range(4)}
    status, text = check({**files, "a/hub.h": "".join(f'#include "{n}"\n' for n in files)})
    assert status == 1 and "a circle of 5 C modules" in text


@pytest.mark.parametrize(("name", "status"), [("gmt_upward", 1), ("ioctl", 0)])
def test_a_call_upwards_counts_unless_it_is_interposed(check, name, status):
    files = {
        "low/lock.h": f"void {name}(void);",
        "low/lock.c": f'#include "low/lock.h"\nvoid gmt_lock(void) {{ {name}(); }}',
        "top/hook.c": f'#include "low/lock.h"\nvoid {name}(void) {{}}',
    }
    assert check(files)[0] == 0
    outcome = check(files, build=True)
    assert outcome[0] == status
    assert (f"src/low/lock.c: uses {name} of hook.c" in outcome[1]) == bool(status)


@pytest.mark.parametrize(
    "text",
    [
        "from .a import name",
        "from . import a",
        "from . import name",
        "import pack.a",
        "from pack import a",
        "from pack.a import name",
        "def f():\n    from .a import name",
        "if TYPE_CHECKING:\n    from .a import name",
        "from .sub import c",
    ],
)
def test_python_modules_may_form_none(check, text):
    files = {
        "python/pack/__init__.py": "from .a import name",
        "python/pack/a.py": "import os\nfrom .b import other",
        "python/pack/b.py": "import a",
        "python/pack/sub/__init__.py": "",
        "python/pack/sub/c.py": "from ..a import name",
    }
    assert check(files)[0] == 0
    status, output = check({"python/pack/b.py": text})
    assert status == 1 and "src/python/pack/a.py:2: from .b import other" in output


def test_nothing_to_check_is_no_pass(tmp_path):
    assert run(tmp_path / "missing")[0] == 1
    status, text = run(tmp_path, tmp_path)
    assert status == 1 and "Is the build complete?" in text
