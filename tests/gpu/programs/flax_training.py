"""flax_training.py linen|nnx [local]: a few steps with Adam. A local model is gone by exit."""

import sys

import jax
import jax.numpy as jnp
import optax
from flax import linen, nnx
from flax.training.train_state import TrainState


def with_linen():
    model = linen.Sequential([part for _ in range(4) for part in (linen.Dense(1024), linen.tanh)])
    variables = model.init(jax.random.key(0), jnp.ones((1, 1024)))
    state = TrainState.create(apply_fn=model.apply, params=variables, tx=optax.adam(1e-3))

    @jax.jit
    def step(state, x):
        grads = jax.grad(lambda params: model.apply(params, x).mean())(state.params)
        return state.apply_gradients(grads=grads)

    for _ in range(4):
        state = step(state, jnp.ones((8192, 1024)))
    return jax.block_until_ready(state)


def with_nnx():
    rngs = nnx.Rngs(0)
    layers = [nnx.Linear(1024, 1024, rngs=rngs) for _ in range(4)]
    model = nnx.Sequential(*[part for layer in layers for part in (layer, nnx.tanh)])
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimizer, x):
        optimizer.update(model, nnx.grad(lambda model: model(x).mean())(model))

    for _ in range(4):
        step(model, optimizer, jnp.ones((8192, 1024)))
    jax.block_until_ready(nnx.state(model))
    return model, optimizer


kept = with_linen() if sys.argv[1] == "linen" else with_nnx()
if "local" in sys.argv:
    del kept
print("fact weights", 4 * 4 * 1025 * 1024)
