"""Libraries that a C program opens with RTLD_DEEPBIND."""

import pytest
from harness import BARE_CONTEXT_BYTES, MIB, find_marks, only
from runtimes import BUILT, HERE

MARKS = {}
for source in (HERE / "programs").glob("deep_*.c"):
    MARKS |= find_marks(source)
SIZES_MIB = {
    "linked": 2,
    "found": 4,
    "resolved": 6,
    "constant": 8,
    "variable": 10,
    "dependency": 12,
}
HOSTS, PLUGINS = 1, 2
LAZY, NOW = BUILT / "libdeep_plugin-lazy.so", BUILT / "libdeep_plugin-now.so"


def host(lab, *arguments, **options):
    return lab.run(BUILT / "deep_host", *arguments, marks=MARKS, **options)


def check_every_route(run, times=1):
    process = run.exact()
    seen = {mark: process.bytes(at=mark, kind="buffer") / MIB / times for mark in SIZES_MIB}
    assert seen == SIZES_MIB
    assert process.device["context_bytes"] == BARE_CONTEXT_BYTES
    assert process["notes"] == []


@pytest.mark.parametrize(
    "plugin",
    [LAZY, NOW, LAZY.name, NOW.name, f"$ORIGIN/{NOW.name}"],
    ids=["lazy", "now", "lazy-by-name", "now-by-name", "origin"],
)
def test_every_route_is_seen_and_the_library_is_as_it_would_be(lab, plugin):
    run = host(lab, "use", plugin)
    check_every_route(run)
    bare = host(lab, "use", plugin, library=None)
    for name in ("whose", "signal_is_default", "writable"):
        assert run.facts[name] == bare.facts[name]
    assert run.facts["whose"] == PLUGINS


@pytest.mark.parametrize("plugin", [LAZY, NOW.name], ids=["path", "name"])
def test_closed_and_opened_again(lab, plugin):
    check_every_route(host(lab, "reload", plugin), times=3)


@pytest.mark.parametrize(("how", "whose"), [("deep", PLUGINS), ("plain", HOSTS)])
def test_what_the_library_opens_later(lab, how, whose):
    run = host(lab, "open_from_within", NOW, LAZY.name, how)
    check_every_route(run)
    assert run.facts["whose"] == whose


def test_a_function_of_its_own_is_not_replaced_by_the_drivers(lab):
    assert host(lab, "own_allocator", BUILT / "libown_allocator.so").facts["own_calls"] == 1


def test_failed_attempts_keep_their_message_and_leave_nothing_behind(lab):
    check_every_route(host(lab, "fail_first", NOW.name))


@pytest.mark.parametrize("plugin", [NOW, NOW.name], ids=["path", "name"])
def test_opened_by_several_threads_at_once(lab, plugin):
    check_every_route(host(lab, "race", plugin))


def test_libtorch_with_no_language(lab):
    process = host(lab, "use_torch", BUILT / "liblantern.so").exact()
    assert process.bytes(at="tensor", kind="tensor") == 4 * MIB
    assert only(process.sites(at="backward", kind="tensor"))["bytes"] == 2 * MIB
