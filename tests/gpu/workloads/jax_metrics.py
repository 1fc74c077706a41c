"""Activations are kept with each step's metrics, amid donated parameters."""

# expect: fails
# expect: held-by history
import jax
import jax.numpy as jnp


def step(weights, batch):
    hidden = jnp.tanh(batch @ weights)
    return weights * 0.99, {"loss": hidden.mean(), "hidden": hidden}


train = jax.jit(step, donate_argnums=0)
weights = jnp.ones((512, 512))
history = []
for number in range(100):
    batch = jax.random.normal(jax.random.key(number), (256, 512))
    weights, metrics = train(weights, batch)  # expect: finding growing
    history.append(metrics)
