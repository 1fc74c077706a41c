"""RMM's resources, on stand-ins that have the real library's names and order of calls."""

import re
import shutil
import signal
import subprocess
import sys
import textwrap
import zipfile

import pytest
from harness import HERE, LIBRARY, MIB, SIMULATOR, only

RELEASES = ["26.06", "26.08", "26.10"]
START = """
from simrmm import Callback, Resource
plain = Resource("plain")
def refused(work, *arguments):
    try:
        work(*arguments)
    except (MemoryError, ValueError) as error:
        return type(error).__name__
"""

POOL = 'Resource("pool", plain, 64 * MIB)'
KEEPERS = {
    "pool": POOL,
    "arena": 'Resource("arena", plain, 64 * MIB)',
    "fixed": 'Resource("fixed", plain, 4 * MIB, 16)',
}
STACKS = {
    "pool on pool": f'Resource("pool", {POOL}, 2 * MIB)',
    "fixed on pool": f'Resource("fixed", {POOL}, 4 * MIB, 1)',
    "arena on pool": f'Resource("arena", {POOL}, 32 * MIB)',
    "three deep": f'Resource("fixed", Resource("pool", {KEEPERS["arena"]}), 4 * MIB, 2)',
    "limit on pool": f'Resource("limiting", {POOL}, 32 * MIB)',
    "pool on limit": 'Resource("pool", Resource("limiting", plain, 99 * MIB), 64 * MIB)',
    "pool on Python": 'Resource("pool", Callback(lambda size: cu.alloc(size)), 64 * MIB)',
}
BLOCKS = """
    cu = simgpu.Driver()
    cu.use()
    resource = {}
    first = resource.allocate(3 * MIB + 1)  # @first
    gone = resource.allocate(4 * MIB)
    resource.allocate(1000)  # @last
    resource.deallocate(gone, 4 * MIB)
"""


def rmm(lab, source, release="26.10", env=None, **options):
    env = {"SIMRMM_RELEASE": release, **(env or {})}
    return lab.python(START + textwrap.dedent(source), env=env, **options)


def stand_in(release):
    return SIMULATOR / "pools" / f"librmm-{release}.so"


def check_blocks(process):
    live = 3 * MIB + 256 + 1024
    assert process.bytes(at="first", kind="tensor") == 3 * MIB + 256
    assert process.bytes(at="last", kind="tensor") == 1024
    assert process.device["live_bytes"] == live
    assert process.device["peak_live_bytes"] == live + 4 * MIB
    assert process.device["pool_reserve_bytes"] == 64 * MIB - live
    assert process["notes"] == []


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("kind", KEEPERS)
def test_each_block_has_its_line(lab, kind, release):
    process = rmm(lab, BLOCKS.format(KEEPERS[kind]), release).exact()
    check_blocks(process)
    pool = process.pool("rmm")
    assert (pool["kind"], pool["reserved_bytes"]) == ("arena", 64 * MIB)
    assert not pool["releasable_bytes"]


@pytest.mark.parametrize("stack", STACKS)
def test_stacked_resources_count_each_byte_once(lab, stack):
    check_blocks(rmm(lab, BLOCKS.format(STACKS[stack])).exact())


def test_pool_on_the_stream_ordered_resource(lab):
    check_blocks(rmm(lab, BLOCKS.format('Resource("pool", Resource("async"), 64 * MIB)')).exact())


@pytest.mark.parametrize("release", [*RELEASES, "unknown"])
def test_without_a_pool_each_block_is_the_drivers(lab, release):
    source = """
        plain.allocate(4 * MIB)  # @plain
        Resource("limiting", plain, 9 * MIB).allocate(2 * MIB)  # @limited
        Resource("async").allocate(6 * MIB)  # @async
    """
    process = rmm(lab, source, release).exact()
    assert process.bytes(at="plain", kind="buffer") == 4 * MIB
    assert process.bytes(at="limited", kind="buffer") == 2 * MIB
    assert process.bytes(at="async", kind="tensor") == 6 * MIB
    assert process.device["live_bytes"] == 12 * MIB


def test_pool_with_no_block_yet_is_empty_not_opaque(lab):
    assert rmm(lab, POOL).exact().pool("rmm")["kind"] == "arena"


@pytest.mark.parametrize("memory", ["pinned", "managed"])
@pytest.mark.parametrize("kind", ["pool", "arena"])
def test_pool_of_other_memory_is_not_on_the_gpu_and_cannot_fill_it(lab, kind, memory):
    source = f"""
        pool = Resource("{kind}", Resource("{memory}"), 8 * MIB, 8 * MIB)  # @made
        pool.allocate(MIB)
        fact("refusal", refused(pool.allocate, 9 * MIB))
    """
    run = rmm(lab, source)
    process = run.exact()
    assert run.facts["refusal"] == "MemoryError"
    assert process.bytes(at="made", kind=memory) == 8 * MIB
    assert (process.device["live_bytes"], process.device["pool_reserve_bytes"]) == (0, 0)
    assert process.findings(kind="out-of-memory") == []


@pytest.mark.parametrize("upstream", ["plain", POOL, KEEPERS["arena"]])
def test_blocks_go_with_a_pool_that_is_destroyed(lab, upstream):
    source = f"""
        outer = {upstream}
        inner = Resource("pool", outer, 8 * MIB)
        outer.allocate(2 * MIB)  # @kept
        for _ in range(3):
            inner.allocate(MIB)
        inner.destroy()
    """
    process = rmm(lab, source).exact()
    assert process.bytes(at="kept", category="live") == process.device["live_bytes"] == 2 * MIB


LIMITED = {
    "pool": 'Resource("pool", plain, 8 * MIB, 64 * MIB)',
    "arena": KEEPERS["arena"],
    "limit": 'Resource("limiting", plain, 64 * MIB)',
    "limit on pool": f'Resource("limiting", {POOL}, 64 * MIB)',
    "pool on limit": 'Resource("pool", Resource("limiting", plain, 64 * MIB), 0, 128 * MIB)',
    "fixed on arena": f'Resource("fixed", {KEEPERS["arena"]}, 8 * MIB, 2)',
}


@pytest.mark.parametrize(
    ("stack", "release"),
    [(stack, "26.10") for stack in LIMITED] + [("pool", "26.06"), ("fixed on arena", "26.08")],
)
def test_failure_is_reported_once_with_its_limit(lab, stack, release):
    source = f"""
        resource = {LIMITED[stack]}
        while not (refusal := refused(resource.allocate, 8 * MIB)):  # @asked
            pass
        fact("refusal", refusal)
        plain.allocate(2 * MIB)  # @after
    """
    run = rmm(lab, source, release)
    process = run.exact()
    finding = only(process.findings(at="asked", kind="out-of-memory"))
    assert run.facts["refusal"] == "MemoryError"
    assert (finding["bytes"], finding["count"]) == (8 * MIB, 1)
    assert finding["at_failure"]["limit_bytes"] == 64 * MIB
    assert "maximum_pool_size" in run.stderr
    assert process.bytes(at="after", kind="buffer") == 2 * MIB


@pytest.mark.parametrize("kind", KEEPERS)
def test_resource_that_does_not_fit_on_the_gpu(lab, kind):
    source = f"""
        fact("refusal", refused(Resource, "{kind}", plain, 2048 * MIB, {int(kind == "fixed")}))
        plain.allocate(2 * MIB)  # @after
    """
    run = rmm(lab, source, env={"SIMGPU_CAPACITY_MIB": 1024})
    finding = only(run.process.findings(kind="out-of-memory"))
    assert (finding["bytes"], finding["at_failure"]["limit_bytes"]) == (2048 * MIB, None)
    assert run.exact().bytes(at="after", kind="buffer") == 2 * MIB


def test_pool_that_settles_for_less_has_not_failed(lab):
    source = """
        pool = Resource("pool", plain, 400 * MIB)
        pool.allocate(400 * MIB)
        pool.allocate(10 * MIB)
    """
    run = rmm(lab, source, env={"SIMGPU_CAPACITY_MIB": 1024})
    assert 410 * MIB <= run.exact().pool("rmm")["reserved_bytes"] < 800 * MIB
    assert "OUT OF MEMORY" not in run.stderr


@pytest.mark.parametrize(("retried_mib", "findings"), [(8, 0), (4, 1)])
@pytest.mark.parametrize("kind", ["arena", "limiting"])
def test_failure_that_spilling_overcomes_is_withdrawn(lab, kind, retried_mib, findings):
    source = f"""
        resource = Resource("{kind}", plain, 8 * MIB)
        held = resource.allocate(8 * MIB)
        for size in (8, {retried_mib}):
            if refused(resource.allocate, size * MIB):
                resource.deallocate(held, 8 * MIB)
    """
    assert len(rmm(lab, source).exact().findings(kind="out-of-memory")) == findings


SPILLERS = ["pool", "arena", "limiting"]


def spilling(lab, kind, source):
    start = f"""
        resource, held = Resource("{kind}", plain, 24 * MIB, 24 * MIB), []
        def spill():
            resource.deallocate(held.pop(0), 8 * MIB)
            return True
        def work(callback=spill):
            held.append(resource.allocate_or_call(8 * MIB, callback))  # @asked
        for _ in range(3):
            work()
    """
    source = textwrap.dedent(start) + textwrap.dedent(source)
    return rmm(lab, source, env={"GPUMEMTRACE_CHECKPOINT": 0})


@pytest.mark.parametrize("kind", SPILLERS)
def test_program_that_spills_waits_for_one_report_and_is_told_that_it_recovered(lab, kind):
    source = """
        for _ in range({}):
            attempts = [spill, lambda: True]
            work(lambda: attempts.pop()())
    """
    once, often = (spilling(lab, kind, source.format(turns)) for turns in (1, 20))
    assert often.exact().findings() == []
    taken = [only(run.snapshots("exit")).name.split("-")[-2] for run in (once, often)]
    assert int(taken[0]) == int(taken[1])
    assert often.stderr.count("OUT OF MEMORY") == often.stderr.count("was met when") == 1


@pytest.mark.parametrize("kind", SPILLERS)
def test_spilling_may_itself_allocate_and_fail_to(lab, kind):
    source = """
        def copy_and_spill():
            assert refused(resource.allocate, MIB)
            resource.deallocate(held.pop(0), 8 * MIB)
            other.deallocate(other.allocate(MIB), MIB)
            return True
        other = Resource("pool", plain)
        for _ in range(3):
            work(copy_and_spill)
    """
    assert spilling(lab, kind, source).exact().findings() == []


@pytest.mark.parametrize("kind", SPILLERS)
def test_spilling_withdraws_no_failure_but_its_own(lab, kind):
    source = """
        other = Resource("pool", plain)
        for callback in (spill, lambda: False, spill, lambda: False, spill):
            refused(work, callback)
            other.deallocate(other.allocate(MIB), MIB)
    """
    finding = only(spilling(lab, kind, source).exact().findings(at="asked", kind="out-of-memory"))
    assert finding["count"] == 2


def test_failures_are_explained_again_once_spilling_no_longer_helps(lab):
    source = """
        work()
        refused(work, lambda: False)
        refused(resource.allocate, 9 * MIB)  # @later
    """
    finding = only(spilling(lab, "pool", source).exact().findings(at="later", kind="out-of-memory"))
    assert finding["at_failure"]["limit_bytes"] == 24 * MIB


def test_program_that_spills_without_a_pool_waits_for_one_report(lab):
    source = """
        held = [plain.allocate(300 * MIB)]
        def spill():
            plain.deallocate(held.pop(), 300 * MIB)
            return True
        for _ in range({}):
            held.append(plain.allocate_or_call(300 * MIB, spill))
    """
    env = {"SIMGPU_CAPACITY_MIB": 1024, "GPUMEMTRACE_CHECKPOINT": 0}
    once, often = (rmm(lab, source.format(turns), env=env) for turns in (1, 20))
    assert often.exact().findings() == []
    assert len(often.snapshots("out-of-memory")) == 1
    taken = [only(run.snapshots("exit")).name.split("-")[-2] for run in (once, often)]
    assert int(taken[0]) == int(taken[1])


def test_failure_is_reported_while_the_gils_holder_waits_for_the_pool(lab):
    source = """
        import simrmm
        keeping_gil = ctypes.PyDLL(simrmm.library._name)
        pool = Resource("pool", plain, MIB, MIB)
        address, size = ctypes.c_void_p(), ctypes.c_size_t(256)
        asker = threading.Thread(target=lambda: fact("refusal", refused(pool.allocate, 2 * MIB)))
        asker.start()
        while asker.is_alive():
            keeping_gil.simTake(ctypes.byref(address), pool.handle, size)
            keeping_gil.simGive(pool.handle, address, size)
    """
    run = rmm(lab, source)
    assert run.facts["refusal"] == "MemoryError"
    assert only(run.exact().findings(kind="out-of-memory"))["bytes"] == 2 * MIB


def test_other_exceptions_pass_and_are_no_failure(lab):
    source = """
        fact("refusal", refused(Resource, "arena", plain, 4096))
        plain.allocate(2 * MIB)  # @after
    """
    run = rmm(lab, source)
    assert run.facts["refusal"] == "ValueError"
    assert run.exact().bytes(at="after", kind="buffer") == 2 * MIB
    assert run.process.findings() == []


def test_failure_that_nothing_catches_is_reported_before_the_abort(lab):
    source = """
        import simrmm
        pool = Resource("pool", plain, MIB, MIB)
        simrmm.library.simTakeUncaught(pool.handle, ctypes.c_size_t(2 * MIB))
    """
    run = rmm(lab, source, status=-signal.SIGABRT)
    assert re.search(
        r"OUT OF MEMORY.*asked for 2.0 MiB.*terminate.*out_of_memory", run.stderr, re.DOTALL
    )


def test_leak_in_a_pool(lab):
    source = f"""
        pool, cu = {POOL}, simgpu.Driver()
        kernel = cu.kernel("step")
        for _ in range(60):
            pool.allocate(MIB)  # @leak
            cu.launch(kernel)
    """
    process = rmm(lab, source).exact()
    assert only(process.findings()) == only(process.findings(at="leak", kind="growing"))


def test_threads_get_what_they_would_in_a_bare_run(lab):
    source = """
        pool = Resource("pool", plain, 0, 256 * MIB)
        bins = Resource("fixed", pool, 4096, 8)
        refusals = []
        def work():
            for turn in range(300):
                refusals.append(refused(pool.allocate, 512 * MIB))
                pool.deallocate(pool.allocate(8192), 8192)
                bins.allocate(4096)  # @kept
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        fact("refusals", refusals.count("MemoryError"))
    """
    run = rmm(lab, source)
    assert run.facts == rmm(lab, source, library=None).facts
    process = run.exact()
    assert process.bytes(at="kept") - process.bytes(at="kept", kind="segment") == 1200 * 4096
    assert process.device["live_bytes"] == 1200 * 4096
    assert only(process.findings(kind="out-of-memory"))["count"] == run.facts["refusals"] == 1200


@pytest.mark.parametrize("resource", ["plain", 'Resource("pool", plain)'])
def test_cupys_pool_on_top_counts_once(lab, resource):
    source = f"""
        import simcupy
        simcupy.take = {resource}.allocate
        array = simcupy.Pool().malloc(4 * MIB)  # @made
    """
    process = rmm(lab, source).exact()
    assert process.bytes(at="made", kind="tensor") == process.device["live_bytes"] == 4 * MIB


@pytest.mark.parametrize("release", ["unknown", "partial"])
@pytest.mark.parametrize("kind", KEEPERS)
def test_any_other_release_is_opaque_and_says_so(lab, kind, release):
    process = rmm(lab, BLOCKS.format(KEEPERS[kind]), release).exact()
    pool = process.pool("rmm")
    assert (pool["kind"], pool["reserved_bytes"]) == ("opaque", 64 * MIB)
    assert process.device["live_bytes"] == 0
    assert only(process["notes"]).endswith("so its pools' blocks are not traced")


def test_exports_are_names_that_a_compiler_gives_those_functions():
    def names(*libraries):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
        return set(re.findall(r"\b_ZN3rmm\w+", listing))

    assert names(LIBRARY)
    assert names(LIBRARY) <= names(*map(stand_in, RELEASES))


@pytest.mark.parametrize("release", [*RELEASES, "unknown"])
def test_doctor_and_the_script_know_the_releases(lab, release):
    site = lab.folder / "site"
    for folder in ("rmm", "librmm/lib64"):
        (site / folder).mkdir(parents=True)
    (site / "rmm/__init__.py").write_text("raise SystemExit('imported')")
    shutil.copy(stand_in(release), site / "librmm/lib64/librmm.so")
    with zipfile.ZipFile(lab.folder / "librmm_cu13-1.whl", "w") as wheel:
        wheel.write(stand_in(release), "librmm/lib64/librmm.so")

    is_known = release in RELEASES
    doctor = lab.command("doctor", "--", sys.executable, env={"PYTHONPATH": site}, status=None)
    said = "rmm has all the functions" if is_known else "blocks are not traced"
    assert said in " ".join(doctor.stdout.split())
    script = HERE.parents[1] / "scripts" / "check-upstream"
    lab.run(sys.executable, script, "librmm_cu13-1.whl", library=None, status=int(not is_known))


def test_line_is_not_in_cudf_even_if_the_program_is_installed_too(lab):
    # The name of a folder above the packages says nothing.
    site = lab.folder / "rmm" / "site-packages"
    for package, source in {
        "rmm": (HERE.parent / "simulator/site-packages/simrmm.py").read_text(),
        "cudf": "def read(pool): return pool.allocate(1 << 20)",
        "application": "import cudf\ndef load(pool): return cudf.read(pool)",
    }.items():
        (site / package).mkdir(parents=True)
        (site / package / "__init__.py").write_text(source)
    main = "import application, rmm\napplication.load(rmm.Resource('plain'))"
    (site / "application/__main__.py").write_text(main)
    path = f"{site}:{HERE.parent / 'simulator/site-packages'}"
    run = lab.run(sys.executable, "-S", "-m", "application", env={"PYTHONPATH": path})
    assert "1 buffer, application/__init__.py:2" in run.stderr
