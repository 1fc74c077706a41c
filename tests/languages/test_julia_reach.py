"""What real Julias can still reach, and what is garbage, with julia/CUDA.jl on the simulator."""

import pytest
from harness import FAILING, MIB, TIMEOUT_S, only
from runtimes import said

CHECK = {"GPUMEMTRACE_CHECK": 1}
QUEUES = {"STAND_IN_QUEUES": 1}
EITHER_WAY = pytest.mark.parametrize("env", [{}, QUEUES], ids=["freed", "queued"])

TEMPORARIES = """
    GC.gc(); GC.enable(false)
    x = CUDA.zeros(64MIB)
    @noinline step(x) = (x + x; nothing)  # @temporary
    main(passes) = foreach(_ -> step(x), 1:passes)
"""


def names(process):
    return {tensor["bytes"] // MIB: tensor["name"] for tensor in process["tensors"]}


@EITHER_WAY
def test_ten_temporaries_are_garbage_and_not_your_data(julia, env):
    run = julia.run(TEMPORARIES + "    main(10)\n", env=CHECK | env)
    finding = only(run.process.findings(at="temporary"))
    assert (finding["kind"], finding["bytes"]) == ("gc-lag", 640 * MIB)
    assert run.process["verdict"] == "no-leak"
    assert only(run.process.sites(at="temporary"))["garbage_bytes"] == 640 * MIB
    assert "64 MiB is your data. 640 MiB is garbage" in said(run)
    assert "GC.gc() would free 640 MiB" in said(run)
    assert "a dot on every operator" in finding["fix"]
    assert "limit none; set JULIA_CUDA_HARD_MEMORY_LIMIT to have garbage collected" in said(run)


@EITHER_WAY
def test_an_array_that_was_freed_does_not_hold_what_has_its_address_now(julia, env):
    run = julia.run(
        TEMPORARIES
        + """
    batches = [CUDA.zeros(64MIB) for _ in 1:10]
    foreach(CUDA.unsafe_free!, batches)
    main(10)
    """,
        env=env,
    )
    assert "64 MiB is your data. 640 MiB is garbage" in said(run)
    assert "Main.batches" not in said(run)


@EITHER_WAY
def test_what_the_exit_finalizers_have_begun_to_free_keeps_its_name(julia, env):
    run = julia.run(
        """
        GC.enable(false)
        early, late = CUDA.zeros(MIB), CUDA.zeros(2MIB)
        flat = vec(CUDA.zeros(3MIB))
        """,
        env=env,
    )
    assert names(run.process) == {1: "Main.early", 2: "Main.late", 3: "Main.flat"}


@EITHER_WAY
@pytest.mark.parametrize(
    "ending",
    [
        "GC.gc()",
        "atexit(() -> lock(GC.gc, ReentrantLock()))",
        "GC.enable_finalizers(false); GC.gc()",
    ],
    ids=["collected", "deferred", "disabled"],
)
def test_a_collection_whose_frees_come_late_proves_no_leak(julia, env, ending):
    run = julia.run(TEMPORARIES + f"    main(100); GC.enable(true); {ending}\n", env=CHECK | env)
    assert run.process["verdict"] == "no-leak"
    assert only(run.process.findings(at="temporary"))["kind"] == "gc-lag"
    if ending == "GC.gc()" and not env:
        assert run.process.device["live_bytes"] == 64 * MIB


def test_frees_from_the_queue_are_the_collectors(julia):
    source = "    GC.enable(true); for _ in 1:4; main(20); GC.gc(); end; CUDA.synchronize()\n"
    run = julia.run(TEMPORARIES + source, env=CHECK | QUEUES)
    assert run.process.device["live_bytes"] == 64 * MIB
    assert only(run.process.findings(at="temporary"))["kind"] == "gc-lag"


@EITHER_WAY
def test_a_leak_is_found_and_named_with_no_collection(julia, env):
    run = julia.run(
        """
        GC.enable(false)
        history = []
        foreach(_ -> push!(history, CUDA.zeros(4MIB)), 1:40)  # @kept
        """,
        env=CHECK | env,
        status=FAILING,
    )
    leak = only(run.process.findings())
    assert (leak["kind"], leak["bytes"]) == ("growing", 160 * MIB)
    assert leak["held_by"] == "Main.history[40]"


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_ring_is_bounded_and_what_it_dropped_is_garbage(julia, by_hand):
    run = julia.run(
        f"""
        GC.enable(false)
        ring = [CUDA.zeros(4MIB) for _ in 1:20]
        for i in 1:200
            {str(by_hand).lower()} && CUDA.unsafe_free!(ring[i % 20 + 1])
            ring[i % 20 + 1] = CUDA.zeros(4MIB)  # @entry
        end
        """,
        env=CHECK,
    )
    assert run.process["verdict"] == "no-leak"
    assert "80 MiB is your data" in said(run)
    found = [(each["kind"], each["bytes"]) for each in run.process.findings(at="entry")]
    assert found == ([] if by_hand else [("gc-lag", 720 * MIB)])
    if not by_hand:
        assert "only the latest 20 of 200 are held (80 MiB, such as Main.ring[1])" in said(run)
        assert "on each entry as it is dropped" in only(run.process.findings(at="entry"))["fix"]


def test_what_keeps_one_array_in_many_is_no_ring(julia):
    run = julia.run(
        """
        GC.enable(false)
        samples = []
        foreach(i -> (x = CUDA.zeros(4MIB); i % 20 == 1 && push!(samples, x)), 1:200)
        """
    )
    assert "760 MiB is garbage" in said(run)
    assert "only the latest" not in said(run)


def test_a_stray_number_does_not_hold_an_array(julia):
    run = julia.run(
        TEMPORARIES
        + """
    @noinline stray() = reinterpret(UInt64, (x + x).data.rc.obj.mem.ptr)
    numbers = [stray() for _ in 1:10]
    """
    )
    assert "64 MiB is your data. 640 MiB is garbage" in said(run)


@pytest.mark.parametrize(
    ("each", "verdict"),
    [("nothing", "inconclusive"), ("push!(tasks, task); i % 40 == 0 && GC.gc()", "leak")],
    ids=["dropped", "kept"],
)
def test_streams_of_tasks_are_a_leak_only_if_collections_do_not_stop_them(julia, each, verdict):
    run = julia.run(
        f"""
        tasks = []
        CUDA.launch(); GC.gc()
        for i in 1:400
            task = @async (CUDA.stream(); CUDA.launch())
            wait(task); {each}
        end
        GC.gc()
        """
    )
    assert run.process["verdict"] == verdict
    assert ("a few long-lived tasks" in said(run)) == (verdict == "inconclusive")


def test_entries_of_dictionaries_go_by_their_keys(julia):
    run = julia.run(
        """
        struct Layer{W}; size::Int; weight::W; end
        by_text = Dict("mask" => CUDA.zeros(MIB), "a\\"b" => CUDA.zeros(2MIB))
        by_symbol = Dict(:layer => Layer(1, CUDA.zeros(3MIB)))
        by_number = Dict(-7 => [CUDA.zeros(4MIB)])
        mixed = Dict{Any,Any}(1000 => CUDA.zeros(5MIB), (1, 2) => CUDA.zeros(6MIB))
        by_identity = IdDict{Any,Any}(:state => CUDA.zeros(7MIB), CUDA.zeros(8MIB) => 1)
        long = Dict("x"^100 => CUDA.zeros(9MIB))
        """
    )
    found = names(run.process)
    tables = [found.pop(size).split("[")[0] for size in (2, 6, 8, 9)]
    assert tables == [
        "Main.by_text.vals",
        "Main.mixed.vals",
        "Main.by_identity.ht",
        "Main.long.vals",
    ]
    assert found == {
        1: 'Main.by_text["mask"]',
        3: "Main.by_symbol[:layer].weight",
        4: "Main.by_number[-7][1]",
        5: "Main.mixed[1000]",
        7: "Main.by_identity[:state]",
    }


def test_a_line_goes_by_its_weights_and_not_its_last_bias(julia):
    run = julia.run("layer = []; foreach(n -> push!(layer, CUDA.zeros(n)), [8MIB, 512])\n")
    assert only(run.process.sites(kind="tensor"))["held_by"] == "Main.layer[1]"


def test_everything_is_listed_by_name(julia):
    run = julia.run(
        """
        struct Dense{W}; weight::W; bias::W; end
        mutable struct Handle; size::Int; address::UInt64; end
        module Inner; using CUDA; const table = CUDA.zeros(7 << 20); end
        matrix = CuArray{Float32}(1024, 256)  # @matrix
        model = (layers = (Dense(CUDA.zeros(2MIB), CUDA.zeros(3MIB)),),)
        layers = [Dense(CUDA.zeros(512), CUDA.zeros(n * MIB)) for n in 4:5]
        handle = Handle(6, CUDA.alloc(6MIB))
        boxed = Ref{Any}(CUDA.zeros(8MIB))
        addresses = [CUDA.alloc(9MIB)]
        let captured = CUDA.zeros(10MIB); global reveal() = captured; end
        closure = let inside = CUDA.zeros(11MIB); () -> inside; end
        task_local_storage(:workspace, CUDA.zeros(12MIB))
        @noinline drop() = (CUDA.zeros(13MIB); CUDA.alloc(14MIB); nothing)
        GC.enable(false); drop()
        """
    )
    found = names(run.process)
    assert found.pop(10) and found.pop(12)
    assert found == {
        0: found[0],
        1: "Main.matrix",
        2: "Main.model.layers[1].weight",
        3: "Main.model.layers[1].bias",
        4: "Main.layers[1].bias",
        5: "Main.layers[2].bias",
        6: "Main.handle.address",
        7: "Inner.table",
        8: "Main.boxed[]",
        9: "Main.addresses[1]",
        11: "Main.closure.inside",
        13: None,
        14: None,
    }
    assert "13 MiB is garbage" in said(run), "the raw buffer has no finalizer, and is lost"
    listed = " ".join(julia.lab.command("report", "--buffers", run.folder).stdout.split())
    assert "Main.matrix Float32 1024x256" in listed
    assert run.where("matrix") in listed


@pytest.mark.parametrize(("links", "is_known"), [(1000, True), (3_000_000, False)])
def test_a_long_cycle_ends_and_one_too_long_to_search_hides_no_data(julia, links, is_known):
    run = julia.run(
        f"""
        mutable struct Link; next::Any; other::Any; end
        function build(links)
            first = last = Link(nothing, CUDA.zeros(8MIB))  # @far
            foreach(_ -> first = Link(first, nothing), 1:links)
            last.next = first
        end
        chain = build({links})
        """
    )
    site = only(run.process.sites(at="far", kind="tensor"))
    assert site["garbage_bytes"] == (0 if is_known else None)
    assert site["held_by"].startswith("Main.chain.next.next") if is_known else not site["held_by"]
    assert "8.0 MiB is your data" in said(run)
    assert said(run).count("garbage may be counted as data") == (not is_known)


def test_dump_sees_local_variables_and_changes_nothing(julia):
    source = """
        @noinline drop() = (CUDA.zeros(3MIB); nothing)
        function main()
            mine = [CUDA.zeros(8MIB)]
            GC.enable(false); drop()
            before = Base.gc_num().pause
            println(); readline()
            println(Base.gc_num().pause - before, " ", CUDA.used_memory() ÷ MIB)
            mine
        end
        kept = main()
    """
    with julia.start(source) as (child, run):
        julia.lab.command("dump", str(child.pid))
        dumped = only(run.read(only(run.snapshots("request"))))
        assert child.communicate("\n", timeout=TIMEOUT_S)[0] == "0 11\n"
    assert names(dumped)[8].startswith("(a local variable)")
    garbage = {site["bytes"]: site["garbage_bytes"] for site in dumped.sites(kind="tensor")}
    assert garbage == {8 * MIB: 0, 3 * MIB: 3 * MIB}


def test_dumps_of_a_busy_program_call_nothing_that_it_holds_garbage(julia):
    source = """
        function work(held)
            while true
                CUDA.zeros(512); reverse!(held); resize!(Any[held], 1000); yield()
            end
        end
        CUDA.synchronize()
        foreach(_ -> errormonitor(@async work([CUDA.zeros(MIB) for _ in 1:50])), 1:2)
        sleep(0.1); println(); readline()
    """
    with julia.start(source) as (child, run):
        for _ in range(3):
            julia.lab.command("dump", str(child.pid))
        assert child.poll() is None
    for path in run.snapshots("request"):
        sites = [site for site in only(run.read(path)).sites(kind="tensor") if site["count"] >= 50]
        held = [site for site in sites if site["bytes"] == site["count"] * MIB]
        assert held and not any(site["garbage_bytes"] for site in held)


@EITHER_WAY
def test_what_a_function_held_when_it_called_exit_is_not_garbage(julia, env):
    run = julia.run(
        """
        GC.gc(); GC.enable(false)
        function main()
            results = [CUDA.zeros(4MIB) for _ in 1:60]
            GC.@preserve results exit(0)
        end
        main()
        """,
        env=env,
    )
    assert run.process["verdict"] == "inconclusive"
    assert "is garbage" not in said(run)


def test_garbage_that_outlived_collections_as_it_grew_is_a_doubt(julia):
    run = julia.run(
        """
        GC.gc()
        function main()
            results = []
            for i in 1:60
                push!(results, CUDA.zeros(4MIB))
                i % 10 == 5 && GC.gc(false)
            end
            length(results)
        end
        main()
        """
    )
    assert run.process["verdict"] != "no-leak"


def test_hard_limit_is_named_with_its_size(julia):
    source = """
        held = [CUDA.zeros(64MIB) for _ in 1:3]
        fact("fits", try CUDA.zeros(128MIB); 1 catch; 0 end)
    """
    run = julia.run(source, env={"JULIA_CUDA_HARD_MEMORY_LIMIT": 256 * MIB})
    failure = only(run.process.findings(kind="out-of-memory"))
    assert failure["at_failure"]["limit_bytes"] == 256 * MIB
    assert "256 MiB, from JULIA_CUDA_HARD_MEMORY_LIMIT" in said(run)
    assert run.process.pool("CUDA.jl")["reserved_bytes"] == 256 * MIB
    assert "rounding" not in said(run)
    raised = int(said(run).split("raise the limit to ")[1].split(" MiB")[0])
    assert julia.run(source, env={"JULIA_CUDA_HARD_MEMORY_LIMIT": raised * MIB}).facts["fits"]
