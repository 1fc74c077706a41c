"""Releases of CUDA and of the frameworks that differ from the usual stand-ins."""

import shutil
import sys
import zipfile

import pytest
from harness import HERE, MIB, SIMULATOR, only

RELEASES = SIMULATOR / "torch-releases"
BACKWARD = """
    a = simtorch.zeros(MIB, requires_grad=True)
    (a * 2).sum().backward()  # @backward
"""


def with_release(lab, release):
    shutil.copy(RELEASES / f"libtorch_cpu-{release}.so", lab.folder / "libtorch_python.so")
    return {"LD_LIBRARY_PATH": f"{lab.folder}:{SIMULATOR}"}


def installed(lab, release):
    folder = lab.folder / "site" / "torch" / "lib"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("raise SystemExit('imported')")
    shutil.copy(RELEASES / f"libtorch_cpu-{release}.so", folder / "libtorch_cpu.so")
    shutil.copy(SIMULATOR / "libc10.so", folder)
    return folder


def test_backward_keeps_its_line_in_pytorch_2_16(lab):
    process = lab.python(BACKWARD, env=with_release(lab, "2.16")).exact()
    assert process.bytes(at="backward", kind="tensor") == 4 * MIB
    assert process["notes"] == []


def test_report_says_when_a_hook_is_missing(lab):
    process = lab.python(BACKWARD, env=with_release(lab, "unknown")).exact()
    assert process.bytes(at="backward", kind="tensor") == 0
    assert only(process["notes"]).endswith("libtorch_cpu.so, so backward passes have no line")


@pytest.mark.parametrize(
    ("release", "said"), [("2.16", "has all the functions"), ("unknown", "passes have no line")]
)
def test_doctor_says_when_a_hook_is_missing(lab, release, said):
    env = {"PYTHONPATH": installed(lab, release).parents[1]}
    run = lab.command("doctor", "--", sys.executable, env=env, status=None)
    assert said in " ".join(run.stdout.split())


@pytest.mark.parametrize(
    ("release", "status", "said"), [("2.16", 0, "has them all"), ("unknown", 1, "have no line")]
)
def test_script_checks_a_wheel(lab, release, status, said):
    with zipfile.ZipFile(lab.folder / "torch-9.whl", "w") as wheel:
        for library in installed(lab, release).iterdir():
            wheel.write(library, f"torch/lib/{library.name}")
    script = HERE.parents[1] / "scripts" / "check-upstream"
    run = lab.run(sys.executable, script, "torch-9.whl", library=None, status=status)
    assert said in run.stdout


SLEEP = """
    weights = simtorch.empty(5 * MIB)  # @weights
    cu, address = simgpu.Driver(), weights.data_ptr()
    def sleep():
        handle = cu.get("cuMemRetainAllocationHandle", address)
        cu.call("cuMemUnmap", address, 20 * MIB)
        for _ in range(2):
            cu.call("cuMemRelease", handle)
    def wake():
        handle = cu.get("cuMemCreate", 20 * MIB, location(0), 0)
        cu.call("cuMemMap", address, 20 * MIB, 0, handle, 0)
"""


@pytest.mark.parametrize(
    ("steps", "live_mib", "reserve_mib"),
    [
        ("sleep()", 0, 0),
        ("sleep(); wake()", 20, 0),
        ("for _ in range(3): sleep(); wake()", 20, 0),
        ("sleep(); del weights; wake()", 0, 20),
        ("sleep(); wake(); del weights", 0, 20),
    ],
)
def test_pages_unmapped_under_live_tensors_as_in_vllms_sleep(lab, steps, live_mib, reserve_mib):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    process = lab.python(f"{SLEEP}    {steps}", env=env).exact()
    assert process.bytes(at="weights", kind="tensor") == live_mib * MIB
    assert process.device["live_bytes"] == live_mib * MIB
    assert process.device["pool_reserve_bytes"] == reserve_mib * MIB


def test_locality_domain_is_device_memory(lab):
    run = lab.python("""
        cu = simgpu.Driver()
        cu.use()
        cu.get("cuMemCreate", 20 * MIB, words(1, 0, 6, 1 << 8), 0)  # @made
    """)
    assert run.exact().bytes(at="made", kind="buffer") == 20 * MIB


def test_graph_calls_of_cuda_13_4(lab):
    run = lab.python("""
        cu = simgpu.Driver()
        cu.use()
        stream, graph = cu.get("cuStreamCreate", 0), cu.get("cuGraphCreate", 0)
        cu.get("cuGraphAddNode_v3", graph, 0, 0, 0, wides(10, 0, 1, 1, *[0] * 11, MIB))  # @node
        cu.call("cuStreamBeginRecaptureToGraph", stream, 2, graph, 0, 0)
        captured = simtorch.empty(5 * MIB)
        cu.call("cuStreamEndCapture", stream, wides())
        del captured
        cu.call("cuGraphLaunch", cu.get("cuGraphInstantiateWithFlags", graph, 0), 0)
    """)
    process = run.exact()
    assert process.bytes(at="node", kind="buffer") == MIB
    assert process.pool("torch")["releasable_bytes"] == 0


@pytest.mark.parametrize("library", ["libtensorflow_framework.so", "xla_cuda_plugin.so"])
def test_a_custom_operations_own_memory_is_a_buffer_and_can_leak(lab, library):
    run = lab.python(f"""
        cu = simgpu.Driver()
        cu.use()
        kernel = cu.kernel("step")
        framework = ctypes.CDLL(str(simgpu.built("pools/{library}")))
        operation = ctypes.CDLL(str(simgpu.built("pools/libcustom_operation.so"))).simGrow
        for _ in range(60):
            framework.simRunCustom(operation, ctypes.c_size_t(2 * MIB))  # @custom
            cu.launch(kernel)
    """)
    assert run.exact().bytes(at="custom", kind="buffer") == 120 * MIB
    assert only(run.process.findings(at="custom"))["kind"] == "growing"
