"""Native and Python frames."""

from harness import MIB, PROGRAMS, functions, marks_of, only, places

# Each call of take() has a size of its own, and states the stack that Python itself sees.
TAKE = """
        runtime = ctypes.CDLL("libcudart.so.13")
        def frames(frame):
            while frame:
                yield [frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name]
                frame = frame.f_back
        def take(size):
            fact(size, list(frames(sys._getframe()))), runtime.cudaMalloc(wides(), size)
"""


def python_frames(stack):
    native = (".c", ".cpp", ".h", ".S")
    return [
        [frame["file"], frame["line"], frame["function"].rpartition(".")[2]]
        for frame in stack
        if frame["file"] and not frame["file"].endswith(native)
    ]


def assert_stacks_match(run, count):
    expected = {int(size): stack for size, stack in run.facts.items() if size != "nvml"}
    found = {
        site["bytes"]: python_frames(site["stack"]) for site in run.exact().sites(kind="buffer")
    }
    assert len(expected) == count
    assert found == expected


def test_python_frames_match_the_interpreters_own(lab, python, unwinder):
    run = lab.python(
        TAKE
        + """
        class Model:
            def __init__(self):
                take(1001)
            @property
            def weights(self):
                return [take(1002) for _ in range(1)]
        def generate():
            yield take(1003)
            yield take(1004)
        async def wait():
            take(1005)
        def recurse(depth):
            return recurse(depth - 1) if depth else take(1006)

        Model().weights
        list(generate())
        try:
            wait().send(None)
        except StopIteration:
            take(1007)
        recurse(40)
        sorted([1], key=lambda _: take(1008))
        thread = threading.Thread(target=take, args=[1009])
        thread.start()
        thread.join()
        """,
        python=python,
        env=unwinder,
    )
    assert_stacks_match(run, 9)


def test_line_stays_one_site_as_the_interpreter_specialises(lab, python):
    run = lab.python(
        """
        class Layer:
            def __init__(self):
                self.weight = simtorch.empty(128)  # @weight
        layers = [Layer() for _ in range(3000)]
        """,
        python=python,
    )
    assert only(run.exact().sites(at="weight", kind="tensor"))["count"] == 3000


def test_names_outside_ascii(lab, python):
    run = lab.python(
        TAKE
        + """
        def größe(): take(1001)
        def 学习(): größe()
        def 𠀀(): 学习()
        𠀀()
        """,
        python=python,
        name="modèle 模型 🙂.py",
    )
    assert_stacks_match(run, 1)


def test_code_objects_at_reused_addresses_keep_their_own_names(lab, python):
    run = lab.python(
        TAKE
        + """
        for index in range(50):
            exec(compile(f"take({1000 + index})", f"generated_{index}.py", "exec"))
        """,
        python=python,
    )
    assert_stacks_match(run, 50)


def test_python_and_native_frames_are_merged_in_order(lab, python, unwinder):
    run = lab.python(
        """
        kept = []
        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
        def compare(a, b):
            kept.append(simtorch.empty(MIB))
            return 0
        def sort():
            ctypes.CDLL(None).qsort(words(), 2, 4, compare)
        sort()
        """,
        python=python,
        env=unwinder,
    )
    names = functions(only(run.exact().sites(kind="tensor"))["stack"])
    order = ["DeviceCachingAllocator::malloc", "simtorch_empty", "compare", "qsort", "<module>"]
    positions = [next(i for i, name in enumerate(names) if part in name) for part in order]
    assert positions == sorted(positions)
    assert positions[3] < names.index("sort") < positions[4]


def test_native_frames_between_the_same_python_frames_tell_stacks_apart(lab, python):
    run = lab.python(
        f"""
        plugin, kept = ctypes.CDLL({str(PROGRAMS / "plugin-small.so")!r}), []
        @ctypes.CFUNCTYPE(ctypes.c_long)
        def callback():
            kept.append(simtorch.empty(MIB))
            return 0
        for call in [plugin.calls_back_first] * 40 + [plugin.calls_back_second] * 30:
            call(callback)
        """,
        python=python,
    )
    by_caller = {
        only([name for name in functions(site["stack"]) if "calls_back" in name]): site["count"]
        for site in run.exact().sites(kind="tensor")
    }
    assert by_caller == {"calls_back_first": 40, "calls_back_second": 30}


def test_exit_snapshot_comes_before_python_tears_down(lab, python):
    run = lab.python(
        """
        import atexit
        cache = [simtorch.empty(MIB)]  # @cleared_at_exit
        atexit.register(cache.clear)
        weights = simtorch.empty(2 * MIB)  # @global
        """,
        python=python,
    )
    process = run.exact()
    assert process["trigger"] == "exit"
    assert process.bytes(at="global", kind="tensor") == 8 * MIB
    assert process.bytes(at="cleared_at_exit", kind="tensor") == 4 * MIB
    assert process.findings() == []


def test_exit_snapshot_comes_before_a_frameworks_own_clean_up(lab, python):
    run = lab.python(
        """
        import atexit
        cu = simgpu.Driver()
        atexit.register(cu.call, "cuDevicePrimaryCtxReset_v2", 0)
        cu.use()
        cu.alloc(8 * MIB)
        """,
        python=python,
    )
    assert run.exact().device["live_bytes"] == 8 * MIB


def test_native_frames_are_demangled_and_have_lines(lab, runtime, unwinder):
    run = lab.native(f"objects-{runtime}", "forget-beside-globals", env=unwinder)
    stack = only(run.process.sites(at="level", kind="buffer"))["stack"]
    own = [frame for frame in stack if (frame["file"] or "").endswith("objects.cpp")]
    assert places(own)[:2] == [run.marks["level"], run.marks["build"]]
    assert "imaging::Pyramid<float>::build" in own[0]["function"]
    assert own[-1]["function"] == "main"


def test_library_loaded_in_place_of_another_has_its_own_frames(lab, unwinder):
    plugins = [PROGRAMS / "plugin-large.so", PROGRAMS / "plugin-small.so"]
    run = lab.native("host", "replace-plugin", *plugins, env=unwinder)
    by_worker = {"work_large": 0, "work_small": 0}
    for site in run.exact().sites(at="into_plugin", kind="buffer"):
        assert marks_of("plugin")["in_plugin"] in places(site["stack"])
        by_worker[only([name for name in functions(site["stack"]) if "work_" in name])] += site[
            "bytes"
        ]
    assert by_worker == {"work_large": 4 * MIB, "work_small": 8 * MIB}
    assert run.facts["mallocs"] == 4
