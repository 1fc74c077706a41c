"""out_of_memory.py's counterpart for JAX and CuPy."""

import json
import os
import subprocess
import sys

CHANGE = json.loads(sys.argv[2]) if len(sys.argv) > 2 else {}
LIMIT = int(os.environ.get("LIMIT_MIB", "0")) << 20


def limit_jax():
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits", "-i", "0"]
    capacity = int(subprocess.check_output(query)) << 20
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str((LIMIT or 6 << 30) / capacity)
    # Otherwise XLA recomputes just enough to fit, and a saving cannot be measured.
    os.environ["XLA_FLAGS"] = "--xla_disable_hlo_passes=rematerialization"


def jax_step():
    limit_jax()
    import jax
    import jax.numpy as jnp

    def loss(layers, x):
        for layer in layers:
            x = jnp.tanh(x @ layer)
        return x.mean()

    layers = [jnp.eye(256) for _ in range(24)]
    step = jax.jit(jax.grad(loss))
    for _ in range(2):
        jax.block_until_ready(step(layers, jnp.ones((65_536 // CHANGE.get("divisor", 1), 256))))


def jax_results():
    limit_jax()
    import jax
    import jax.numpy as jnp

    results = []
    for step in range(100):
        result = (jnp.ones((1024, 4096)) * step).block_until_ready()
        results.append(jax.device_get(result) if "move" in CHANGE else result)


def cupy_results():
    import cupy

    cupy.get_default_memory_pool().set_limit(LIMIT)
    results = []
    for step in range(100):
        result = cupy.ones((1024, 4096), cupy.float32) * step
        results.append(result.get() if "move" in CHANGE else result)


try:
    globals()[sys.argv[1]]()
except Exception as error:
    if "out of memory" not in str(error).lower():
        raise
    print("fact fits false")
else:
    print("fact fits true")
