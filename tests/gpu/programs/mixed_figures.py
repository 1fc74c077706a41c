import cupy
import jax
import jax.numpy as jnp
import torch
from figures import compare, of_cupy, of_jax, of_torch

tensor = torch.randn(1024, 1024, device="cuda")  # @torch
array = cupy.ones((1024, 2048), dtype=cupy.float32)  # @cupy
weights = jnp.ones((1024, 3072))  # @jax
products = [tensor @ tensor, array @ array.T, weights @ weights.T]
borrowed = [cupy.from_dlpack(tensor), torch.from_dlpack(weights), jnp.from_dlpack(array)]
pool = cupy.get_default_memory_pool()
compare("together", torch=of_torch(torch), cupy=of_cupy(pool), jax=of_jax(jax))
