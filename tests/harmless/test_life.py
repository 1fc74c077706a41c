"""A process begins, forks, execs and ends as it does without the tracer."""

import signal

import pytest
from comparing import HOSTS, SOURCES
from harness import FAILING, MIB, PROGRAMS, find_marks, only


def test_calls_before_our_constructor_and_after_our_exit_handler(lab):
    run = lab.host("life", "idle", env={"CUDA_IN_CONSTRUCTOR": 1})
    assert run.stdout.endswith("destructor: 0\nlast: status 0, alloc 0, free 0\n")
    run.marks |= find_marks(SOURCES / "neighbour.c")
    assert run.process.bytes(kind="buffer") == run.process.bytes(at="in_constructor") == 6 * MIB
    assert len(run.snapshots()) == 1


@pytest.mark.parametrize("alone", [False, True])
def test_lookups_during_exit_run_no_constructor_again(lab, alone):
    env = {"RUNTIME_IN_DESTRUCTOR": 1}
    run = lab.host("life", "load-plugin", HOSTS / "lodger.so", env=env, alone=alone)
    assert run.stdout.count("neighbour: constructed") == run.stdout.count("neighbour: freed") == 1
    assert "lodger: its own runtime had 1 call" in run.stdout


def test_gate_lets_later_exit_handlers_run_once(lab):
    env = {"CUDA_IN_CONSTRUCTOR": 1, "GPUMEMTRACE_CHECK": 1}
    run = lab.run(HOSTS / "life", "idle", env=env, status=FAILING)
    assert (run.stdout.count("destructor: 0"), run.stdout.count("last:")) == (1, 1)


@pytest.mark.parametrize("scenario", ["fork-beside-an-allocator", "fork-before-cuda"])
def test_fork_while_another_thread_is_in_the_tracer(lab, scenario):
    assert lab.host("life", scenario).facts["fine"] == 50


@pytest.mark.parametrize("amid", ["calls", "forks"])
def test_fork_in_a_signal_handler(lab, amid):
    run = lab.host("forker", f"amid-{amid}")
    assert run.facts["fine"] == 50
    assert run.exact().bytes(at="after_forks", kind="buffer") == 6 * MIB


@pytest.mark.parametrize("checkpoint_s", [0, 30])
def test_snapshots_need_no_malloc_of_the_programs(lab, checkpoint_s):
    env = {"GPUMEMTRACE_CHECKPOINT": checkpoint_s}
    run = lab.host("allocator", env=env, status=-signal.SIGTERM)
    assert "program: malloc on another thread" not in run.stderr
    assert len(run.snapshots("signal")) == 1
    assert run.process["trigger"] == "exit"
    assert run.process.count(at="kept", kind="tensor") == 200


def test_fork_handler_that_frees(lab):
    run = lab.host("life", "free-in-fork-handler")
    assert run.exact().device["live_bytes"] == 0


def test_children_that_pass_the_fork_handlers_by(lab):
    run = lab.host("life", "make-children-in-other-ways")
    assert [run.facts[name] for name in ("spawned", "vforked", "cloned")] == [5, 6, 7]
    assert run.exact().bytes(kind="buffer") == 14 * MIB
    assert len(run.snapshots()) == 1


def test_signal_handler_that_jumps_out_of_a_hooked_call(lab):
    run = lab.host("life", "jump-out-of-a-wait", after=(HOSTS / "staller.so",))
    assert run.facts["intact"]
    process = run.exact()
    assert process.bytes(at="further_up", kind="buffer") == 4 * MIB
    assert process.bytes(at="further_down", kind="buffer") == 6 * MIB


def test_nothing_of_ours_outlasts_an_exec(lab):
    run = lab.host("life", "execute")
    assert f"signal {signal.SIGUSR2}: blocked 0, default 0" in run.stdout
    after = only(run.read(only(run.snapshots("exit"))))
    assert after.bytes(kind="buffer") == after.bytes(at="after_exec", kind="buffer") == 8 * MIB


def test_change_of_folder_and_of_environment(lab):
    (lab.folder / "elsewhere").mkdir()
    run = lab.host("life", "change-folder", "elsewhere", env={"GPUMEMTRACE_DIR": "relative/out"})
    assert run.exact().bytes(at="elsewhere", kind="buffer") == 6 * MIB
    assert "common.c:" in run.stderr
    assert list((lab.folder / "elsewhere").iterdir()) == []


@pytest.mark.parametrize("cuda_first", ["0", "1"])
def test_process_ends_with_its_last_thread(lab, cuda_first):
    run = lab.host("life", "leave-main-thread", cuda_first)
    assert run.stdout.endswith("unflushed\nexit handler\n")
    assert run.process["trigger"] == "exit"
    assert run.process.bytes(kind="buffer") == 6 * MIB


def test_hooks_are_no_cancellation_points(lab, unwinder):
    run = lab.host("life", "cancel-before-calls", "0", env=unwinder | {"GPUMEMTRACE_SIGNAL": "?"})
    assert (run.facts["cancelled"], run.facts["progress"]) == (1, 1)
    assert run.exact().bytes(at="cancelled", kind="buffer") == 6 * MIB


def test_exit_is_no_cancellation_point(lab):
    assert lab.host("life", "cancel-before-calls", "1", status=4).process["trigger"] == "exit"


def test_threads_with_small_stacks(lab, unwinder):
    run = lab.host("life", "use-small-stacks", str(32 << 10), env=unwinder, alone=True)
    assert run.exact().bytes(at="small_stack", kind="buffer") == 6 * MIB
    assert "LEAK" in run.stderr


def test_program_that_traps_floating_point_faults(lab):
    run = lab.host("life", "trap-arithmetic", alone=True)
    assert run.stderr.count("LEAK") >= 2


@pytest.mark.parametrize(
    "function", ["throws", "throws_in_call_once", "cancels_thread", "exits_thread"]
)
def test_unwinding_in_a_plugin_of_python(lab, unwinder, function):
    run = lab.hosted_by_python(
        f"""
        plugin = ctypes.CDLL({str(PROGRAMS / "unwinding_plugin.so")!r})
        plugin.allocate()
        fact("destroyed", plugin.{function}())
        """,
        env=unwinder,
    )
    assert (run.facts["destroyed"], run.exact().device["live_bytes"]) == (1, 2 * MIB)
