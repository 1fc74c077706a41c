import json

import jax
import jax.numpy as jnp
import numpy
from figures import compare, of_jax

made = jnp.ones((1024, 1024))  # @made
copied = jax.device_put(numpy.ones(3 << 18, dtype=numpy.float32))  # @copied
small = [jnp.zeros(size) for size in (1, 1000, 77777)]
compare("filled", jax=of_jax(jax))

update = jax.jit(lambda weights: (weights * 2, weights.sum()), donate_argnums=0)
state = jnp.zeros((2048, 1024))  # @donated
for _ in range(5):
    state, total = update(state)  # @updated
same = jax.jit(lambda x: (x, x))(made)
alias = jax.device_put(made, may_alias=True)
compare("donated", jax=of_jax(jax))

copied.delete()
del small, same, alias
compare("deleted", jax=of_jax(jax))

slow = jax.jit(lambda x: jax.lax.fori_loop(0, 40, lambda _, y: jnp.tanh(y @ y), x, unroll=True))
square = slow(jnp.ones((8192, 8192), dtype=jnp.bfloat16)).block_until_ready()
result = slow(square)
print("fact ready_at_dispatch", json.dumps(result.is_ready()))
result.block_until_ready()
