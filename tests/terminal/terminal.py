"""A real terminal: a tmux server of the test's own, with one window."""

import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from harness import COMMAND, TIMEOUT_S

BASH = "bash --norc --noprofile"


def until(ask, describe=lambda: ""):
    """Waits for `ask` to return something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (answer := ask()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.03)
    return answer


class Terminal:
    def __init__(self, lab):
        self.lab = lab
        # A socket's path must be short.
        self._folder = tempfile.TemporaryDirectory()
        self._env = lab.environment(None, kernel=True, old_driver=False)
        self._env |= {"LC_ALL": "C.UTF-8", "HOME": str(lab.folder), "PS1": "$ ", "SHELL": "/bin/sh"}
        self._env["PATH"] = f"{COMMAND.parent}:{self._env['PATH']}"
        self._env.pop("TMUX", None)

    def tmux(self, *arguments, check=True):
        socket = Path(self._folder.name) / "socket"
        return subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", socket, *map(str, arguments)],
            env=self._env,
            cwd=self.lab.folder,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            timeout=TIMEOUT_S,
            check=check,
        ).stdout

    def start(self, shell=BASH, columns=100, rows=30):
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, f"PS1='$ ' exec {shell}")
        self.see("$")
        return self

    def close(self):
        self.tmux("kill-server", check=False)
        self._folder.cleanup()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, line):
        self.type(line + "\r")

    def top(self, *arguments, before=""):
        self.enter(f"{before} gpumemtrace top --interval 0.1 {shlex.join(map(str, arguments))}")

    def screen(self, colours=False):
        return self.tmux("capture-pane", "-p", *["-e"] * colours)

    def wait(self, accepts):
        """The first screen that the function accepts."""
        return until(lambda: accepts(screen := self.screen()) and screen, self.screen)

    def see(self, *texts):
        return self.wait(lambda screen: all(text in screen for text in texts))

    def ask(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)
