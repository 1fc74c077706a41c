"""dump: a snapshot of a running process, with no signal."""

import json
import os
import signal
import sys

import pytest
from harness import BAD_INPUT, COMMAND, INCOMPLETE, MIB, only
from samples import LEAKY, report, running, words

WAIT = "\nprint(flush=True); sys.stdin.read()\n"
HOLDS = "x = simtorch.empty(MIB)" + WAIT


def python(lab, source):
    return sys.executable, "-S", lab.script(source)


def dump(lab, process):
    return json.loads(lab.command("dump", "--format", "json", str(process.pid)).stdout)["processes"]


def test_each_dump_is_of_that_moment(lab):
    source = "x = simtorch.empty(MIB); print(flush=True); input(); y = simtorch.empty(MIB)" + WAIT
    with running(lab, *python(lab, source)) as process:
        first = only(dump(lab, process))
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        second = only(dump(lab, process))
    assert (first["pid"], first["trigger"]) == (process.pid, "request")
    assert [each["devices"][0]["live_bytes"] for each in (first, second)] == [4 * MIB, 8 * MIB]
    assert first["snapshot"] != second["snapshot"]
    assert process.returncode == 0


def test_a_dump_of_many_busy_sites_is_of_one_moment(lab):
    """A thousand buffers keep moving between the first sites and the last."""
    source = """
        driver = simgpu.Driver()
        driver.use()
        lines = "".join(f"lambda: driver.alloc({512 + n}),\\n" for n in range(6000))
        makers = eval(f"[{lines}]")
        for make in makers:
            driver.free(make())
        held = [makers[0]() for _ in range(1000)]
        def move():
            while True:
                for chosen in (makers[-1000:], makers[:1000]):
                    for index, make in enumerate(chosen):
                        held[index], old = make(), held[index]
                        driver.free(old)
        threading.Thread(target=move, daemon=True).start()
        print(flush=True); sys.stdin.read(); os._exit(0)
    """
    with running(lab, *python(lab, source)) as process:
        dumps = [only(dump(lab, process)) for _ in range(5)]
    for each in dumps:
        assert sum(site["count"] for site in each["sites"] if site["kind"] == "buffer") in (
            1000,
            1001,
        )
        assert each["devices"][0]["unexplained_bytes"] == 0


def test_dump_gives_the_verdict_and_the_file(lab):
    with running(lab, *python(lab, LEAKY + WAIT)) as process:
        done = lab.command("dump", str(process.pid))
    assert "LEAK script.py" in words(done.stdout)
    assert "held by" in done.stdout
    assert "INCOMPLETE" not in done.stdout
    assert str(only(list(lab.folder.glob("gpumemtrace-out/*request.gmt.json")))) in done.stderr


def test_own_handler_is_not_disturbed(lab):
    handler = "signal.signal(signal.SIGUSR1, lambda *_: os._exit(9))\n"
    with running(lab, *python(lab, handler + HOLDS)) as process:
        assert only(dump(lab, process))["trigger"] == "request"
    assert process.returncode == 0


def test_launcher_stands_for_its_workers(lab):
    worker = " ".join(map(str, python(lab, HOLDS)))
    job = f"exec 3<&0; {worker} <&3 & {worker} <&3 & wait"
    with running(lab, COMMAND, "run", "--", "sh", "-c", job, traced=False) as launcher:
        launcher.stdout.readline()
        workers = dump(lab, launcher)
    assert [each["devices"][0]["live_bytes"] for each in workers] == [4 * MIB, 4 * MIB]


@pytest.mark.parametrize(("traced", "cause"), [(False, "is not traced"), (True, "not used CUDA")])
def test_process_with_nothing_to_dump_is_left_alone(lab, traced, cause):
    with running(lab, "sh", "-c", "echo; read -r _ || true", traced=traced) as process:
        assert cause in lab.command("dump", str(process.pid), status=INCOMPLETE).stderr
    assert process.returncode == 0


def test_stopped_process(lab):
    with running(lab, *python(lab, HOLDS)) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        try:
            assert "is stopped" in lab.command("dump", str(process.pid), status=INCOMPLETE).stderr
        finally:
            process.send_signal(signal.SIGCONT)


def test_folder_that_cannot_be_written(lab):
    (lab.folder / "gpumemtrace-out").touch()
    with running(lab, *python(lab, HOLDS)) as process:
        done = lab.command("dump", str(process.pid), status=INCOMPLETE)
    assert "wrote no snapshot" in done.stderr
    assert "gpumemtrace-out" in done.stderr


@pytest.mark.parametrize(
    ("pid", "cause"),
    [
        (str(1 << 30), "no such process"),
        ("0", "not a process id"),
        ("12x", "not a process id"),
        ("", "not a process id"),
        ("9" * 30, "not a process id"),
    ],
)
def test_bad_pid(lab, pid, cause):
    assert cause in lab.command("dump", pid, status=BAD_INPUT).stderr


def test_the_search_is_compiled_for_the_first_dump_alone(lab):
    source = """
        compiled = []
        sys.addaudithook(lambda event, _: event == "compile" and compiled.append(event))
        x = simtorch.empty(MIB)
        while True:
            print(len(compiled), flush=True)
            if not sys.stdin.readline():
                break
    """
    counts, holders = [], []
    with running(lab, *python(lab, source)) as process:
        for _ in range(2):
            holders.append([site["held_by"] for site in only(dump(lab, process))["sites"]])
            print(file=process.stdin, flush=True)
            counts.append(int(process.stdout.readline()))
    assert counts[0] == counts[1] > 0
    assert holders[0] == holders[1] and "__main__.x" in holders[0]


def test_libraries_are_not_searched_again_at_once_for_what_had_no_holder(lab):
    """The program's own objects still are, and at exit everything is."""
    source = """
        def hide(tensor):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(tensor))
            return id(tensor)
        def recover():
            return [ctypes.cast(each, ctypes.py_object).value for each in hidden]
        def wait():
            print(flush=True); sys.stdin.readline()
        library = sys.modules["library"] = type(sys)("library")
        hidden = []
        for step in range(60):
            hidden.append(hide(simtorch.zeros(MIB)))
        wait()
        sys.modules["library"].cache = recover()
        del library
        wait()
        kept = recover()
        wait()
        del kept
    """
    holders = []
    with running(lab, *python(lab, source)) as process:
        for step in range(3):
            if step:
                print(file=process.stdin, flush=True)
                process.stdout.readline()
            holders.append(only(only(dump(lab, process))["findings"])["held_by"])
    at_exit = only(report(lab, only(list(lab.folder.glob("*/*exit.gmt.json"))))["processes"])
    assert holders == [None, None, "__main__.kept[59]"]
    assert only(at_exit["findings"])["held_by"] == "library.cache[59]"
