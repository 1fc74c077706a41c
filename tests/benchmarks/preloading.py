"""The environment of a benchmark's processes."""

import os


def environment(build, folder, traced=True):
    """Whatever is preloaded already, such as a part of the simulator, comes after the library."""
    preloads = [str(build / "src/libgpumemtrace.so")] * traced + [os.environ.get("LD_PRELOAD", "")]
    return os.environ | {
        "LD_PRELOAD": " ".join(preloads),
        "GPUMEMTRACE_DIR": str(folder),
        "GPUMEMTRACE_QUIET": "1",
        "OMP_NUM_THREADS": "1",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.03",
    }
