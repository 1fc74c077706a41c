"""The search offers the GIL often. The clock here counts lines of Python, or is set by hand."""

import re

import pytest

LIBRARY = """
        import scenario
        library = scenario.find.__globals__
"""
COUNTING = f"""{LIBRARY}
        BLOCKS, TURN_LINES = 2000, 1000
        def longest_turn(function):
            lines, offers = [0], [0]
            def count(frame, event, argument):
                lines[0] += event == "line"
                return count if frame.f_code.co_filename == "<holders>" else None
            library["monotonic"] = lambda: lines[0] * library["TURN_SECONDS"] / TURN_LINES
            library["sleep"] = lambda seconds: offers.append(lines[0])
            blocks = scenario.packed()
            sys.settrace(count)
            answer = library[function](blocks, 1e6)
            sys.settrace(None)
            return answer, max(b - a for a, b in zip(offers, [*offers[1:], lines[0]]))
"""
CASES = {
    "a site for each block": ("kept = [Array(n) for n in range(BLOCKS)]", "census", "kept[1999]"),
    "one site": ("kept = [Array() for _ in range(BLOCKS)]", "census", "__main__.kept\t"),
    "a leak": ("kept = [[Array()] for _ in range(BLOCKS)]", "find", "kept[1999][0]"),
    "garbage": ("for _ in range(BLOCKS): Cycle()", "find", "Cycle -> Cycle"),
}


@pytest.mark.parametrize("case", CASES)
def test_no_turn_does_more_than_glance_at_every_block(run, case):
    program, function, expected = CASES[case]
    run(f"""{COUNTING}
        gc.disable()
        class Cycle:
            def __init__(self): self.array, self.itself = Array(), self
        {program}
        answer, lines = longest_turn({function!r})
        assert {expected!r} in answer, answer
        assert lines < TURN_LINES + 4 * BLOCKS, lines
    """)


def test_a_long_list_is_read_between_offers(run):
    run(f"""{LIBRARY}
        import itertools
        ticks, offers = itertools.count(1), []
        library["sleep"] = offers.append
        library["monotonic"] = lambda: next(ticks)
        library["TURN_SECONDS"], library["SLOW_SECONDS"] = 0, 10
        length = 5 * library["LONG_LIST"] + 1
        ring = [*range(9), *[None] * (length - 9)]
        assert library["backwards"](ring) == ring[::-1] and len(offers) > 5
        offers.clear()
        assert library["own_limit"](ring)[1:] == (length, 9) and len(offers) > 5
    """)


def test_a_long_list_that_shrinks_while_it_is_read(run):
    run(f"""{LIBRARY}
        items = list(range(3 * library["LONG_LIST"]))
        library["give_way"] = lambda: items.__delitem__(slice(-10, None))
        copy = library["backwards"](items)[::-1]
        assert copy == list(range(len(copy))) and len(copy) >= len(items)
        items = [0, *[None] * 100]
        assert library["own_limit"](items) is None
    """)


def test_a_holder_at_either_end_of_a_long_list(run):
    run("""
        kept = [Array(1), *range(10_000), Array(2)]
        assert search() == {1: ("list", "__main__.kept[0]"), 2: ("list", "__main__.kept[10001]")}
    """)


def test_turns_grow_only_if_the_program_keeps_being_slow_to_give_the_gil_back(run):
    run(f"""{LIBRARY}
        now = [1.0]
        library["monotonic"] = lambda: now[0]
        def turn_after(wait):
            library["sleep"] = lambda seconds: now.append(now.pop() + wait)
            now[0] += 10
            library["give_way"]()
            return round(library["Turn"].end - now[0], 6)
        usual = library["TURN_SECONDS"]
        assert {{turn_after(0.005) for _ in range(100)}} == {{usual}}
        assert turn_after(0.06) == usual
        assert [turn_after(0.06) for _ in range(3)][-1] == 0.06
        assert turn_after(0.001) == usual
    """)


def test_no_definition_is_long_to_compile(command):
    """The library compiles them one at a time, at about 3,000 bytes a millisecond."""
    pieces = re.split(
        "\f|\n\n\n", (command.parent / "python/holders.py").read_text(encoding="utf-8")
    )
    assert [piece.strip().split("\n")[0] for piece in pieces if len(piece) > 4500] == []
