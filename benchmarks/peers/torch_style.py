"""Style transfer in PyTorch, written to the recipe of the style paper's authors.

It has three colour channels, VGG run on to pool5, torch's L-BFGS (history 100, step 1, no line search) in blocks of
20 evaluations, pixels clamped to [0, 1], and a conversion to grey at the end.
"""

import sys
import time
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

MEAN = torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)
GREY = torch.tensor([0.2989, 0.587, 0.114]).view(1, 3, 1, 1)
VGG16_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # indices among torchvision's `features`
STYLE_LAYERS = (0, 5, 10, 17)
CONTENT_LAYER = 19
POOL5 = 30
BETA = 128
EPOCHS = 200


class Targets(NamedTuple):
    """The content image's maps, and the style image's means and deviations for each layer."""

    content: Tensor
    style: list[tuple[Tensor, Tensor]]


def colour(images: np.ndarray) -> Tensor:
    """Return one grey image, or a batch, as `[B, 3, H, W]`."""
    grey = torch.tensor(images, dtype=torch.float32).reshape(-1, 1, *images.shape[-2:])
    return grey.expand(-1, 3, -1, -1).contiguous()


def _stats(maps: dict[int, Tensor]) -> list[tuple[Tensor, Tensor]]:
    return [(maps[index].mean((2, 3)), maps[index].std((2, 3))) for index in STYLE_LAYERS]


class Peer:
    """VGG16 in PyTorch, with the authors' loss and optimiser."""

    def __init__(self) -> None:
        tensors = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        self.weights = {name: tensor for name, tensor in tensors.items() if name.startswith("features")}

    def maps(self, x: Tensor, last: int) -> dict[int, Tensor]:
        """Return the maps after each ReLU up to the layer `last`, by index."""
        x = (x - MEAN) / DEVIATION
        maps = {}
        for block in VGG16_BLOCKS:
            for index in block:
                kernel = self.weights[f"features.{index}.weight"]
                bias = self.weights[f"features.{index}.bias"]
                x = maps[index] = functional.conv2d(x, kernel, bias, padding=1).relu_()
                if index == last:
                    return maps
            x = functional.max_pool2d(x, 2)
        return maps | {POOL5: x}

    def style_features(self, images: np.ndarray) -> np.ndarray:
        """Return the 1,920 statistics of each image. Unlike the authors' code, this runs no layer beyond relu4_1."""
        with torch.inference_mode():
            stats = _stats(self.maps(colour(images), last=STYLE_LAYERS[-1]))
            return torch.cat([torch.cat(pair, dim=1) for pair in stats], dim=1).numpy()

    def cnn_features(self, images: np.ndarray) -> np.ndarray:
        """Return pool5 of each image, flattened."""
        with torch.inference_mode():
            return self.maps(colour(images), last=POOL5)[POOL5].flatten(1).numpy()

    def targets(self, content: np.ndarray, style: np.ndarray) -> Targets:
        """Return what the result for one pair should match."""
        content_maps = self.maps(colour(content), last=CONTENT_LAYER)
        return Targets(content_maps[CONTENT_LAYER], _stats(self.maps(colour(style), last=CONTENT_LAYER)))

    def loss(self, x: Tensor, targets: Targets, last: int = CONTENT_LAYER) -> Tensor:
        """Return equation 2 of the style paper. Layers beyond relu4_2 cost time, and change nothing."""
        maps = self.maps(x, last)
        loss = functional.mse_loss(maps[CONTENT_LAYER], targets.content)
        for (mean, deviation), (wanted_mean, wanted_deviation) in zip(_stats(maps), targets.style, strict=True):
            loss = loss + BETA * ((mean - wanted_mean) ** 2 + (deviation - wanted_deviation) ** 2).mean()
        return loss

    def transfer(self, content: np.ndarray, style: np.ndarray, last: int = POOL5) -> np.ndarray:
        """Return the grey image that the authors' 200 epochs give."""
        targets = self.targets(content, style)
        x = colour(content).requires_grad_()
        solver = torch.optim.LBFGS([x], lr=1)
        evaluations = 0

        def evaluate() -> Tensor:
            nonlocal evaluations
            evaluations += 1
            x.data.clamp_(0, 1)
            solver.zero_grad()
            loss = self.loss(x, targets, last)
            loss.backward()
            return loss

        while evaluations < EPOCHS:
            solver.step(evaluate)
        return (x.detach().clamp(0, 1) * GREY).sum(1)[0].numpy()


def main(given: str, found: str) -> None:
    """Restyle the `content` of one .npz file in its `style`, and write the `crop` and the `seconds` to another."""
    arrays = np.load(given)
    peer = Peer()
    start = time.perf_counter()
    crop = peer.transfer(arrays["content"], arrays["style"], last=POOL5 if arrays["to_pool5"] else CONTENT_LAYER)
    np.savez(found, crop=crop, seconds=time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
