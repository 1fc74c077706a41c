"""The capacity of a holder, where it has one that really limits what was asked about."""

import pytest

CASES = {
    "deque": """
        import collections
        replay = collections.deque(((n, Array()) for n in range(9)), maxlen=50)
        expect("list", "__main__.replay[8][1]", "deque(maxlen=50)", 50, 9)
    """,
    "deque without a limit": """
        import collections
        replay = collections.deque(Array() for _ in range(9))
        expect("list", "__main__.replay[8]")
    """,
    "a subclass cannot interfere": """
        import collections
        class Odd(collections.deque):
            maxlen = property(trap)
            __len__ = trap
        replay = Odd([Array() for _ in range(9)], 50)
        expect("list", "__main__.replay[8]", "deque(maxlen=50)", 50, 9)
    """,
    "one for each layer": """
        import collections
        layers = [collections.deque([Array() for _ in range(9)], 50) for _ in range(2)]
        expect("list", "__main__.layers[1][8]", "deque(maxlen=50)", 100, 18)
    """,
    "ever more small ones": """
        import collections
        sessions = [collections.deque([Array() for _ in range(4)], 8) for _ in range(30)]
        expect("list", "__main__.sessions[29][3]")
    """,
    "an entry that grows": """
        import collections
        recent = collections.deque([[Array() for _ in range(30)]], 8)
        expect("list", "__main__.recent[0][29]")
    """,
    "also held without a limit": """
        import collections
        recent = collections.deque([Array() for _ in range(9)], 50)
        deep = {"a": {"b": {"all": list(recent)}}}
        expect("list", "__main__.deep['a']['b']['all'][8]")
    """,
    "slots that are still empty": """
        ring = [Array() for _ in range(9)] + [None] * 41
        expect("list", "__main__.ring[8]", "[None] * 50", 50, 9)
    """,
    "results that are missing": """
        results = [Array() if n % 4 == 0 else None for n in range(40)]
        expect("list", "__main__.results[36]")
    """,
    "queue": """
        import queue
        waiting = queue.Queue(20)
        for _ in range(9): waiting.put(Array())
        expect("list", "__main__.waiting.queue[8]", "Queue.maxsize = 20", 20, 9)
    """,
    "a class with a capacity": """
        class Replay:
            def __init__(self): self.__capacity, self.memory = 50, [Array() for _ in range(9)]
        replay = Replay()
        expect("list", "__main__.replay.memory[8]", "Replay.capacity = 50", 50, 9)
    """,
    "a capacity that has been passed": """
        class Replay:
            def __init__(self): self.capacity, self.memory = 5, [Array() for _ in range(9)]
        replay = Replay()
        expect("list", "__main__.replay.memory[8]")
    """,
    "a global of that name": """
        import store
        capacity = store.capacity = 50
        store.kept = [Array() for _ in range(9)]
        assert len(search()[1]) == 2
    """,
}


def test_plan_cache(run):
    run("""
        import struct, types, scenario
        ask = lambda: scenario.find.__globals__["plan_cache"](struct.pack("=I", 3), 1.0)
        assert ask() == ""
        torch = sys.modules["torch"] = types.ModuleType("torch")
        torch._cufft_get_plan_cache_size = {3: 30}.get
        for most, pattern in ((100, "plans"), (4096, "default"), (30, "")):
            torch._cufft_get_plan_cache_max_size = {3: most}.get
            setting = f"cufft_plan_cache.max_size = {most}"
            assert ask() == (pattern and f"{pattern}\\t\\t{setting}\\t{most}\\t30"), ask()
    """)


@pytest.mark.parametrize("case", CASES)
def test_limit(run, case):
    run(CASES[case], store="")
