import shutil

import pytest
from harness import Lab
from terminal import Terminal


@pytest.fixture
def lab(tmp_path, monkeypatch):
    for variable in ("NO_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE", "COLUMNS"):
        monkeypatch.delenv(variable, raising=False)
    return Lab(tmp_path)


@pytest.fixture
def terminal(lab):
    if not shutil.which("tmux"):
        pytest.skip("there is no tmux: run tests/terminal/install")
    terminal = Terminal(lab)
    yield terminal
    terminal.close()
