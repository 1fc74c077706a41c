"""Memory is called garbage only if a collection would free it."""

CYCLE = """
        import ctypes, weakref
        gc.disable()
        class Step:
            def __init__(self, value):
                self.value, self.me = (value,), self
"""


def test_cycles_are_named_and_left_for_the_collector(run):
    run(f"""{CYCLE}
        steps = [weakref.ref(Step(Array())) for _ in range(20)]
        latest = Array()
        expect("garbage", "unreachable cycle: Step -> Step")
        assert all(step() for step in steps)
        gc.collect()
        assert not any(step() for step in steps)
    """)


def test_old_garbage_behind_many_younger_objects(run):
    run(f"""{CYCLE}
        for _ in range(20): Step(Array())
        for _ in range(30_000): ctypes.pythonapi.Py_IncRef(ctypes.py_object([]))
        expect("garbage", "unreachable cycle: Step -> Step")
    """)


def test_cycle_through_a_traceback(run):
    run("""
        gc.disable()
        def step():
            scratch = Array()
            try: raise ValueError
            except ValueError as error: kept = error
        for _ in range(5): step()
        expect("garbage", "unreachable cycle: ValueError -> traceback -> frame -> ValueError")
    """)


def test_cycle_that_native_code_holds(run):
    run(f"""{CYCLE}
        for _ in range(20): ctypes.pythonapi.Py_IncRef(ctypes.py_object(Step(Array())))
        assert search() == {{}}
    """)


def test_array_that_native_code_shares_with_a_cycle(run):
    run(f"""{CYCLE}
        for _ in range(20): ctypes.pythonapi.Py_IncRef(ctypes.py_object(Step(Array()).value[0]))
        assert search() == {{}}
    """)


def test_generator_that_native_code_shares_a_cycle_with(run):
    run(f"""{CYCLE}
        def pause(step):
            print(step, (yield))
        def make():
            step = Step(Array())
            step.generator = pause(step)
            next(step.generator)
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(step))
        make()
        assert search() == {{}}
    """)


def test_block_that_a_root_shares_with_a_cycle(run):
    run(f"""{CYCLE}
        kept = [Array() for _ in range(20)]
        for n in range(20): Step(Array(address=kept[n].__cuda_array_interface__["data"][0]))
        expect("list", "__main__.kept[19]")
    """)


def test_a_little_garbage_is_not_the_answer(run):
    run(f"""{CYCLE}
        Step(Array())
        for _ in range(20): Array()
        assert search() == {{}}
    """)


def test_what_was_not_reached_in_time_is_not_garbage(run):
    run(f"""{CYCLE}
        import itertools, scenario
        nest = [Step(Array()) for _ in range(5)]
        for _ in range(5000): nest = [nest]
        ticks = itertools.count()
        scenario.find.__globals__["monotonic"] = lambda: next(ticks)
        assert search(2000) == {{}}
        assert next(ticks) < 2000
        assert search(10**9)[1][0] == "list"
    """)


def test_garbage_is_found_while_the_program_runs(run):
    run("""
        import threading
        gc.disable()
        class Node:
            def __init__(self):
                self.array, self.itself = Array(), self
        for _ in range(2000): Node()
        stop, moving = False, [[n] for n in range(5000)]
        def churn():
            while not stop: moving.insert(0, [moving.pop()[0]])
        threading.Thread(target=churn).start()
        try:
            expect("garbage", "unreachable cycle: Node -> Node")
        finally:
            stop = True
    """)


def test_a_tuple_that_is_being_filled_is_left_alone(run):
    run("""
        import scenario
        listed = []
        def items():
            yield from range(5)
            listed.extend(map(scenario.find.__globals__["tracked_objects"], range(3)))
            yield from range(100)
        assert len(tuple(items())) == 105
        assert any(obj is listed for objects in listed for obj in objects)
    """)
