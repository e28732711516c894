"""The papers' heads on frozen features: two hidden layers with ReLU and dropout."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model


class Head(Model):
    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float = 0.5, *, rngs: nnx.Rngs) -> None:
        super().__init__(inputs=inputs, hidden=hidden, outputs=outputs, dropout=dropout)
        self.dropout = dropout
        self.centre, self.spread = nnx.BatchStat(jnp.zeros(inputs)), nnx.BatchStat(jnp.ones(inputs))
        self.hidden = nnx.List([nnx.Linear(inputs, hidden, rngs=rngs), nnx.Linear(hidden, hidden, rngs=rngs)])
        self.out = nnx.Linear(hidden, outputs, rngs=rngs)

    def __call__(self, features: Float[Array, "B F"], keys: Array | None = None) -> Float[Array, "B O"]:
        """With one key per row, dropout is on."""
        x = (features - self.centre[...]) / self.spread[...]
        for number, layer in enumerate(self.hidden):
            x = nnx.relu(layer(x))
            if keys is not None and self.dropout:
                draws = jax.vmap(lambda key: jax.random.uniform(key, (2, self.out.in_features)))(keys)
                x = x * (draws[:, number] >= self.dropout) / (1 - self.dropout)
        return self.out(x)
