"""Style transfer in PyTorch, written to the recipe of the style paper's authors.

Three colour channels, VGG run on to pool5, torch's L-BFGS (history 100, step 1, no line search)
in blocks of 20 evaluations, pixels clamped to [0, 1], and a conversion to grey at the end.
"""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

MEAN = torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)
GREY = torch.tensor([0.2989, 0.587, 0.114]).view(1, 3, 1, 1)
VGG16_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
STYLE_LAYERS, CONTENT_LAYER = (0, 5, 10, 17), 19


def colour(image: np.ndarray) -> Tensor:
    return torch.tensor(image, dtype=torch.float32).expand(1, 3, -1, -1).contiguous()


class Baseline:
    def __init__(self) -> None:
        tensors = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        self.weights = {k: v for k, v in tensors.items() if k.startswith("features")}

    def features(self, x: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        x, maps = (x - MEAN) / DEVIATION, {}
        for block in VGG16_BLOCKS:
            for i in block:
                kernel, bias = (self.weights[f"features.{i}.{k}"] for k in ("weight", "bias"))
                x = maps[i] = functional.conv2d(x, kernel, bias, padding=1).relu_()
            x = functional.max_pool2d(x, 2)
        stats = [(maps[i].mean((2, 3)), maps[i].std((2, 3))) for i in STYLE_LAYERS]
        return maps[CONTENT_LAYER], stats

    def aim(self, content: np.ndarray, style: np.ndarray) -> None:
        self.content, self.stats = self.features(colour(content))[0], self.features(colour(style))[1]

    def loss(self, x: Tensor) -> Tensor:
        content, stats = self.features(x)
        style = sum(
            ((mean - m) ** 2 + (deviation - d) ** 2).mean()
            for (mean, deviation), (m, d) in zip(stats, self.stats, strict=True)
        )
        return functional.mse_loss(content, self.content) + 128 * style

    def transfer(self, content: np.ndarray, style: np.ndarray, epochs: int = 200) -> np.ndarray:
        self.aim(content, style)
        x = colour(content).requires_grad_()
        solver, evaluations = torch.optim.LBFGS([x], lr=1), 0

        def closure() -> Tensor:
            nonlocal evaluations
            evaluations += 1
            x.data.clamp_(0, 1)
            solver.zero_grad()
            loss = self.loss(x)
            loss.backward()
            return loss

        while evaluations < epochs:
            solver.step(closure)
        return (x.detach().clamp(0, 1) * GREY).sum(1)[0].numpy()
