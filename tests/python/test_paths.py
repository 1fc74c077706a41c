"""The path and the pattern, for each way in which Python can hold an object."""

import pytest

CASES = {
    "list": """
        frames = []
        for _ in range(20):
            latest = Array()
            frames.append(latest)
        expect("list", "__main__.frames[19]")
    """,
    "pointer inside a block": """
        kept = (Array(offset=256),)
        expect("list", "__main__.kept[0]")
    """,
    "dict in an instance": """
        class Monitor: pass
        monitor = Monitor()
        monitor.summaries = {10 * n: Array() for n in range(5)}
        expect("dict", "__main__.monitor.summaries[40]")
    """,
    "list of records": """
        log = [{"input": Array(), "output": Array()} for _ in range(9)]
        expect("list", "__main__.log[8]['output']")
    """,
    "dict of pairs": """
        import collections
        table = collections.OrderedDict((("a", n), [Array()]) for n in range(9))
        expect("dict", "__main__.table['a', 8][0]")
    """,
    "dict keys": """
        table = {Array(): 1 for _ in range(9)}
        expect("dict", "__main__.table.keys()")
    """,
    "set": """
        kept = {Array() for _ in range(9)}
        expect("list", "__main__.kept{...}")
    """,
    "queue": """
        import queue
        jobs = queue.Queue()
        for _ in range(3): jobs.put(Array())
        expect("list", "__main__.jobs.queue[2]")
    """,
    "simple queue": """
        import queue
        jobs = queue.SimpleQueue()
        for _ in range(3): jobs.put(Array())
        pattern, path = search()[1]
        assert pattern == "list" and path.startswith("__main__.jobs -> "), path
    """,
    "slots": """
        class Base: __slots__ = ("buffer",)
        class State(Base): __slots__ = ("unset",)
        state = State()
        state.buffer = Array()
        expect("attribute", "__main__.state.buffer")
    """,
    "class attribute": """
        class Registry: items = [Array(), Array()]
        expect("list", "__main__.Registry.items[1]")
    """,
    "linked list": """
        class Link: pass
        head = None
        for _ in range(3000):
            link = Link()
            link.before, link.value, head = head, Array(), link
        del link
        expect("attribute", "__main__.head.before.value")
    """,
    "closures": """
        def make(array): return lambda: array
        callbacks = [make(Array()) for _ in range(4)]
        expect("closure", "__main__.callbacks[3] -> closure array")
    """,
    "list in a closure": """
        def make(store): return lambda: store
        hook = make([Array() for _ in range(4)])
        expect("list", "__main__.hook -> closure store[3]")
    """,
    "default argument": """
        def record(value, seen=[], other=1): seen.append(value)
        for _ in range(4): record(Array())
        expect("list", "__main__.record -> default seen[3]")
    """,
    "function attribute": """
        def step(): pass
        step.last = Array()
        expect("attribute", "__main__.step.last")
    """,
    "bound methods": """
        class Job:
            def __init__(self): self.data = Array()
            def done(self): pass
        callbacks = [Job().done for _ in range(4)]
        expect("closure", "__main__.callbacks[3].__self__.data")
    """,
    "partials": """
        import functools
        callbacks = [functools.partial(print, Array()) for _ in range(4)]
        expect("closure", "__main__.callbacks[3].args[0]")
    """,
    "cached method": """
        import functools
        class Model:
            @functools.lru_cache(maxsize=100)
            def mask(self, n): return Array()
        for n in range(9): Model().mask(n)
        expect("cache", "__main__.Model.mask (lru_cache)", "lru_cache(maxsize=100)", 100, 9)
    """,
    "running function": """
        def train():
            history = [Array() for _ in range(13)]
            expect("list", "train() local history[12]")
        train()
    """,
    "another thread": """
        import threading
        ready, stop = threading.Event(), threading.Event()
        def serve():
            buffer = Array()
            ready.set()
            stop.wait()
        threading.Thread(target=serve, daemon=True).start()
        ready.wait()
        expect("frame", "serve() local buffer")
    """,
    "generators": """
        def batches():
            batch = Array()
            yield lambda: batch
        readers = [batches() for _ in range(4)]
        for n in range(4): next(readers[n])
        expect("frame", "__main__.readers[3] -> batches() local batch")
    """,
    "coroutine": """
        import asyncio
        async def handle():
            reply = Array()
            await asyncio.sleep(0)
        task = handle()
        task.send(None)
        expect("frame", "__main__.task -> handle() local reply")
    """,
    "exceptions": """
        def step():
            scratch = Array()
            raise ValueError
        errors = []
        for _ in range(4):
            try: step()
            except ValueError as error: errors.append(error)
        expect("traceback", "__main__.errors[3].__traceback__ -> step() local scratch")
    """,
    "last traceback": """
        def step():
            scratch = Array()
            raise ValueError
        try: step()
        except ValueError as error: sys.last_traceback = error.__traceback__
        expect("frame", "step() local scratch")
    """,
    "a caught failure's traceback is not to blame": """
        class OutOfMemoryError(RuntimeError): pass
        def train():
            history = [Array() for _ in range(9)]
            raise OutOfMemoryError
        try: train()
        except RuntimeError as error: failure = error
        expect("list", "train() local history[8]")
    """,
    "but those of many failures are": """
        def step():
            scratch = Array()
            raise MemoryError
        errors = []
        for _ in range(4):
            try: step()
            except MemoryError as error: errors.append(error)
        expect("traceback", "__main__.errors[3].__traceback__ -> step() local scratch")
    """,
    "thread-local": """
        import threading
        state = threading.local()
        state.kept = [Array(), Array()]
        expect("list", "__main__.state (thread-local).kept[1]")
    """,
    "views": """
        rows = [Array(size=64, offset=4096) for _ in range(4)]
        expect("view", "__main__.rows[3]")
    """,
    "library module": """
        import json
        json.kept = [Array()]
        expect("list", "json.kept[0]")
    """,
    "whole history, not a window on it": """
        class Log: pass
        log = Log()
        log.all = [Array() for _ in range(100)]
        recent = log.all[-70:]
        expect("list", "__main__.log.all[99]")
    """,
    "shorter of two": """
        far = [[[Array() for _ in range(3)]]]
        near = list(far[0][0])
        expect("list", "__main__.near[2]")
    """,
    "end of a long list": """
        mixed = [[n] for n in range(5000)] + [Array()]
        expect("list", "__main__.mixed[5000]")
    """,
    "interface written in C": """
        import ctypes
        from ctypes import c_char_p, c_void_p, py_object
        interface = Array().__cuda_array_interface__
        Getter = ctypes.PYFUNCTYPE(py_object, py_object, c_void_p)
        class Field(ctypes.Structure):
            _fields_ = [("name", c_char_p), ("get", Getter), ("rest", c_void_p * 3)]
        class Native: __slots__ = ()
        field = Field(b"__cuda_array_interface__", Getter(lambda self, closure: interface))
        make = ctypes.PYFUNCTYPE(py_object, py_object, c_void_p)(
            ("PyDescr_NewGetSet", ctypes.pythonapi)
        )
        Native.__cuda_array_interface__ = make(Native, ctypes.addressof(field))
        kept = [Native()]
        expect("list", "__main__.kept[0]")
    """,
    "several groups": """
        first, second = [Array(7)], {"k": Array(2**64 - 1)}
        Array(9)
        assert search() == {
            7: ("list", "__main__.first[0]"),
            2**64 - 1: ("dict", "__main__.second['k']"),
        }
    """,
    "holder of a few blocks only": """
        for _ in range(50): latest = Array()
        assert search() == {}
    """,
    "pointer just past a block": """
        beyond = Array(offset=1 << 20)
        assert search() == {}
    """,
    "long and unprintable names": r"""
        globals()["a\t\n\0\ud800" + "x" * 500 + "z"] = Array()
        path = search()[1][1]
        assert len(path) == 200 and path.startswith("__main__.a????x"), path
        assert "x...x" in path and path.endswith("xz"), path
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_path(run, case):
    run(CASES[case])


def test_cache_in_a_module(run):
    run(
        """
        import loader
        for n in range(9): loader.load(n)
        expect("cache", "loader.load (lru_cache)")
        """,
        loader="""
        import functools
        @functools.cache
        def load(n): return Array()
        """,
    )


def test_the_programs_modules_come_before_libraries(run):
    run(
        """
        import json, store
        json.kept = store.shelves["top"]
        expect("list", "store.shelves['top'][0]")
        """,
        store="shelves = {'top': [Array()]}",
    )


def test_at_exit(run):
    run("""
        import atexit, scenario
        kept = [Array()]
        @atexit.register
        def on_this_thread():
            assert scenario.find(scenario.packed(), 120) == "1\\tlist\\t__main__.kept[0]\\n"
    """)


def test_cupy(run_cupy):
    run_cupy("""
        import scenario
        def array(group):
            address = next(scenario.addresses)
            scenario.blocks.append((group, address, 1 << 20))
            memory = cupy.cuda.UnownedMemory(address, 1 << 20, None, 0)
            return cupy.ndarray((256, 1024), "f", cupy.cuda.MemoryPointer(memory, 0))
        frames = [array(1) for _ in range(5)]
        rows = [array(2)[3] for _ in range(5)]
        pointers = [array(3).data for _ in range(5)]
        gc.disable()
        cycle = [array(4)]
        cycle.append(cycle)
        del cycle
        found = search()
        assert found == {
            1: ("list", "__main__.frames[4]"),
            2: ("view", "__main__.rows[4]"),
            3: ("list", "__main__.pointers[4]"),
            4: ("garbage", "unreachable cycle: list -> list"),
        }, found
    """)
