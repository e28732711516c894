"""The latest state of a training run, kept by Orbax's `CheckpointManager`."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from irisjax.errors import InputError
from irisjax.training.loop import History, State
from irisjax.weights import store


def named_leaves(state: State) -> dict[str, Any]:
    """Return a state's arrays by their paths, such as `optimiser.0.mu.out.kernel.value`."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def _state_from(arrays: dict[str, np.ndarray], like: State) -> State:
    """Put each array where `like` has the array of that name. Raise `ValueError` unless they agree."""
    wanted = named_leaves(like)
    if wanted.keys() != arrays.keys():
        raise ValueError("the arrays have other names")
    leaves = [store.from_stored(arrays[name], like=leaf) for name, leaf in wanted.items()]
    if [leaf.shape for leaf in leaves] != [leaf.shape for leaf in wanted.values()]:
        raise ValueError("the arrays have other shapes")
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _manager(folder: Path, read_only: bool) -> Any:
    import orbax.checkpoint as ocp

    options = ocp.CheckpointManagerOptions(
        max_to_keep=None if read_only else 1,
        cleanup_tmp_directories=not read_only,
        create=False,
        enable_async_checkpointing=False,
        **store.orbax_options(),
    )
    return ocp.CheckpointManager(folder.resolve(), options=options)


def save_checkpoint(folder: Path, state: State, history: History) -> None:
    """Store the state at the history's last step, and remove the one before."""
    import orbax.checkpoint as ocp

    arrays = {name: store.to_stored(leaf) for name, leaf in named_leaves(state).items()}
    progress = {"history": history, "digest": store.digest(arrays)}
    items = ocp.args.Composite(state=ocp.args.PyTreeSave(arrays), progress=ocp.args.JsonSave(progress))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _manager(folder, read_only=False) as manager:
            manager.save(int(history[-1]["step"]), args=items)
    except ValueError as error:
        raise store.write_failure(error, folder) from error


def _read_latest(folder: Path, like: State) -> tuple[State, History] | None:
    import orbax.checkpoint as ocp

    with _manager(folder, read_only=True) as manager:
        if manager.latest_step() is None:
            return None
        items = ocp.args.Composite(state=ocp.args.PyTreeRestore(), progress=ocp.args.JsonRestore())
        saved = manager.restore(manager.latest_step(), args=items)
    if store.digest(saved.state) != saved.progress["digest"]:
        raise ValueError("the arrays do not match their checksum")
    return _state_from(saved.state, like), saved.progress["history"]


def load_checkpoint(folder: Path, like: State) -> tuple[State, History] | None:
    """Return the latest state, shaped as `like`, and its history.

    A checkpoint that cannot be used is refused and left as it is, since a fault of the disk may pass.
    """
    try:
        return _read_latest(folder, like) if folder.exists() else None
    except Exception as error:  # Orbax raises plain Exception for unreadable data
        advice = "run the command again, or remove that folder to train from the start"
        raise InputError(f"{folder}: the checkpoint cannot be read or is damaged; {advice}") from error
