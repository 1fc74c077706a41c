"""top, in a terminal and without one."""

import os
import re
import signal
import sys
import unicodedata
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BAD_INPUT, INCOMPLETE, find_marks, only
from samples import LEAKY, SERVER, running, words
from terminal import until

# The program runs each line that it is sent.
OBEYS = "\nprint(flush=True)\nfor line in sys.stdin: exec(line); print(flush=True)\n"
HOLDS = "x = simtorch.empty(16 * MIB)  # @held"
MODES = "#{alternate_on} #{cursor_flag} #{wrap_flag}"


@contextmanager
def program(lab, source, name="script.py", *arguments, env=()):
    path = lab.script(source + OBEYS, name)
    with running(lab, "env", *env, sys.executable, "-S", path.name, *arguments) as process:
        process.where = {mark: "{}:{}".format(*at) for mark, at in find_marks(path).items()}
        yield process


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline()


def once(lab, *arguments, **options):
    return lab.command("top", *map(str, arguments), **options).stdout


def row_of(screen, pid):
    rows = re.findall(rf"^[ >] *{pid} .*", screen, re.MULTILINE)
    return words(only(rows)) if rows else ""


def pid_of_top(terminal):
    shell = terminal.ask("#{pane_pid}")
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


def test_one_plain_frame_without_a_terminal(lab):
    with program(lab, HOLDS) as process:
        frame = once(lab, process.pid)
    assert row_of(frame, process.pid).startswith(
        f"> {process.pid} 0 582 MiB 64 MiB 0 B 518 MiB 582 MiB ok python"
    )
    assert f"64 MiB live {process.where['held']} 1 tensor" in words(frame)
    assert "simulated" in frame
    assert "\033" not in frame


def test_roles_of_one_line_are_apart_and_only_the_one_that_grows_has_a_rate(lab):
    with program(lab, SERVER + "for _ in range(24): serve(1); time.sleep(0.002)") as process:
        frame = words(once(lab, process.pid))
    where = process.where["serve"]
    assert "live: workspace 32 MiB, key-value cache 24 MiB" in frame
    growing, largest = frame.partition("Growing fastest")[2].split("Largest")
    assert f"24 MiB live {where} in serve key-value cache in 24 tensors" in growing
    assert "cuBLAS" not in growing
    assert f"32 MiB live {where} in serve cuBLAS workspace" in largest


def test_all_of_the_users_processes(lab):
    with program(lab, HOLDS) as first, program(lab, LEAKY, "leaky.py") as second:
        frame = once(lab, status=None)
        assert not row_of(once(lab, first.pid), second.pid)
    assert " ok " in row_of(frame, first.pid)
    assert " LEAK " in row_of(frame, second.pid)


def test_leak_shows_at_once_unless_suppressed(lab):
    (lab.folder / "known").write_text("leak:train\n")
    with program(lab, LEAKY) as process:
        frame = words(once(lab, process.pid))
        excused = once(lab, "--suppressions", "known", process.pid)
    assert f"LEAK {process.where['leak']} in train keeps 2.0 MiB more" in frame
    assert " accepted " in row_of(excused, process.pid)


def test_it_needs_no_file_and_no_gil(lab):
    hold_the_gil = "ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)"
    with program(lab, HOLDS, env=["GPUMEMTRACE_CHECKPOINT=0"]) as process:
        print(hold_the_gil, file=process.stdin, flush=True)
        assert "64 MiB" in once(lab, process.pid)
    assert [path.name[-13:] for path in lab.folder.glob("gpumemtrace-out/*")] == ["exit.gmt.json"]


def test_snapshot_larger_than_the_first_view(lab):
    source = """
kept = []
for i in range(6000):
    exec(compile("kept.append(simtorch.empty(128))", f"{i}-{'x' * 200}.py", "exec"))
"""
    with program(lab, source) as process:
        assert "live 2.9 MiB" in once(lab, process.pid)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["1073741824"], "no such process"),
        (["x"], "not a process id"),
        (["1", "2"], "too many"),
        *((["--interval", bad], "--interval") for bad in ["0", "", "nan", "1s", "1e9"]),
    ],
)
def test_bad_input(lab, arguments, cause):
    assert cause in lab.command("top", *arguments, status=BAD_INPUT).stderr


def test_process_that_is_not_traced(lab):
    with running(lab, "sh", "-c", "echo; read -r _ || true", traced=False) as process:
        assert "is not traced" in lab.command("top", str(process.pid), status=INCOMPLETE).stderr


def test_it_follows_the_program(lab, terminal):
    source = HOLDS + "\nkept = []\ndef grow(n): kept.append(simtorch.empty(n * MIB))  # @grows"
    with program(lab, source) as process:
        terminal.start().top(process.pid)
        terminal.see("# live 64 MiB", "Growing fastest: nothing in the last")
        tell(process, "grow(8)")
        screen = terminal.wait(lambda screen: "/s" in screen)
        growing, largest = map(words, screen.split("Growing fastest")[1].split("Largest"))
        assert re.fullmatch(
            rf"\+.*iB/s 32 MiB live {process.where['grows']} in grow 1 tensor", growing
        )
        assert re.findall(r"(\d+) MiB", largest) == ["414", "104", "64", "32"]
        tell(process, "del x")
        terminal.see("# live 32 MiB", "= reserve 64 MiB", ": context 518 MiB")
    terminal.see(f"pid {process.pid} has ended")
    assert terminal.ask(MODES) == "0 1 1"


def test_two_viewers_and_what_they_leave(lab, terminal):
    with program(lab, HOLDS) as process:
        terminal.start().top(process.pid)
        terminal.see("live 64 MiB")
        assert "live 64 MiB" in once(lab, process.pid)
        viewer = pid_of_top(terminal)

        def creators():
            return [row.split()[4] for row in Path("/proc/sysvipc/shm").read_text().splitlines()]

        assert str(viewer) in creators()
        os.kill(viewer, signal.SIGKILL)
        until(lambda: str(viewer) not in creators())
        assert "live 64 MiB" in once(lab, process.pid)
    assert process.returncode == 0


def test_dump_key(lab, terminal):
    with program(lab, LEAKY + "\nhoard = train.__defaults__[0]") as process:
        terminal.start(columns=80, rows=12).top(process.pid)
        terminal.see("LEAK")
        assert not list(lab.folder.glob("gpumemtrace-out/*request*"))
        terminal.press("d")
        terminal.see("held by", "__main__.hoard", "q back")
        terminal.press(*["NPage"] * 10)
        terminal.see("gpumemtrace: wrote /")
        only(list(lab.folder.glob("gpumemtrace-out/*request.gmt.json")))
        terminal.press("q")
        terminal.see("q quit", "PID")


def test_processes_come_and_go(lab, terminal):
    worker = lab.script(
        "x = simtorch.empty(int(sys.argv[1]) * MIB); print(os.getpid(), flush=True); signal.pause()"
    )
    loop = f"echo; while read n; do {sys.executable} -S {worker} $n & done"
    with running(lab, "sh", "-c", loop) as launcher:
        terminal.start().top(launcher.pid)
        terminal.see("Waiting for pid")
        pids = []
        try:
            for size in (4, 8):
                print(size, file=launcher.stdin, flush=True)
                pids.append(int(launcher.stdout.readline()))
                terminal.wait(lambda screen: " ok " in row_of(screen, pids[-1]))
            terminal.see("2 processes", "# live 16 MiB")
            terminal.press("Down" if pids[1] > pids[0] else "Up")
            terminal.see("# live 32 MiB")
            os.kill(pids[1], signal.SIGSTOP)
            terminal.wait(lambda screen: " stopped " in row_of(screen, pids[1]))
            os.kill(pids[1], signal.SIGCONT)
            terminal.wait(lambda screen: " ok " in row_of(screen, pids[1]))
            os.kill(gone := pids.pop(), signal.SIGKILL)
            terminal.wait(lambda screen: " ended " in row_of(screen, gone))
            terminal.wait(lambda screen: not row_of(screen, gone) and "# live 16 MiB" in screen)
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGKILL)


def test_resizing(lab, terminal):
    with program(lab, LEAKY) as process:
        terminal.start(columns=120, rows=40).top(process.pid)
        terminal.see("PEAK", "Largest")
        for columns, rows in [(80, 24), (40, 10), (20, 4), (132, 50)]:
            terminal.resize(columns, rows)
            screen = terminal.wait(
                lambda screen, rows=rows: (
                    screen.splitlines()[rows - 1 :][0].startswith("q quit")
                    and screen.startswith("gpumemtrace top")
                    and row_of(screen, process.pid)
                )
            )
            assert screen.count("q quit") == 1
        for size in [(1, 1), (2, 30), (200, 1)]:
            terminal.resize(*size)
            terminal.press("j", "C-l")
        terminal.wait(lambda screen: "LEAK" in row_of(screen, process.pid))


@pytest.mark.parametrize("way", ["q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV])
def test_terminal_is_restored(lab, terminal, way):
    # dash does not put the modes back itself, as bash does after a signal.
    with program(lab, HOLDS) as process:
        terminal.start("sh").enter("ulimit -c 0; stty -g >before")
        terminal.top(process.pid)
        terminal.see("live 64 MiB")
        assert terminal.ask(MODES) == "1 0 0"
        if isinstance(way, str):
            terminal.press(way)
        else:
            os.kill(pid_of_top(terminal), way)
        until(lambda: terminal.ask(MODES) == "0 1 1")
        terminal.enter("echo status $?; stty -g | cmp - before && echo same modes $((6 * 7))")
        status = {"q": 0, "C-c": 130}[way] if isinstance(way, str) else 128 + way
        assert "Largest" not in terminal.see(f"status {status}", "same modes 42")


def test_ctrl_z(lab, terminal):
    with program(lab, HOLDS) as process:
        terminal.start("sh").enter("stty -g >before")
        terminal.top(process.pid)
        for turn in range(1, 7):
            terminal.see("live 64 MiB")
            terminal.press("C-z")
            until(lambda: terminal.ask(MODES) == "0 1 1")
            terminal.enter(f"bg; stty -g | cmp - before && echo same modes $(({turn} * 7))")
            assert "Largest" not in terminal.see(f"same modes {turn * 7}")
            assert terminal.ask(MODES) == "0 1 1"
            terminal.enter("fg")
        terminal.see("live 64 MiB")
        terminal.press("q")
        until(lambda: terminal.ask(MODES) == "0 1 1")


def test_it_ends_with_its_terminal(lab, terminal):
    with program(lab, HOLDS) as process:
        terminal.start().top(process.pid, before="trap '' HUP;")
        terminal.see("live 64 MiB")
        status = Path(f"/proc/{pid_of_top(terminal)}/cmdline")
        terminal.tmux("kill-server")
        until(lambda: not status.exists() or not status.read_bytes())


def columns_of(text):
    widths = {"W": 2, "F": 2}
    return sum(
        widths.get(unicodedata.east_asian_width(c), 1) - bool(unicodedata.combining(c))
        for c in text
    )


ODD_NAMES = r"""
kept = []
names = ["plain", "訓練ループ", "e\u0301", "長" * 40]
for name in [*names, "a\x1b]0;title\x07", "b\x9b2J", "c\u202ex\n"]:
    exec(compile("kept.append(simtorch.empty(4 * MIB))", name + ".py", "exec"))
"""


def test_text_of_the_program_stays_text(lab, terminal):
    with program(lab, ODD_NAMES, "script.py", b"\x1b[2J\xff") as process:
        terminal.start(columns=120).top(process.pid)
        title = terminal.ask("#{pane_title}")
        screen = terminal.see("live 112 MiB", "q quit")
        assert terminal.ask("#{pane_title}") == title
        ascii_only = once(lab, process.pid, env={"LC_ALL": "C"})
    for text in [
        "訓練ループ.py",
        r"a\x1b]0;title\x07",
        r"b\xc2\x9b2J",
        r"c\xe2\x80\xaex\x0a",
        r"\x1b[2J\xff",
    ]:
        assert text in screen
    starts = [
        columns_of(line.split("1 tensor")[0]) for line in screen.splitlines() if "1 tensor" in line
    ]
    assert starts == starts[:1] * 7
    assert ascii_only.isascii()


@pytest.mark.parametrize(("before", "coloured"), [("", True), ("NO_COLOR=1", False)])
def test_colour(lab, terminal, before, coloured):
    with program(lab, LEAKY) as process:
        terminal.start().top(process.pid, before=before)
        terminal.see("LEAK", "q quit")
        assert ("\033[31m" in terminal.screen(colours=True)) == coloured


@pytest.mark.parametrize("line", ["TERM=dumb gpumemtrace top", "gpumemtrace top --once"])
def test_one_frame_in_a_terminal(lab, terminal, line):
    with program(lab, HOLDS) as process:
        terminal.start().enter(f"{line} {process.pid}; echo status $?")
        terminal.see("live 64 MiB", "status 0")
