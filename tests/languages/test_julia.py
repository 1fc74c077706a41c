"""Real Julias, with julia/CUDA.jl on the simulator."""

import signal
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from harness import BARE_CONTEXT_BYTES, FAILING, MIB, TIMEOUT_S, functions, only, places
from runtimes import said

CHECK = {"GPUMEMTRACE_CHECK": 1}
NO_SEARCH = {"GPUMEMTRACE_HOLDERS": 0}


def test_lists_everything_that_is_on_the_gpu(julia):
    run = julia.run(
        """
        CUDA.inspect_driver()
        raw = CUDA.alloc(6MIB)  # @raw
        weights = CUDA.zeros(40MIB)  # @weights
        biases = CUDA.zeros(3MIB)  # @biases
        CUDA.unsafe_free!(CUDA.zeros(128MIB))
        handle = CUDA.cublas_handle()  # @handle
        fact("used", CUDA.used_memory())
        fact("cached", CUDA.cached_memory())
        """,
        env=CHECK,
    )
    process = run.process
    assert process["language"] == "julia"
    assert process.bytes(at="raw", kind="buffer") == 6 * MIB
    assert process.bytes(at="weights", kind="tensor") == 40 * MIB
    assert process.bytes(at="biases", kind="tensor") == 3 * MIB
    assert process.bytes(at="handle", kind="library") == 64 * MIB
    pool = process.pool("CUDA.jl")
    assert (pool["live_bytes"], pool["reserved_bytes"]) == (run.facts["used"], run.facts["cached"])
    assert process.device["context_bytes"] >= BARE_CONTEXT_BYTES + 64 * MIB
    assert process.device["unexplained_bytes"] == 0
    assert process.findings() == process["inconclusive"] == process["notes"] == []

    report = said(run)
    assert report.count("gpumemtrace: julia") == 1
    assert "No leak." in report
    assert f"40 MiB 1 tensor, {run.where('weights')} " in report
    assert f"6.0 MiB 1 buffer, {run.where('raw')} " in report
    assert f"cuBLAS (cublasCreate_v2), {run.where('handle')} " in report
    assert "cudaMemPoolTrimTo" not in report
    assert "CUDA.reclaim() would give 128 MiB back" in report


@pytest.mark.parametrize("flags", [[], ["--compile=min"]], ids=["compiled", "interpreted"])
def test_functions_and_lines_are_those_that_julia_gives(julia, flags):
    (julia.lab.folder / "part.jl").write_text("\nincluded = outer()\n")
    run = julia.run(
        """
        @inline inner() = (CUDA.zeros(MIB), stacktrace())  # @inner
        @noinline middle(f) = (f(), nothing)[1]
        outer() = middle(inner)
        load() = (include("part.jl"); nothing)
        load()
        fact("stack", "[" * join(("[\\"$(f.func)\\", \\"$(basename(string(f.file)))\\", $(f.line)]"
                                  for f in included[2]), ",") * "]")
        let
            global first = CUDA.@sync begin
                CUDA.zeros(2MIB)  # @in_macro
            end
            global second = CUDA.zeros(3MIB)  # @in_block
        end
        """,
        *flags,
    )
    ours = ("script.jl", "part.jl")
    stack = only(run.process.sites(at="inner", kind="tensor"))["stack"]
    named = [f for f in stack if f["file"]]
    seen = [[name, *place] for name, place in zip(functions(named), places(named))]
    expected = [frame for frame in run.facts["stack"] if frame[1] in ours]
    assert [frame for frame in seen if frame[1] in ours] == expected
    assert len(expected) == 6
    assert "pool_alloc" in functions(stack)
    assert f"{run.where('inner')} in inner" in run.stderr
    assert f"2.0 MiB 1 tensor, {run.where('in_macro')}, held by Main.first" in said(run)
    assert run.process.bytes(at="in_block", kind="tensor") == 3 * MIB


@pytest.mark.parametrize("between", ["", "GC.gc(false)"], ids=["plain", "collecting"])
def test_statements_with_the_same_native_stack_keep_their_own_lines(julia, between):
    """After a collection, a statement's code may have the address of an earlier one's."""
    lines = range(1, 81, 2)
    (julia.lab.folder / "part.jl").write_text("".join(f"make({n})\n{between}\n" for n in lines))
    run = julia.run("""
        const kept = []
        @noinline make(line) = foreach(_ -> push!(kept, CUDA.zeros(line * 512)), 1:8)
        include("part.jl")
        """)
    seen = Counter()
    for site in run.process.sites(kind="tensor"):
        line = only([line for file, line in places(site["stack"]) if file == "part.jl"])
        seen[line] += site["bytes"]
    assert seen == {line: 8 * 512 * line for line in lines}


def test_frees_by_an_exit_hook_come_after_the_report_however_familiar(julia):
    run = julia.run("""
        @noinline release(arrays) = foreach(CUDA.unsafe_free!, arrays)
        release([CUDA.zeros(512) for _ in 1:20])
        kept = [CUDA.zeros(MIB) for _ in 1:20]  # @kept
        atexit(() -> release(kept))
        release([CUDA.zeros(512) for _ in 1:20])
        """)
    assert run.process.bytes(at="kept", kind="tensor") == 20 * MIB


TEMPORARIES = """
    @noinline step(x) = (x + x; nothing)  # @temporary
    function main()
        x = CUDA.zeros(64MIB)
        for i in 1:100
            step(x)
            {}
        end
    end
    main()
"""


def test_a_temporary_on_every_pass_is_gc_lag(julia):
    run = julia.run(TEMPORARIES.format("i % 30 == 0 && GC.gc(false)"), env=CHECK)
    finding = only(run.process.findings())
    assert (finding["kind"], finding["fails"]) == ("gc-lag", False)
    assert finding["bytes"] == 30 * 64 * MIB
    assert run.process["inconclusive"] == []
    assert f"GC LAG {run.where('temporary')} in step piles up as much as 1920 MiB" in said(run)
    assert "CUDA.unsafe_free!(x)" in finding["fix"]


def test_garbage_that_no_collection_has_looked_at_is_inconclusive(julia):
    source = "GC.gc(); GC.enable(false)" + TEMPORARIES.format("").replace("\n    ", "\n")
    run = julia.run(source, env=NO_SEARCH)
    assert run.process.findings() == []
    assert only(run.process["inconclusive"])["bytes"] >= 98 * 64 * MIB
    assert f"inconclusive {run.where('temporary')} in step grew by" in said(run)
    assert "may be garbage" in said(run)
    assert "call GC.gc() before the end to find out" in said(run)


def test_one_collection_at_the_end_shows_it_to_be_garbage(julia):
    source = "    GC.enable(false)" + TEMPORARIES.format("") + "    GC.enable(true); GC.gc()\n"
    run = julia.run(source, env=CHECK)
    assert only(run.process.findings(at="temporary"))["kind"] == "gc-lag"
    assert run.process["inconclusive"] == []


def test_old_garbage_that_partial_collections_pass_over_is_no_leak(julia):
    run = julia.run(
        """
        const latest = Ref{Any}()
        @noinline step() = (latest[] = CUDA.zeros(4MIB); nothing)
        function main()
            for i in 1:60
                step()
                GC.gc(false)
                GC.gc(false)
            end
        end
        GC.gc()
        main()
        """,
        env=CHECK,
    )
    assert run.process.device["live_bytes"] > 100 * MIB
    assert run.process.findings(kind="growing") == []


@pytest.mark.parametrize("pool", ["cuda", "none"])
def test_what_survives_collections_is_a_leak(julia, pool):
    run = julia.run(
        """
        @noinline step(x) = (x + x; nothing)  # @temporary
        function main()
            x = CUDA.zeros(4MIB)
            results = []
            for i in 1:60
                step(x)
                push!(results, x + x)  # @kept
                i % 25 == 0 && GC.gc()
            end
            length(results)
        end
        main()
        """,
        env=CHECK | {"JULIA_CUDA_MEMORY_POOL": pool},
        status=FAILING,
    )
    leak = only(run.process.findings(fails=True))
    assert leak == only(run.process.findings(at="kept", kind="growing"))
    assert leak["bytes"] == 240 * MIB
    assert "Array(x)" in leak["fix"]
    assert f"LEAK {run.where('kept')} in main keeps 4.0 MiB more on every pass" in said(run)


@pytest.mark.parametrize(
    "fix",
    [
        "i > 3 && popfirst!(results)",
        "results[end] = Array(results[end])",
        "CUDA.unsafe_free!(results[end])",
    ],
)
def test_following_the_fix_ends_the_leak(julia, fix):
    run = julia.run(f"""
        const results = []
        for i in 1:30
            push!(results, CUDA.zeros(4MIB))
            {fix}
            GC.gc()
        end
        """)
    assert run.process["verdict"] == "no-leak"


def test_unsafe_free_and_then_the_finalizer_is_one_free(julia):
    run = julia.run(
        """
        function main()
            for i in 1:40
                CUDA.unsafe_free!(CUDA.zeros(64MIB))
                finalize(CUDA.zeros(64MIB))
                i % 15 == 0 && GC.gc()
            end
        end
        main()
        """,
        env=CHECK,
    )
    assert run.process.findings() == run.process["inconclusive"] == []
    assert run.process.device["live_bytes"] == 0


@pytest.mark.parametrize("ending", ["buffer = nothing; GC.gc()", ""], ids=["collected", "at-exit"])
def test_an_explicit_free_and_then_the_finalizers_is_a_bad_free(julia, ending):
    run = julia.run(
        f"""
        mutable struct Buffer
            address::UInt64
        end
        release(b) = CUDA.free(b.address)  # @again
        make() = finalizer(release, Buffer(CUDA.alloc(8MIB)))  # @made
        buffer = make()
        kept = CUDA.zeros(2MIB)  # @kept
        CUDA.free(buffer.address)  # @first
        {ending}
        """,
        env=CHECK,
        status=FAILING,
    )
    finding = only(run.process.findings())
    assert (finding["kind"], finding["bytes"]) == ("bad-free", 8 * MIB)
    assert f"BAD FREE {run.where('again')} in release frees a buffer" in said(run)
    assert run.where("made") in run.stderr
    assert run.where("first") in run.stderr
    assert "finalize(x)" in finding["fix"]
    assert run.process.bytes(at="kept", kind="tensor") == 2 * MIB


SMALL_GPU = {"SIMGPU_CAPACITY_MIB": 1024}


def test_a_failure_that_a_collection_cures_is_none(julia):
    run = julia.run(
        """
        @noinline step() = (CUDA.zeros(64MIB); nothing)
        other = @async for i in 1:200
            CUDA.unsafe_free!(CuArray(512))
            yield()
        end
        foreach(_ -> step(), 1:40)
        wait(other)
        fact("refusals", CUDA.refusals[])
        """,
        env=SMALL_GPU,
    )
    assert run.facts["refusals"] >= 5
    assert run.process.findings(kind="out-of-memory") == []
    assert "OUT OF MEMORY" not in run.stderr


def test_a_failure_that_nothing_cures_is_one_with_its_holders(julia):
    run = julia.run(
        """
        function attempt()
            held = [CUDA.zeros(128MIB) for _ in 1:3]  # @held
            GC.@preserve held CUDA.zeros(256MIB)  # @failed
        end
        try attempt() catch error; @assert error isa OutOfGPUMemoryError end
        GC.gc()
        fits = CUDA.zeros(256MIB)
        """,
        env=SMALL_GPU,
    )
    finding = only(run.process.findings(kind="out-of-memory"))
    assert (finding["bytes"], finding["count"]) == (256 * MIB, 1)
    assert f"OUT OF MEMORY {run.where('failed')} in attempt asked for 256 MiB" in said(run)
    assert "of which 384 MiB was live" in said(run)
    assert f"tensors, {run.where('held')} in attempt" in said(run).split("holders")[1]


def test_tasks_on_several_threads_while_others_collect_and_compile(julia):
    run = julia.run(
        """
        function work(::Val{N}) where N
            for i in 1:50
                CUDA.zeros(512)
                i % 10 == 0 && GC.gc(false)
                CUDA.synchronize()
            end
            CUDA.zeros(N * MIB)  # @kept
        end
        CUDA.synchronize()
        kept = fetch.([Threads.@spawn work(Val(n)) for n in 1:12])
        GC.gc()
        fact("used", CUDA.used_memory())
        """,
        "--threads=4",
    )
    assert run.process.bytes(at="kept", kind="tensor") == sum(range(13)) * MIB
    assert run.process.device["live_bytes"] == run.facts["used"]


# A SIGTERM that finds Julia inside malloc hangs it, so nothing may be left to compile or look up.
WAITS = """
    kept = CUDA.zeros(8MIB)  # @kept
    @noinline function pause(bytes, text, stdin_readable)
        ccall(:write, Int, (Cint, Ptr{UInt8}, Int), 1, text, bytes)
        while ccall(:poll, Cint, (Ptr{Cint}, Int, Cint), stdin_readable, 1, -bytes) < 0 end
    end
    foreach(bytes -> pause(bytes, [0x0a], Cint[0, 1]), 0:1)
"""


def test_sigusr1_stays_julias_and_dump_needs_none(julia):
    with julia.start(WAITS) as (child, run):
        julia.lab.command("dump", str(child.pid))
        dumped = only(run.read(only(run.snapshots("request"))))
        assert dumped.bytes(at="kept", kind="tensor") == 8 * MIB

        child.send_signal(signal.SIGUSR1)
        while "Information request received" not in (line := child.stderr.readline()):
            assert line
        child.communicate("\n", timeout=TIMEOUT_S)
    assert run.snapshots("signal") == []


def test_sigterm_is_reported_ahead_of_the_finalizers(julia):
    with julia.start(WAITS) as (child, run):
        child.terminate()
        assert child.wait(TIMEOUT_S) == -signal.SIGTERM
    assert run.process["trigger"] == "exit"
    assert run.process.bytes(at="kept", kind="tensor") == 8 * MIB


@pytest.mark.parametrize(("collections", "leaks"), [(1, 0), (2, 1)])
def test_a_full_sweep_of_julias_own_counts_from_the_collection_after(julia, collections, leaks):
    run = julia.run(
        f"""
        function collect_under_pressure()
            before = Base.gc_num().full_sweep
            ccall(:jl_gc_set_max_memory, Cvoid, (UInt64,), MIB)
            GC.enable(true)
            ccall(:jl_gc_collect, Cvoid, (Cint,), 0)
            sweeps = Base.gc_num().full_sweep - before
            {collections} == 2 && GC.gc(false)
            GC.enable(false)
            sweeps
        end
        GC.gc(); GC.enable(false)
        results = [CUDA.zeros(4MIB) for _ in 1:60]  # @made
        fact("sweeps", collect_under_pressure())
        """,
        env=NO_SEARCH,
    )
    assert run.facts["sweeps"] == 1
    assert len(run.process.findings(at="made", kind="growing")) == leaks
    assert len(run.process["inconclusive"]) == 1 - leaks


def test_python_inside_julia(julia):
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    if not sysconfig.get_config_var("Py_ENABLE_SHARED") or not library.exists():
        pytest.skip("this Python has no shared library")
    (julia.lab.folder / "guest.py").write_text(
        "import simtorch\nkept = []\nfor _ in range(60):\n    simtorch.empty(512)\n"
        "    kept.append(simtorch.empty(2 << 20))\n"
    )
    run = julia.run(
        f"""
        using Libdl
        python = dlopen("{library}", RTLD_LAZY | RTLD_DEEPBIND | RTLD_GLOBAL)
        ccall(dlsym(python, :Py_Initialize), Cvoid, ())
        execute(code) = ccall(dlsym(python, :PyRun_SimpleString), Cint, (Cstring,), code)  # @calls
        x = CUDA.zeros(8MIB)  # @own
        execute("import sys; sys.path.append('.'); import guest")
        """
    )
    assert run.process.bytes(at="own", kind="tensor") == 8 * MIB
    lines = places(only(run.process.findings(kind="growing"))["stack"])
    assert lines.index(("guest.py", 5)) < lines.index(run.marks["calls"])
