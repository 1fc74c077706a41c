"""TensorFlow's allocator, Numba's queue, opaque pools and the program's own, on stand-ins."""

import shutil

import pytest
from harness import HERE, MIB, SIMULATOR, find_marks, only

TENSORFLOW = """
        from ctypes import c_bool, c_size_t, c_void_p
        simgpu.Driver().use()
        tf = ctypes.CDLL(str(simgpu.built("pools/libtensorflow_framework.so")))
        tf.simAllocator.restype = tf.simAllocate.restype = c_void_p
        tf.simAllocate.argtypes = [c_void_p, c_size_t, c_bool]
        tf.simDeallocate.argtypes = [c_void_p, c_void_p]
        gpu, host = tf.simAllocator(True, 64 * MIB), tf.simAllocator(False, 64 * MIB)
"""
OWN_POOL = """
        driver = simgpu.Driver()
        driver.use()
        def call(name, *arguments):
            function = getattr(ctypes.CDLL(None), f"gpumemtrace_pool{name}_v1")
            function.restype = ctypes.c_uint64
            return function(*(ctypes.c_uint64(a) if type(a) is int else a for a in arguments))
        def grow(pool, size):
            call("_growing", pool, 1)
            address = driver.alloc(size)
            call("_growing", pool, 0)
            return address
"""


def test_tensorflow_blocks_on_the_gpu_and_not_the_hosts(lab):
    run = lab.python(
        TENSORFLOW
        + """
        tf.simAllocate(gpu, 4 * MIB + 1, True)  # @kept
        tf.simDeallocate(gpu, tf.simAllocate(gpu, 8 * MIB, True))
        tf.simAllocate(host, 16 * MIB, True)
    """
    )
    process = run.exact()
    assert process.bytes(at="kept", kind="tensor") == process.device["live_bytes"] == 4 * MIB + 256
    assert process.pool("tensorflow")["reserved_bytes"] == 64 * MIB


def test_tensorflow_is_out_of_memory_only_if_it_needed_gpu_memory(lab):
    run = lab.python(
        TENSORFLOW
        + """
        for allocator in (gpu, host):
            tf.simAllocate(allocator, MIB, True)
        tf.simAllocate(gpu, 100 * MIB, False)
        tf.simAllocate(host, 200 * MIB, True)
        tf.simAllocate(gpu, 300 * MIB, True)
    """
    )
    assert only(run.process.findings(kind="out-of-memory"))["bytes"] == 300 * MIB


def test_frees_in_numbas_queue_are_reserve(lab):
    run = lab.python("""
        from numba.cuda.cudadrv.driver import Memory
        kept = Memory(8 * MIB)
        for _ in range(3):
            Memory(4 * MIB)
    """)
    process = run.exact()
    assert process.device["live_bytes"] == 8 * MIB
    assert process.pool("numba")["releasable_bytes"] == 12 * MIB


def test_numba_array_that_leaks_has_its_holder(lab):
    run = lab.python("""
        from numba.cuda.cudadrv.devicearray import DeviceNDArrayBase
        results = []
        for _ in range(60):
            results.append(DeviceNDArrayBase(MIB))  # @leak
            simtorch.zeros(1)
    """)
    assert "results[" in only(run.process.findings(at="leak", kind="growing"))["held_by"]


def test_numba_leak_in_a_loop_that_allocates_nothing_else(lab):
    run = lab.python("""
        from numba.cuda.cudadrv.devicearray import DeviceNDArrayBase
        cuda = simgpu.Driver()
        fill = cuda.kernel("fill", takes="8")
        results = []
        for _ in range(60):
            results.append(DeviceNDArrayBase(MIB))  # @leak
            cuda.launch(fill, given=simgpu.arguments(results[-1].gpu_data.device_pointer.value))
    """)
    assert only(run.process.findings(at="leak", kind="growing"))["bytes"] == 60 * MIB


def test_numba_recovers_by_emptying_its_queue(lab):
    run = lab.python(
        """
        from numba.cuda.cudadrv.driver import Memory
        Memory(300 * MIB)
        kept = Memory(400 * MIB)
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024},
    )
    assert (run.exact().findings(), run.snapshots("out-of-memory")) == ([], [])


def test_unknown_version_of_numba_is_admitted(lab):
    run = lab.python("""
        from numba.cuda.cudadrv import driver
        driver.Memory(4 * MIB)
        del driver.deallocations._cons
    """)
    assert run.exact().device["live_bytes"] == 4 * MIB
    assert "version of Numba" in run.stderr


@pytest.mark.parametrize("name", ["onnxruntime", "rmm"])
def test_pool_that_cannot_be_seen_into_is_called_that(lab, name):
    run = lab.python(f"""
        simgpu.Driver().use()
        ctypes.CDLL(str(simgpu.built("pools/lib{name}.so"))).simGrow(64 * MIB)
    """)
    process = run.exact()
    assert (process.pool(name)["kind"], process.pool(name)["reserved_bytes"]) == (
        "opaque",
        64 * MIB,
    )
    assert process.device["live_bytes"] == 0


@pytest.mark.parametrize("path", ["memory_resource.so", "memory_resource/_memory_resource.abi3.so"])
def test_pool_in_rmms_python_package(lab, path):
    module = lab.folder / "rmm/pylibrmm" / path
    module.parent.mkdir(parents=True)
    shutil.copy(SIMULATOR / "pools/librmm.so", module)
    run = lab.python(f"""
        simgpu.Driver().use()
        ctypes.CDLL({str(module)!r}).simGrow(64 * MIB)
    """)
    assert run.exact().pool("rmm")["reserved_bytes"] == 64 * MIB


def test_example_of_a_declared_pool(lab):
    marks = find_marks(HERE.parent / "simulator" / "examples" / "own_pool.c")
    process = lab.run(SIMULATOR / "own_pool", marks=marks).process
    assert process.bytes(at="reply", kind="tensor") == 40 * MIB
    assert (process.device["pool_reserve_bytes"], process.device["unexplained_bytes"]) == (
        24 * MIB,
        0,
    )
    assert only(process.findings()) == only(process.findings(at="reply", kind="growing"))

    refused = lab.run(SIMULATOR / "own_pool", "100", marks=marks, status=1).process
    assert only(refused.findings(at="reply", kind="out-of-memory"))["bytes"] == MIB
    assert lab.run(SIMULATOR / "own_pool", library=None).stderr == ""


def test_blocks_go_with_their_segment_and_their_own_pool_alone(lab):
    run = lab.python(
        OWN_POOL
        + """
        first, second = call("", b"first"), call("", b"second")
        fact("same", call("", b"first") == first != second)
        segments = [grow(pool, 8 * MIB) for pool in (first, first, second)]
        for pool, segment in zip((first, first, second), segments):
            call("_alloc", pool, segment + MIB, 2 * MIB)
        driver.free(segments[0])
        call("_free", first, segments[2] + MIB)
    """
    )
    process = run.exact()
    assert run.facts["same"]
    for name in ("first", "second"):
        pool = process.pool(name)
        assert (pool["live_bytes"], pool["reserved_bytes"]) == (2 * MIB, 8 * MIB)


def test_block_outside_its_pool_is_not_counted_twice(lab):
    run = lab.python(
        OWN_POOL
        + """
        call("_alloc", call("", b"careless"), driver.alloc(8 * MIB), MIB)
    """
    )
    assert run.exact().device["live_bytes"] == 8 * MIB
    assert "careless declared blocks outside" in run.stderr


@pytest.mark.parametrize("mib", [1, 9, 1024])
def test_blocks_go_with_their_segment_from_its_first_byte_to_its_last(lab, mib):
    run = lab.python(
        OWN_POOL
        + f"""
        pool, size = call("", b"arena"), {mib} * MIB
        segments = [grow(pool, size) for _ in range(3)]
        for segment in segments:
            for offset in (*range(0, size, MIB // 2), size - 1):
                call("_alloc", pool, segment + offset, 1)
        driver.free(segments[1])
    """
    )
    assert run.exact().count(kind="tensor") == 2 * (2 * mib + 1)


@pytest.mark.parametrize(
    "name",
    [
        "onnxruntime-examples",
        "libonnxruntime",
        "librmm-build",
        "libtensorflow_ops",
        "libc10_cuda",
        "xla_cuda_plugin",
        "jaxlib/tools",
        "cupy/cuda/memory.d",
    ],
)
def test_program_in_a_folder_named_after_a_pool_is_not_that_pool(lab, name):
    folder = lab.folder / name
    folder.mkdir(parents=True)
    process = lab.run(shutil.copy(SIMULATOR / "demo", folder)).process
    elsewhere = lab.run(SIMULATOR / "demo").process
    assert process.device["pools"] == elsewhere.device["pools"]
    assert process.bytes(kind="buffer") == elsewhere.bytes(kind="buffer")
    assert [finding for finding in process.findings() if finding["fails"]]
