"""A request that the pool cannot meet, which the program survives."""

# expect: passes
import jax
import jax.numpy as jnp

try:
    jnp.ones(1 << 32, dtype=jnp.float32).block_until_ready()  # expect: finding out-of-memory
except (jax.errors.JaxRuntimeError, ValueError):
    jnp.ones(1 << 20).block_until_ready()
