import ctypes

import pytest
from machine import Machine


def count_gpus():
    """By NVML, which makes no context in the process that runs the tests."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return 0
    count = ctypes.c_uint()
    if nvml.nvmlInit_v2() == 0:
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    return count.value


@pytest.fixture
def gpu(tmp_path):
    if not count_gpus():
        pytest.skip("there is no NVIDIA GPU")
    return Machine(tmp_path)


# These are programs that the tests run.
collect_ignore = ["growth", "harmless", "programs", "suite", "workloads"]
