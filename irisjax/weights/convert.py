"""PyTorch's tensors to our modules. Every tensor must find its place, and every place its tensor."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from irisjax.errors import InputError
from irisjax.models import efficientnet
from irisjax.models.layers import Model
from irisjax.models.resnet import ResNet50
from irisjax.models.ritnet import RITnet
from irisjax.models.vgg import VGG
from irisjax.weights import store

LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """Safetensors directly; anything else as a PyTorch file, weights only. VGG's classifier is not read."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() == ".safetensors":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                names = file.keys()
                return {name: file.get_tensor(name) for name in names if not re.search(VGG.unused, name)}
        except (safetensors.SafetensorError, TypeError) as error:
            raise InputError(f"{path}: not a readable safetensors file ({error})") from error
    try:
        import torch
    except ImportError as error:
        raise InputError(f"{path}: reading PyTorch files needs the extra: pip install 'irisjax[torch]'") from error
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        tensors = state.get("state_dict", state)
        return {name.removeprefix("module."): tensor.detach().float().numpy() for name, tensor in tensors.items()}
    except Exception as error:  # torch.load has no error type of its own
        raise InputError(f"{path}: not a PyTorch file that holds weights only") from error


def recognise(tensors: Mapping[str, np.ndarray], origin: str) -> Model:
    """The empty model that the tensors' names and shapes describe."""
    if "features.0.weight" in tensors:
        name = "vgg19" if "features.34.weight" in tensors else "vgg16"
        return store.abstract(VGG, name=name, widths=len(tensors["features.0.weight"]), origin=origin)
    if "down_block1.conv1.weight" in tensors:
        return store.abstract(RITnet)
    if "layer1.0.conv3.weight" in tensors:
        return store.abstract(ResNet50, origin=origin)
    blocks = sum(name.endswith("_depthwise_conv.weight") for name in tensors)
    for variant in range(len(efficientnet.SCALES)):
        last = tensors.get(f"encoder._blocks.{blocks - 1}._bn2.weight", ())
        if (efficientnet.block_count(variant), efficientnet.scaled_width(320, variant)) == (blocks, len(last)):
            return store.abstract(efficientnet.EfficientUNet, variant=variant)
    raise InputError(f"{origin}: not VGG16, VGG19, ResNet50, RITnet or an EfficientNet U-Net")


def torch_name(model: Model, name: str) -> str:
    for pattern, replacement in getattr(model, "renames", ()):
        name = re.sub(pattern, replacement, name)
    owner, _, leaf = name.rpartition(".")
    return f"{owner}.{LEAVES[leaf]}"


def convert(tensors: Mapping[str, np.ndarray], origin: str) -> Any:
    """The model that the tensors belong to. Only ImageNet heads and batch counters may be left over."""
    model, arrays, left = recognise(tensors, origin), {}, dict(tensors)
    for name, wanted in store.arrays_of(model).items():
        if (tensor := left.pop(theirs := torch_name(model, name), None)) is None:
            raise InputError(f"{origin}: the tensor {theirs} is missing")
        arrays[name] = tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor
        if arrays[name].shape != wanted.shape:
            raise InputError(f"{origin}: the tensor {theirs} has the unexpected shape {list(tensor.shape)}")
    spare = f"{getattr(model, 'unused', '$^')}|num_batches_tracked$"
    if unused := sorted(name for name in left if not re.search(spare, name)):
        raise InputError(f"{origin}: {len(unused)} tensors have no place in {type(model).__name__}: {unused[0]}, ...")
    return store.fill(model, arrays)
