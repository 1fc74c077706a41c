"""crowded.py jax|process|alone: asks for half of the GPU while something else has most of it."""

import subprocess
import sys

import torch

HOG = """
import sys, torch
kept = torch.empty(torch.cuda.mem_get_info()[0] // 4 * 3, dtype=torch.uint8, device="cuda")
print(flush=True)
sys.stdin.read()
"""

if sys.argv[1] == "jax":
    import jax.numpy as jnp

    jnp.ones(8).block_until_ready()
elif sys.argv[1] == "process":
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    hog = subprocess.Popen(["env", "LD_PRELOAD=", sys.executable, "-c", HOG], **pipes)
    hog.stdout.readline()
try:
    torch.empty(torch.cuda.mem_get_info()[1] // 2, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    print("fact fits false")
else:
    print("fact fits true")
