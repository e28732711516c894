"""Checkpoints: a folder with `model.json` and the parameters in Orbax's format."""

import hashlib
import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from irisjax.data.files import atomic_write, read_json, write_json
from irisjax.errors import InputError
from irisjax.models.layers import Model, ShapesOnly

M = TypeVar("M", bound=nnx.Module)

FORMAT = 1
DESCRIPTION_FILE = "model.json"
ARRAYS_FOLDER = "arrays"
MODEL_FOLDER = "model"  # where a training run leaves its checkpoint
DIGEST_LENGTH = 16
# The kinds of model that `load_model` can build, and their modules in `irisjax.models`.
MODULES = {
    "UNet": "unet",
    "Detector": "unet",
    "RITnet": "ritnet",
    "EfficientUNet": "efficientnet",
    "VGG": "vgg",
    "ResNet50": "resnet",
    "GazeNetwork": "resnet",
    "Argus": "argus",
    "StyleNetwork": "style_network",
    "Head": "heads",
}


def shipped(name: str) -> Path:
    """Return a checkpoint that comes with the package. They lie inside it in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    home = package if (package / "checkpoints").is_dir() else package.parent
    return home / "checkpoints" / name


def _is_random_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def to_stored(leaf: Any) -> np.ndarray:
    """Return an array as NumPy's, which opens on any number of devices. A random key is stored as its bits."""
    return np.asarray(jax.random.key_data(leaf) if _is_random_key(leaf) else leaf)


def from_stored(stored: np.ndarray, like: Any) -> Any:
    """Undo `to_stored`, for an array with the type of `like`."""
    if _is_random_key(like):
        return jax.random.wrap_key_data(jnp.asarray(stored))
    return np.asarray(stored, like.dtype)


def _variables_of(model: nnx.Module) -> dict[str, nnx.Variable]:
    variables = {}
    for path, node in nnx.iter_graph(model):
        if isinstance(node, nnx.Variable):
            variables[".".join(map(str, path))] = node
    return variables


def arrays_of(model: nnx.Module) -> dict[str, Any]:
    """Return a module's arrays by name, such as `hidden.0.kernel`."""
    return {name: variable.get_value() for name, variable in _variables_of(model).items()}


def abstract(kind: type[M], **config: Any) -> M:
    """Return one of our models with shapes in place of its arrays, for `fill` to complete."""
    return nnx.eval_shape(lambda: kind(**config, rngs=ShapesOnly()))  # type: ignore[call-arg]


def fill(model: M, arrays: Mapping[str, np.ndarray]) -> M:
    """Put each of the named arrays in its place in the model, and return the model."""
    for name, variable in _variables_of(model).items():
        variable.set_value(jax.device_put(from_stored(arrays[name], like=variable.get_value())))
    return model


def digest(arrays: Mapping[str, Any]) -> str:
    """Return a checksum of named arrays."""
    sha = hashlib.sha256()
    for name in sorted(arrays):
        sha.update(np.ascontiguousarray(to_stored(arrays[name])).view(np.uint8).data)
    return sha.hexdigest()[:DIGEST_LENGTH]


def model_digest(model: nnx.Module) -> str:
    """Return the checksum of a model's arrays, as its checkpoint records it."""
    return digest(arrays_of(model))


def orbax_options() -> dict[str, Any]:
    """Return how Orbax is to write: waiting for no other host, and renaming no folder, which a bucket cannot."""
    import orbax.checkpoint as ocp

    host = jax.process_index()
    return {
        "multiprocessing_options": ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host}),
        "temporary_path_class": ocp.path.atomicity.CommitFileTemporaryPath,
    }


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    options = orbax_options()
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=options["multiprocessing_options"])
    return ocp.Checkpointer(handler, **options)


def write_failure(error: ValueError, folder: Path) -> OSError:
    """Return as an `OSError` what Orbax reports as a `ValueError`, such as a full disk."""
    cause, _, _details = str(error).partition(" [")
    return OSError(None, cause, str(folder))


def save_arrays(folder: Path, arrays: Mapping[str, Any], description: Mapping[str, Any]) -> None:
    """Write a new checkpoint, whole or not at all. The description goes to `model.json`, with a checksum."""
    arrays = {name: to_stored(array) for name, array in arrays.items()}
    with atomic_write(folder) as draft:
        write_json(draft / DESCRIPTION_FILE, {"format": FORMAT, **description, "digest": digest(arrays)})
        try:
            _checkpointer().save((draft / ARRAYS_FOLDER).resolve(), arrays)
        except ValueError as error:
            raise write_failure(error, folder) from error
        for marker in draft.rglob("commit_success.txt"):
            marker.write_text("")  # Orbax writes the absolute path there


def describe(folder: Path) -> dict[str, Any]:
    """Return what a checkpoint's `model.json` holds."""
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder}: not a checkpoint (it has no {DESCRIPTION_FILE})")
    description = read_json(folder / DESCRIPTION_FILE)
    if not isinstance(description, dict) or "format" not in description:
        raise InputError(f"{folder}: not a checkpoint (irisjax did not write its {DESCRIPTION_FILE})")
    if description["format"] != FORMAT:
        found = description["format"]
        raise InputError(f"{folder}: has format {found}, and this irisjax reads {FORMAT}; upgrade irisjax")
    return description


def load_arrays(folder: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return a checkpoint's arrays, checked against their checksum, and its description."""
    description = describe(folder)
    try:
        arrays = _checkpointer().restore((folder / ARRAYS_FOLDER).resolve())
    except Exception as error:  # Orbax raises plain Exception for unreadable data
        raise InputError(f"{folder}: the checkpoint is damaged (its arrays cannot be read)") from error
    if digest(arrays) != description.get("digest"):
        raise InputError(f"{folder}: the checkpoint is damaged (its arrays do not match their checksum)")
    return arrays, description


def save_model(folder: Path, model: nnx.Module, /, **notes: Any) -> None:
    """Write any Flax module as a new checkpoint. `notes` say what it was trained on and must be used with."""
    config = model.config if isinstance(model, Model) else None
    save_arrays(folder, arrays_of(model), {"kind": type(model).__name__, "config": config, "notes": notes})


def checkpoint_in(folder: Path) -> Path:
    """Return the finished model of a training run, or else the folder itself."""
    return folder / MODEL_FOLDER if (folder / MODEL_FOLDER).is_dir() else folder


def _check_fit(folder: Path, model: nnx.Module, arrays: Mapping[str, np.ndarray]) -> None:
    wanted = arrays_of(model)
    for name in sorted(wanted.keys() | arrays.keys()):
        in_both = name in wanted and name in arrays
        if not in_both or (wanted[name].shape != arrays[name].shape and not _is_random_key(wanted[name])):
            raise InputError(f"{folder}: does not fit this {type(model).__name__}; they differ in {name}")


def load_parameters(model: M, folder: Path | str) -> M:
    """Return a copy of any Flax module, with the arrays of a checkpoint or of a finished training run."""
    checkpoint = checkpoint_in(Path(folder))
    arrays, _ = load_arrays(checkpoint)
    _check_fit(checkpoint, model, arrays)
    return fill(nnx.clone(model), arrays)


def load_model(folder: Path, *kinds: str) -> tuple[Any, dict[str, Any]]:
    """Return the model in a checkpoint or training run, which must be of one of the kinds, and its notes.

    The notes include the model's checksum as `digest`.
    """
    folder = checkpoint_in(folder)
    kind = describe(folder).get("kind")
    if kind not in kinds:
        raise InputError(f"{folder}: holds a {kind}, where a {' or '.join(kinds)} is needed")
    arrays, description = load_arrays(folder)
    module = importlib.import_module(f"irisjax.models.{MODULES[kind]}")
    try:
        model = abstract(getattr(module, kind), **description["config"])
        notes = description["notes"] | {"digest": description["digest"]}
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder}: the checkpoint is damaged (its {DESCRIPTION_FILE} describes no {kind})") from error
    _check_fit(folder, model, arrays)
    return fill(model, arrays), notes
