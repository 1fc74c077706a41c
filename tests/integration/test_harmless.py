"""A traced program behaves as it does without the tracer."""

import errno
import re
import subprocess

from harness import HERE, LIBRARY, MIB, PROGRAMS, only

HOOKS = HERE.parents[1] / "src" / "tracer" / "hooks"

OTHER_EXPORTS = {
    "cuGetProcAddress",
    "cuGetProcAddress_v2",
    "dlsym",
    "dlopen",
    "dlclose",
    "ioctl",
    "_exit",
    "_Exit",
    "__cxa_atexit",
    "__register_atfork",
    "__asan_default_options",
    "sigaction",
    "signal",
    "bsd_signal",
    "sysv_signal",
    "__sysv_signal",
    "sigset",
    "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE",
    "_ZN3tsl12BFCAllocator13DeallocateRawEPv",
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
    "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE",
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_",
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b",
}


def hooked(table):
    text = (HOOKS / table).read_text()
    rows = re.findall(r"^GMT_(\w+)\((\w+),", text, re.MULTILINE)
    twins = {f"{symbol}_ptsz" for macro, symbol in rows if macro in ("STREAM_HOOK", "LAUNCH_HOOK")}
    twins |= set(map("_".join, re.findall(r"^GMT_COPY_HOOK\((\w+), (\w+),", text, re.MULTILINE)))
    return {symbol for _, symbol in rows} | twins


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_exports_are_the_hooks_and_nothing_else():
    public = {name for name in exports(LIBRARY) if re.fullmatch(r"gpumemtrace_\w+_v1", name)}
    public |= {name for name in exports(LIBRARY) if name.startswith("_ZN3rmm")}  # RMM has a test
    assert exports(LIBRARY) - public == hooked("hooks.def") | hooked("runtime.def") | OTHER_EXPORTS


def test_simulator_has_every_hooked_entry_point():
    assert hooked("hooks.def") - exports(PROGRAMS.parent / "simulator" / "libcuda.so.1") == set()


def test_library_needs_only_libc():
    dynamic = subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    parts_of_libc = {"libdl.so.2", "libpthread.so.0", "librt.so.1", "ld-linux-x86-64.so.2"}
    assert needed - parts_of_libc == {"libc.so.6"}


def test_process_without_cuda_prints_and_writes_nothing(lab):
    run = lab.python("""
        fact("threads", len(os.listdir("/proc/self/task")))
        with open("/proc/self/maps") as maps:
            fact("loaded", [line for line in maps if "libcuda.so" in line or "libunwind" in line])
    """)
    assert (run.stderr, run.facts["threads"], run.facts["loaded"]) == ("", 1, [])
    assert not run.folder.exists()


def test_process_that_only_counts_gpus_gets_no_context(lab):
    run = lab.python("fact('count', simgpu.Driver().get('cuDeviceGetCount'))")
    assert (run.stderr, run.facts["count"], run.facts["nvml"]) == ("", 1, {})
    assert not run.folder.exists()


def test_tracer_neither_synchronizes_nor_reenters_the_driver(lab):
    source = """
        cu = simgpu.Driver()
        cu.use()
        x = simtorch.zeros(MIB)
        cu.get("cuMemAllocAsync", MIB, 0)
        waits = ["cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize"]
        fact("calls", [cu.calls(name) for name in [*waits, "cuDevicePrimaryCtxRetain", "cuInit"]])
        fact("reentries", cu.library.simReentries())
    """
    bare = lab.python(source, library=None).facts
    assert lab.python(source).facts == lab.python(source, kernel=False).facts == bare


def test_errno_is_kept(lab, unwinder):
    facts = lab.native("driver_user-legacy", "watch-errno", env=unwinder).facts
    assert facts["changes"] == 0
    assert (facts["ioctl_result"], facts["ioctl_errno"]) == (-1, errno.EBADF)


def test_loader_gives_the_same_answers(lab):
    arguments = ("host", "probe-loader", PROGRAMS / "plugin-small.so")
    bare = lab.native(*arguments, library=None).facts
    assert (bare["finds_driver"], bare["reason_names_symbol"]) == (0, 1)
    assert bare["plugin_finds_itself"] == bare["plugin_next_skips_itself"] == 1
    assert lab.native(*arguments).facts == bare


def test_exceptions_and_cancellation_work_in_a_plugin(lab, unwinder):
    run = lab.native("host", "unwind-in-plugin", PROGRAMS / "unwinding_plugin.so", env=unwinder)
    outcomes = ["caught", "caught_from_call_once", "destroyed_by_cancel", "destroyed_by_exit"]
    assert [run.facts[name] for name in outcomes] == [1, 1, 1, 1]
    assert run.exact().device["live_bytes"] == 2 * MIB


def test_programs_files_are_untouched_after_it_closes_every_descriptor(lab, unwinder):
    run = lab.native("driver_user-legacy", "close-all-files", env=unwinder)
    assert run.facts["moved"] == 0
    assert [file.read_text() for file in lab.folder.glob("f?")] == ["data"] * 8
    assert run.exact().findings() == []


def test_forked_children_neither_hang_nor_report_their_parents_memory(lab, unwinder):
    run = lab.native("driver_user-legacy", "fork-children", env=unwinder)
    assert (run.facts["refused"], run.facts["other_children"]) == (20, 0)
    assert len(run.snapshots()) == 1
    assert only(run.exact().sites(kind="buffer")) in run.process.sites(at="before_fork")


def test_child_forked_before_cuda_reports_for_itself(lab):
    run = lab.python("""
        child = os.fork()
        if not child:
            x = simtorch.empty(MIB)
            os._exit(0)
        os.waitpid(child, 0)
        y = simtorch.empty(2 * MIB)
        fact("pids", [child, os.getpid()])
    """)
    live = {
        process["pid"]: process.device["live_bytes"]
        for snapshot in run.snapshots()
        for process in run.read(snapshot)
    }
    assert live == dict(zip(run.facts["pids"], [4 * MIB, 8 * MIB]))


def test_exit_status_and_output_are_the_programs_own(lab):
    run = lab.python("x = simtorch.empty(MIB); print('result'); sys.exit(42)", status=42)
    assert run.stdout == "result\n"
    assert run.process.device["live_bytes"] == 4 * MIB
