"""The papers' heads on frozen features: two hidden layers with ReLU and dropout."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model
from irisjax.ops.checks import check_float


class Head(Model):
    """Standardises `inputs` features by a stored centre and spread, and maps them to `outputs` values."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float = 0.5, *, rngs: nnx.Rngs) -> None:
        super().__init__(inputs=inputs, hidden=hidden, outputs=outputs, dropout=dropout)
        self.dropout = nnx.Dropout(dropout)
        self.centre = nnx.BatchStat(jnp.zeros(inputs))
        self.spread = nnx.BatchStat(jnp.ones(inputs))
        self.hidden = nnx.List([nnx.Linear(inputs, hidden, rngs=rngs), nnx.Linear(hidden, hidden, rngs=rngs)])
        self.out = nnx.Linear(hidden, outputs, rngs=rngs)

    def _outputs(self, features: Array, key: Array | None = None) -> Array:
        x = (features - self.centre[...]) / self.spread[...]
        for number, layer in enumerate(self.hidden):
            x = nnx.relu(layer(x))
            if key is not None:
                x = self.dropout(x, rngs=jax.random.fold_in(key, number))
        return self.out(x)

    def __call__(self, features: Float[Array, "B F"], keys: Array | None = None) -> Float[Array, "B O"]:
        """Return the outputs. Dropout is on if each row has a random key, and does not depend on the row's batch."""
        check_float("features", features, f"... {self.centre.shape[0]}")
        return self._outputs(features) if keys is None else jax.vmap(self._outputs)(features, keys)
