"""One small adapter for each network, which prepares its pictures and turns its output into `Prediction`s."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt8

from irisjax.errors import InputError
from irisjax.eye import SCLERA
from irisjax.models.efficientnet import EfficientUNet
from irisjax.models.ritnet import RITnet
from irisjax.models.unet import SIDE, UNet, margins_of
from irisjax.parallel.devices import DeviceMap
from irisjax.segmentation.fitting import Beliefs, Judgement, Prediction
from irisjax.segmentation.windows import shrink

PRECISION = "highest"  # labels and statuses are thresholds, which should fall alike on every device
MARGIN_ZERO, MARGIN_STEPS = 128, 8  # a margin travels as a byte: its zero, and the steps to a unit of logit
MAX_NATIVE_SIDE = 960  # pixels; the published networks see larger pictures reduced to this
RITNET_GAMMA = (255 * np.linspace(0, 1, 256) ** 0.8).astype(np.uint8)


class Adapter(ABC):
    """What a segmenter needs of a network. To add one, write such an adapter and list it in `ADAPTERS`."""

    devices: DeviceMap
    looks_closely = False  # whether it is shown the part about the eye, and not all of a camera's view

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """Return an 8-bit picture with the contrast that the network was trained on."""
        return image

    @abstractmethod
    def predict(self, images: Sequence[np.ndarray]) -> list[Prediction]:
        """Return a prediction for each 8-bit picture `[H, W]`. The pictures may be of any sizes."""


def _unet_outputs(model: UNet, images: UInt8[Array, "B H W"]) -> tuple[Array, Array, Array]:
    """Return the margins as bytes, the beliefs and any verdicts. Unlike labels, margins can be enlarged smoothly."""
    with jax.default_matmul_precision(PRECISION):
        logits, status_logits = model(images / jnp.float32(255))
        margins = margins_of(logits)
        verdicts = jax.nn.sigmoid(model.judge(margins, status_logits)) if model.judges else status_logits[:, :0]
    as_bytes = jnp.clip(MARGIN_ZERO + MARGIN_STEPS * margins, 0, 255).astype(jnp.uint8)
    return as_bytes, jax.nn.softmax(status_logits[:, : len(Beliefs._fields)]), verdicts


def _prediction(image: np.ndarray, margins: np.ndarray, beliefs: np.ndarray, verdicts: np.ndarray) -> Prediction:
    """Return labels of the picture's size. A pixel's class is the number of nested regions that hold it."""
    opening, disc, pupil = (cv2.resize(margin, image.shape[::-1]) >= MARGIN_ZERO for margin in margins)
    whole = SCLERA + disc.view(np.uint8) + (disc & pupil)
    judgement = Judgement(whole, *verdicts.tolist()) if len(verdicts) else None
    return Prediction(whole * opening, Beliefs(*beliefs.tolist()), judgement)


class UNetAdapter(Adapter):
    """Our own network, which sees every picture at `SIDE` by `SIDE` pixels."""

    def __init__(self, model: UNet) -> None:
        self.devices = DeviceMap(_unet_outputs, model, cpu_batch=1, item_megabytes=4, convolves=True)
        self.looks_closely = model.judges

    def predict(self, images: Sequence[np.ndarray]) -> list[Prediction]:
        """Return a prediction for each picture."""
        outputs = self.devices(np.stack([shrink(image, (SIDE, SIDE)) for image in images]))
        return list(map(_prediction, images, *outputs))


class _FullSizeAdapter(Adapter):
    """A published network, which sees pictures at their own size, padded to a multiple of `step` pixels."""

    step: int
    padding: Literal["edge", "constant"]

    def predict(self, images: Sequence[np.ndarray]) -> list[Prediction]:
        """Return a prediction for each picture. Those of one size go through the network together."""
        predictions: dict[int, Prediction] = {}
        for shape in {image.shape for image in images}:
            numbers = [number for number, image in enumerate(images) if image.shape == shape]
            labels = self._labels([images[number] for number in numbers], shape)
            predictions.update(zip(numbers, map(Prediction, labels), strict=True))
        return [predictions[number] for number in range(len(images))]

    def _labels(self, images: Sequence[np.ndarray], shape: tuple[int, ...]) -> list[np.ndarray]:
        scale = min(1, MAX_NATIVE_SIDE / max(shape))
        height, width = (max(int(side * scale), 1) for side in shape)
        spare_rows, spare_columns = -height % self.step, -width % self.step
        top, left = spare_rows // 2, spare_columns // 2
        stack = np.stack([self.prepare(shrink(image, (height, width))) for image in images])
        padded = np.pad(stack, [(0, 0), (top, spare_rows - top), (left, spare_columns - left)], self.padding)
        labels = self.devices(padded)[:, top : top + height, left : left + width]
        return [cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) for plane in labels]


def ritnet_contrast(image: np.ndarray) -> np.ndarray:
    """Return an 8-bit picture after RITnet's gamma and local histogram equalisation (Chaudhary et al. 2019)."""
    return cv2.createCLAHE(clipLimit=1.5, tileGridSize=(8, 8)).apply(cv2.LUT(image, RITNET_GAMMA))


def _ritnet_labels(model: RITnet, images: UInt8[Array, "B H W"]) -> UInt8[Array, "B H W"]:
    with jax.default_matmul_precision(PRECISION):
        logits, _ = model(images / jnp.float32(255))
    return logits.argmax(-1).astype(jnp.uint8)


class RITnetAdapter(_FullSizeAdapter):
    """RITnet. It needs multiples of 16 pixels, and a coarser step means fewer sizes to compile for."""

    step = 80
    padding = "edge"

    def __init__(self, model: RITnet) -> None:
        self.devices = DeviceMap(_ritnet_labels, model, cpu_batch=1, item_megabytes=1500, convolves=True)

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """Return `ritnet_contrast` of the picture."""
        return ritnet_contrast(image)


def _mirror_averaged_labels(model: EfficientUNet, images: UInt8[Array, "B H W"]) -> UInt8[Array, "B H W"]:
    pixels = images / jnp.float32(255)
    with jax.default_matmul_precision(PRECISION):
        logits, _ = model(pixels)
        mirrored, _ = model(jnp.flip(pixels, 2))
    return (logits + jnp.flip(mirrored, 2)).argmax(-1).astype(jnp.uint8)


class EfficientUNetAdapter(_FullSizeAdapter):
    """The papers' U-Net on EfficientNet, which is shown each picture and its mirror image."""

    step = 32
    padding = "constant"

    def __init__(self, model: EfficientUNet) -> None:
        self.devices = DeviceMap(_mirror_averaged_labels, model, cpu_batch=1, item_megabytes=1500, convolves=True)


ADAPTERS = {UNet: UNetAdapter, RITnet: RITnetAdapter, EfficientUNet: EfficientUNetAdapter}


def adapter_for(model: Any) -> Adapter:
    """Return the adapter of a model whose class is in `ADAPTERS`."""
    for kind, adapter in ADAPTERS.items():
        if isinstance(model, kind):
            return adapter(model)
    raise InputError(f"a segmenter's model must be a {' or '.join(kind.__name__ for kind in ADAPTERS)}")
