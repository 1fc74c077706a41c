"""Batches are put on the GPU one by one, and then trained on."""

# expect: passes
import jax
import jax.numpy as jnp
import numpy

batches = [jnp.asarray(numpy.ones((256, 512), dtype=numpy.float32)) for _ in range(60)]
gradient = jax.jit(jax.grad(lambda weights, batch: jnp.tanh(batch @ weights).sum()))
weights = jnp.zeros((512, 512))
for batch in batches * 3:
    weights -= 0.01 * gradient(weights, batch)
