"""Each way in which a call can reach the driver is followed, and counted once."""

import pytest
from harness import BARE_CONTEXT_BYTES, MIB, PROGRAMS, functions, only

ROUTES = ["exported", "dlsym", "resolver-first", "resolver-last", "resolver-v1"]

# Variant, arguments after the result, bytes, kind, and the variant that frees it.
ALLOCATORS = [
    ("cuMemAlloc", "3 * MIB", 3 * MIB, "buffer", "cuMemFree"),
    ("cuMemAlloc_v2", "5 << 30", 5 << 30, "buffer", "cuMemFree_v2"),
    ("cuMemAllocPitch", "wides(), 1000, 4096, 4", 4 * MIB, "buffer", "cuMemFree"),
    ("cuMemAllocPitch_v2", "wides(), 1000, 2048, 4", 2 * MIB, "buffer", "cuMemFree_v2"),
    ("cuMemAllocManaged", "5 * MIB, 1", 5 * MIB, "managed", "cuMemFree_v2"),
    ("cuMemAllocHost", "6 * MIB", 6 * MIB, "pinned", "cuMemFreeHost"),
    ("cuMemAllocHost_v2", "7 * MIB", 7 * MIB, "pinned", "cuMemFreeHost"),
    ("cuMemHostAlloc", "8 * MIB, 0", 8 * MIB, "pinned", "cuMemFreeHost"),
    ("cuMemAllocAsync", "9 * MIB, 0", 9 * MIB, "buffer", "cuMemFreeAsync"),
    ("cuMemAllocAsync_ptsz", "10 * MIB, 0", 10 * MIB, "buffer", "cuMemFreeAsync_ptsz"),
    ("cuMemAllocFromPoolAsync", "11 * MIB, pool, 0", 11 * MIB, "buffer", "cuMemFree_v2"),
    ("cuMemAllocFromPoolAsync_ptsz", "MIB, pool, 0", MIB, "buffer", "cuMemFreeAsync_ptsz"),
    ("cuMemCreate", "12 * MIB, location(0), 0", 12 * MIB, "buffer", "cuMemRelease"),
    ("cuArrayCreate", "words(1000, 1000, 0x20, 1)", 4000000, "buffer", "cuArrayDestroy"),
    ("cuArrayCreate_v2", "wides(1000, 500, 1 | 4 << 32)", 2000000, "buffer", "cuArrayDestroy"),
    ("cuArray3DCreate", "words(100, 100, 100, 2, 1)", 2000000, "buffer", "cuArrayDestroy"),
    (
        "cuArray3DCreate_v2",
        "wides(64, 64, 64, 0x20 | 2 << 32)",
        2 * MIB,
        "buffer",
        "cuArrayDestroy",
    ),
    (
        "cuMipmappedArrayCreate",
        "wides(1024, 1024, 0, 0x20 | 1 << 32), 2",
        5 * MIB,
        "buffer",
        "cuMipmappedArrayDestroy",
    ),
]


@pytest.mark.parametrize("route", ROUTES)
def test_every_variant_allocates_and_frees(lab, route):
    lines = [f"cu = simgpu.Driver({route!r})", "cu.use()"]
    lines.append("pool = cu.get('cuMemPoolCreate', location(0))")
    for symbol, arguments, _, _, free in ALLOCATORS:
        lines.append(f"cu.get({symbol!r}, {arguments})  # @{symbol}")
        lines.append(f"cu.call({free!r}, cu.get({symbol!r}, {arguments}), 0)  # @freed_{symbol}")
        lines.append(f"fact({symbol!r}, cu.calls({symbol!r}))")
    run = lab.python("\n".join(lines))

    process = run.exact()
    for symbol, _, size, kind, _ in ALLOCATORS:
        site = only(process.sites(at=symbol, kind=kind))
        assert (site["bytes"], site["count"]) == (size, 1), symbol
        assert site["category"] == ("live" if kind == "buffer" else "uncharged")
        assert functions(site["stack"])[0].startswith(symbol.split("_")[0])
        assert process.sites(at=f"freed_{symbol}", kind=kind) == []
        assert run.facts[symbol] == 2, f"{symbol} was sent to another variant"
    assert process.device["live_bytes"] == sum(row[2] for row in ALLOCATORS if row[3] == "buffer")
    assert process.device["context_bytes"] == BARE_CONTEXT_BYTES
    assert process.findings() == []


@pytest.mark.parametrize(("stream", "calls"), [("legacy", (1, 0)), ("per_thread", (0, 1))])
def test_program_linked_to_the_driver(lab, stream, calls):
    run = lab.native(f"driver_user-{stream}", "allocate")
    process = run.exact()
    assert process.bytes(at="plain", kind="buffer") == 6 * MIB
    assert process.bytes(at="async", kind="buffer") == 10 * MIB
    assert process.bytes(at="context") == BARE_CONTEXT_BYTES
    assert (run.facts["legacy_calls"], run.facts["per_thread_calls"]) == calls
    assert run.facts["reentries"] == 0


@pytest.mark.parametrize("old_driver", [False, True], ids=["13.0", "11.8"])
def test_runtime_call_counts_once(lab, runtime, old_driver):
    run = lab.native(f"runtime_user-{runtime}", "keep-everything", old_driver=old_driver)
    process = run.exact()
    expected = {
        "plain": ("buffer", 3 * MIB + 1),
        "pitched": ("buffer", 2 * MIB),
        "volume": ("buffer", MIB),
        "managed": ("managed", 5 * MIB),
        "pinned": ("pinned", 6 * MIB),
        "mapped": ("pinned", 7 * MIB),
        "array": ("buffer", 4000000),
        "mipmap": ("buffer", MIB + MIB // 4),
        "async": ("buffer", 8 * MIB),
        "async_ptsz": ("buffer", 9 * MIB),
        "pooled": ("buffer", 10 * MIB),
        "pooled_ptsz": ("buffer", 11 * MIB),
    }
    for mark, (kind, size) in expected.items():
        site = only(process.sites(at=mark, kind=kind))
        assert (site["bytes"], site["count"]) == (size, 1), mark
    assert process.count(category="live") == 9


def test_runtime_frees_leave_only_the_context(lab, runtime):
    process = lab.native(f"runtime_user-{runtime}", "free-everything").exact()
    assert process.device["total_bytes"] == BARE_CONTEXT_BYTES
    assert process.sites(category="uncharged") == []
    assert process.findings() == []


def test_runtime_found_by_dlsym(lab):
    run = lab.python("""
        runtime = ctypes.CDLL("libcudart.so.13")
        runtime.cudaMalloc(wides(), ctypes.c_size_t(6 * MIB))  # @made
    """)
    process = run.exact()
    assert (process.bytes(at="made", kind="buffer"), process.count(category="live")) == (6 * MIB, 1)


@pytest.mark.parametrize("scenario", ["use-two-runtimes", "use-two-global-runtimes"])
def test_each_caller_reaches_its_own_runtime(lab, scenario):
    run = lab.native("host", scenario, PROGRAMS / "plugin-older.so", PROGRAMS / "plugin-small.so")
    assert (run.facts["older"], run.facts["newer"]) == (1, 2)
    assert run.exact().device["live_bytes"] == 6 * MIB + 2 * 4 * MIB


def test_unknown_variant_passes_through_untouched(lab):
    run = lab.python(
        """
        cu = simgpu.Driver()
        cu.use()
        future = cu.resolve("cuMemAlloc", 14000)
        address = lambda function: ctypes.cast(function, ctypes.c_void_p).value
        fact("untouched", address(future) == address(cu.library.cuMemAlloc_v3))
        fact("result", future(0, ctypes.c_size_t(6 * MIB), wides()))
        cu.resolve("cuMemAllocAsync", 14000)(wides(), ctypes.c_size_t(MIB), None)  # @unchanged
        """,
        env={"SIMGPU_DRIVER_VERSION": 14000},
    )
    assert (run.facts["untouched"], run.facts["result"]) == (True, 0)
    process = run.exact()
    assert process.device["total_bytes"] == BARE_CONTEXT_BYTES + (6 + 32) * MIB
    assert process.bytes(at="unchanged", kind="buffer") == process.device["live_bytes"] == MIB
    assert "cuMemAlloc for CUDA 14.0" in run.stderr


def test_resolver_failures_are_passed_on(lab):
    run = lab.python("""
        cu = simgpu.Driver()
        requests = {"cuNothing": 13000, "cuMemAllocAsync": 11000, "cuMemAlloc": 99000}
        for name, version in requests.items():
            found, status = wides(), words(77)
            result = cu.status("cuGetProcAddress_v2", name.encode(), found, version, 0, status)
            fact(name, [result, found[0], status[0]])
    """)
    assert run.facts["cuNothing"] == [0, 0, 1]
    assert run.facts["cuMemAllocAsync"] == [0, 0, 2]
    assert run.facts["cuMemAlloc"] == [1, 0, 77]


def test_library_that_passes_the_hooks_by_still_adds_up(lab):
    process = lab.native("host", "bind-deeply", PROGRAMS / "plugin-small.so").exact()
    assert process.device["total_bytes"] == BARE_CONTEXT_BYTES + 4 * MIB
    assert process.device["context_bytes"] == BARE_CONTEXT_BYTES
