"""The search for holders leaves Python's collector as the program set it."""

import textwrap

import pytest
from harness import COMMAND, only
from samples import LEAKY

PRELUDE = f"""
import _thread, contextlib, gc, weakref
DUMP = f"{COMMAND} dump {{os.getpid()}} >/dev/null"
main = _thread.get_ident()

on_our_thread = []
def note_thread(*_):
    if _thread.get_ident() != main:
        on_our_thread.append(1)

class Cycle:
    def __init__(self, value=None):
        self.value, self.me = value, self
    __del__ = note_thread

def collects_by_itself():
    before = gc.get_stats()
    kept = [[] for _ in range(20_000)]
    return gc.get_stats() != before

@contextlib.contextmanager
def during_a_search():
    '''An audit hook holds the search, without the GIL, once it has begun.'''
    begun, go_on = threading.Event(), threading.Event()
    def hold(event, _):
        if event == "sys._current_frames" and not begun.is_set():
            begun.set()
            go_on.wait()
    sys.addaudithook(hold)
    dump = threading.Thread(target=os.system, args=[DUMP])
    dump.start()
    assert begun.wait(30)
    try:
        yield
    finally:
        go_on.set()
        dump.join()
"""


@pytest.fixture
def run(lab, python):
    def run(source, leak=LEAKY):
        source = PRELUDE + textwrap.dedent(leak) + textwrap.dedent(source)
        return lab.python(source, python, env={"GPUMEMTRACE_HOLDERS": 30})

    return run


def test_the_program_sees_its_own_settings(run):
    run("""
        def settings(): return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
        before = settings()
        with during_a_search():
            assert settings() == before
        assert settings() == before and collects_by_itself()
    """)


def test_a_change_of_settings_stays(run):
    run("""
        with during_a_search():
            gc.disable()
            gc.set_threshold(123)
        assert not gc.isenabled() and gc.get_threshold()[0] == 123
        assert not collects_by_itself()
    """)


def test_a_forked_child_collects(run):
    run("""
        with during_a_search():
            child = os.fork()
            if not child:
                os._exit(0 if gc.isenabled() and collects_by_itself() else 1)
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_the_program_can_collect_meanwhile(run):
    run("""
        with during_a_search():
            for generation in range(3):
                cycle = weakref.ref(Cycle())
                gc.collect(generation)
                assert not cycle()
        assert collects_by_itself()
    """)


@pytest.mark.parametrize("search", ["os.system(DUMP)", "explain_all_blocks()"])
def test_the_search_blocks_signals_whichever_thread_starts_it(run, search):
    run(f"""
        import signal
        def explain_all_blocks():
            library, blocks = ctypes.CDLL(None), (ctypes.c_uint64 * 3)()
            visit = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda row: None)
            assert library.gpumemtrace_blocks_v1(0, blocks, ctypes.c_size_t(1))
            library.gpumemtrace_explain_v1(blocks, ctypes.c_size_t(1), visit)
        masks = []
        def note_mask(event, _):
            if event == "sys._current_frames":
                masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, []))
        sys.addaudithook(note_mask)
        {search}
        assert masks and masks[0] == signal.valid_signals() - {{signal.SIGKILL, signal.SIGSTOP}}
        assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
    """)


def test_the_search_sets_off_no_collection(run):
    done = run(
        """
        gc.callbacks.append(note_thread)
        gc.set_threshold(gc.get_count()[0] + 50)
        os.system(DUMP)
        assert not on_our_thread and gc.isenabled() and simtorch.memory_allocated()
        assert collects_by_itself()
        """,
        leak="""
        gc.set_threshold(10**6)
        for step in range(200):
            Cycle(simtorch.zeros(MIB) * 2)
        """,
    )
    assert "unreachable cycle: Cycle -> Cycle" in only(done.snapshots("request")).read_text()
