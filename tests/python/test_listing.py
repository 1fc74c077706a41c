"""The library lists the collector's objects in C, in place of the search's own function."""

import textwrap

import pytest
from harness import COMMAND, Lab, only

PRELUDE = f"""
import gc
DUMP = f"{COMMAND} dump {{os.getpid()}} >/dev/null"
class Cycle:
    def __init__(self, value):
        self.value, self.me = (value,), self
gc.disable()
for step in range(200):
    Cycle(simtorch.zeros(MIB) * 2)
"""


@pytest.fixture
def finds_garbage(tmp_path, python):
    def run(source):
        source = PRELUDE + textwrap.dedent(source)
        done = Lab(tmp_path).python(source, python, env={"GPUMEMTRACE_HOLDERS": 30})
        return "unreachable cycle: Cycle" in only(done.snapshots("request")).read_text()

    return run


def test_a_tuple_can_grow_while_the_search_holds_the_list(finds_garbage):
    assert finds_garbage("""
        listed, go_on, listings = threading.Event(), threading.Event(), []
        def hold(event, _):
            if event == "gc.get_objects":
                listings.append(sys._getframe(1).f_code.co_name)
            elif event == "gc.get_referents" and listings:
                listed.set()
                go_on.wait()
        sys.addaudithook(hold)
        dump = threading.Thread(target=os.system, args=[DUMP])
        def items():
            yield from range(5)
            dump.start()
            assert listed.wait(30)
            yield from range(100)
        try:
            assert len(tuple(items())) == 105
        finally:
            go_on.set()
        dump.join()
        assert "tracked_objects" not in listings
    """)


def test_a_program_that_has_replaced_get_objects(finds_garbage):
    assert finds_garbage("""
        real = gc.get_objects
        gc.get_objects = lambda generation: iter(real(generation))
        os.system(DUMP)
    """)
