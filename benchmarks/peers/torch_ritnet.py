"""RITnet in PyTorch with its preprocessing, from the published tensors."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from irisjax.segmentation.segmenter import GAMMA
from irisjax.weights.convert import read_tensors


class TorchRITnet:
    def __init__(self, path: Path) -> None:
        self.weights = {name: torch.tensor(tensor) for name, tensor in read_tensors(path).items()}

    def _through(self, x: torch.Tensor, block: str, *layers: str) -> torch.Tensor:
        for layer in layers:
            kernel, bias = (self.weights[f"{block}.conv{layer}.{part}"] for part in ("weight", "bias"))
            x = functional.conv2d(x, kernel, bias, padding="same")
        return functional.leaky_relu(x)

    @torch.inference_mode()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        toned = cv2.createCLAHE(1.5, (8, 8)).apply(cv2.LUT(image, GAMMA))
        x, skips = torch.tensor(toned)[None, None] / 127.5 - 1, list[torch.Tensor]()
        for block in (f"down_block{n}" for n in range(1, 6)):
            x = functional.avg_pool2d(x, 2) if skips else x
            x = torch.cat([x, self._through(x, block, "1")], 1)
            x = torch.cat([x, self._through(x, block, "21", "22")], 1)
            norm = (self.weights[f"{block}.bn.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
            skips.append(x := functional.batch_norm(self._through(x, block, "31", "32"), *norm))
        for number, skip in enumerate(skips[-2::-1], 1):
            x = torch.cat([functional.interpolate(x, skip.shape[2:]), skip], 1)
            x = torch.cat([x, self._through(x, f"up_block{number}", "11", "12")], 1)
            x = self._through(x, f"up_block{number}", "21", "22")
        logits = functional.conv2d(x, self.weights["out_conv1.weight"], self.weights["out_conv1.bias"])
        return logits[0].argmax(0).numpy()
