"""The program must not be able to tell that it was searched."""


def test_runs_none_of_the_programs_code(run):
    run("""
        import collections, threading, types
        armed = False
        def guarded(base, name):
            def method(*arguments):
                return trap() if armed else getattr(base, name)(*arguments)
            return method
        NAMES = '''getattribute getattr repr str format eq hash iter len bool getitem contains
            instancecheck subclasscheck reversed dir'''.split()
        def traps(base):
            return {f"__{n}__": guarded(base, f"__{n}__") for n in NAMES}
        Meta = type("Meta", (type,), traps(type))
        def hostile(base):
            fields = ("__dict__", "__class__", "__cuda_array_interface__", "items", "args")
            properties = dict.fromkeys(fields, property(trap))
            return Meta("Hostile", (base,), {**traps(base), **properties})
        bases = (object, list, tuple, dict, set, collections.deque, Exception, threading.local)
        others = [hostile(base)() for base in bases]
        sys.modules["lazy"] = hostile(types.ModuleType)("lazy")
        sys.modules["torch._C"] = hostile(object)()
        lookalike = {"typestr": "<f4", "shape": (others[0],), "data": (others[0], False)}
        a = hostile(list)([Array(1)])
        b = hostile(dict)({hostile(object)(): Array(2)})
        c = hostile(collections.deque)([Array(3)])
        d = hostile(Exception)(Array(4))
        e = hostile(object)()
        e.kept = Array(5)
        gc.disable()
        cycle = hostile(list)([Array(6)])
        list.append(cycle, cycle)
        del cycle
        armed = True
        found = search()
        armed = False
        del sys.modules["lazy"], sys.modules["torch._C"]
        assert found.pop(5)[1].startswith("__main__.e")
        assert found == {
            1: ("list", "__main__.a[0]"),
            2: ("dict", "__main__.b[<Hostile>]"),
            3: ("list", "__main__.c[0]"),
            4: ("traceback", "__main__.d.args[0]"),
            6: ("garbage", "unreachable cycle: Hostile -> Hostile"),
        }, found
    """)


def test_locals_die_when_they_would_have(run):
    run("""
        import weakref
        gc.disable()
        def batches():
            batch = Array(2)
            yield weakref.ref(batch)
            del batch
            yield
        def train():
            buffer, reader = Array(1), batches()
            first, second = weakref.ref(buffer), next(reader)
            assert set(search()) == {1, 2}
            del buffer
            next(reader)
            assert first() is None and second() is None
        train()
    """)


def test_a_container_with_a_limit_dies_when_it_would_have(run):
    run("""
        import collections, weakref
        gc.disable()
        def train():
            recent, batch = collections.deque([Array(1)], maxlen=8), Array(2)
            assert set(search()) == {1, 2}
            return weakref.ref(recent[0]), weakref.ref(batch)
        assert [reference() for reference in train()] == [None, None]
    """)


def test_the_programs_own_locals_dict_is_kept(run):
    run("""
        def train():
            buffer = Array()
            mine = locals()
            expect("frame", "train() local buffer")
            assert mine["buffer"] is buffer
        train()
    """)


def test_search_during_a_trace_or_profile_callback(run):
    run("""
        searches = []
        def callback(frame, event, argument):
            if frame.f_code.co_name == "train" and event in ("line", "c_call"):
                searches.append(search())
            return callback
        def train():
            value = 41
            abs(value)
            return value + 1
        kept = Array()
        for install in (sys.settrace, sys.setprofile):
            install(callback)
            result = train()
            install(None)
            assert result == 42 and searches.pop() == {1: ("attribute", "__main__.kept")}
            searches.clear()
    """)


def test_leaves_no_cycles_and_collects_nothing(run):
    run("""
        import scenario
        held = Array(1)
        def main():
            Array(2)
            gc.collect()
            gc.disable()
            assert set(search()) == {1}
            assert not gc.isenabled()
            assert gc.collect() == 0
            gc.enable()
            answer = scenario.find(scenario.packed(), 120)
            assert answer == "1\\tattribute\\t__main__.held\\n" and gc.isenabled()
        main()
    """)


def test_threads_that_keep_changing_things(run):
    run("""
        import threading
        sys.setswitchinterval(1e-4)
        kept = {n: Array(1) for n in range(300)}
        Array(2)
        stop = False
        def churn():
            while not stop:
                for n in range(1000, 1050): kept[n] = [n]
                grown = tuple([n] for n in range(100))
                for n in range(1000, 1050): del kept[n]
                assert len(grown) == 100
        def profiled():
            sys.setprofile(lambda frame, event, argument: None)
            total = 0
            while not stop: total += abs(1)
        threads = [threading.Thread(target=work) for work in (churn, profiled)]
        for thread in threads: thread.start()
        try:
            for _ in range(10): expect("dict", "__main__.kept[299]")
        finally:
            stop = True
    """)


def test_bad_input(run):
    run("""
        import scenario
        kept = Array()
        good = scenario.packed()
        for blocks in (b"", b"short", bytes(48), None, "text"):
            assert scenario.find(blocks, 120) == ""
        assert scenario.find(good, -1) == scenario.find(good, None) == ""
        assert scenario.find(good * 2 + b"x", 120) == "1\\tattribute\\t__main__.kept\\n"
    """)
