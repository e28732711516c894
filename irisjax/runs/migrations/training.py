"""The checkpoints of release 0.2.0, whose arrays have numbers in place of names. Only a model can name them."""

from contextlib import suppress
from pathlib import Path

import jax
from flax import nnx

from irisjax.data.files import remove
from irisjax.errors import InputError
from irisjax.runs.checkpoints import save_checkpoint
from irisjax.runs.migrations import CHECKPOINTS
from irisjax.training.loop import Loop, State
from irisjax.weights import store


def name_old_checkpoint(out: Path, new_folder: Path, loop: Loop) -> None:
    """If the output holds such checkpoints, store the latest in `new_folder`, and remove them."""
    checkpoints = sorted(out.glob(CHECKPOINTS))
    if not checkpoints:
        return
    arrays, description = store.load_arrays(checkpoints[-1])
    leaves = [arrays[number] for number in sorted(arrays)]
    wanted, structure = jax.tree.flatten((loop.state.parameters, loop.state.optimiser))
    if [leaf.shape for leaf in leaves] != [leaf.shape for leaf in wanted]:
        raise InputError(f"{checkpoints[-1]}: belongs to another model or optimiser")
    variables = loop.state.variables
    with suppress(InputError):  # they lack a model's fixed arrays, which may round otherwise when computed anew
        variables = nnx.state(store.load_parameters(loop.plan.model, out), nnx.Not(nnx.Param))
    parameters, optimiser = jax.tree.unflatten(structure, leaves)
    save_checkpoint(new_folder, State(parameters, optimiser, variables), description["history"])
    for checkpoint in checkpoints:
        remove(checkpoint)
