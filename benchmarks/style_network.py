"""How much of the optimiser's fall in the style paper's loss the style network gives. VGG16 judges at 224x224."""

from typing import Any

import jax
import numpy as np

import irisjax
from benchmarks.common import warm
from irisjax.cli import run
from irisjax.data.datasets import open_dataset
from irisjax.eye import Eye, to_uint8
from irisjax.models.vgg import VGG
from irisjax.reports.tables import markdown
from irisjax.transfer.objective import Objective
from irisjax.transfer.start import matched
from irisjax.workflows.eyes import eyes_of


def draw_eyes(data: str, count: int, seed: int) -> list[tuple[Eye, Eye]]:
    """Return seeded pairs of eyes from a data set with masks."""
    samples = open_dataset(data)
    chosen = np.random.default_rng(seed).choice(len(samples), 2 * count, replace=False)
    eyes = list(eyes_of([samples[number] for number in chosen], None))
    return list(zip(eyes[::2], eyes[1::2], strict=True))


@jax.jit
def papers_losses(vgg: VGG, images: Any, content: Any, style: Any) -> Any:
    """Return the paper's loss `[N]` of each of the `[N, H, W]` images, for one content and one style."""
    objective = Objective()
    targets = objective.targets(vgg(content, objective.layers), vgg(style, objective.layers))
    return jax.lax.map(lambda image: objective.loss(vgg(image, objective.layers), targets), images)


def _shares(vgg: VGG, content: np.ndarray, style: np.ndarray, results: list[np.ndarray]) -> np.ndarray:
    """Return each result's fall in loss, as a share of the first result's."""
    start, *ends = np.array(papers_losses(vgg, np.stack([content, *results]), content, style))
    falls = start - np.array(ends)
    return falls / falls[0]


def main(data: str = "rendered", pairs: int = 20, seed: int = 0, network: str = "default") -> None:
    """Judge each result twice: as the crop that the method returns, and cut out again from the 8-bit picture.

    Args:
        data: A data set with masks, from which pairs are drawn.
        pairs: How many pairs to draw.
        seed: Decides the pairs.
        network: The shipped style network, or the folder of a training run.
    """
    vgg = irisjax.load_vgg("vgg16")
    model = irisjax.load_style_network(network)
    methods: dict[str, Any] = {
        "the optimiser": lambda content, style: irisjax.style_transfer(vgg, content, style).image,
        "the network": lambda content, style: irisjax.fast_style_transfer(model, content, style),
        "brightness and contrast alone": jax.jit(matched),
    }
    on_crops = []
    in_pictures = []
    for eye, donor in draw_eyes(data, pairs, seed):
        content, style = irisjax.iris_crop(eye), irisjax.iris_crop(donor)
        crops = [np.array(method(content, style)) for method in methods.values()]
        cut_again = [
            irisjax.iris_crop(
                eye.with_image(to_uint8(irisjax.masked_paste(eye.image / 255, eye.iris, crop))), mask=eye.iris
            )
            for crop in crops
        ]
        on_crops.append(_shares(vgg, content, style, crops))
        in_pictures.append(_shares(vgg, content, style, cut_again))
    rows = []
    for number, (name, method) in enumerate(methods.items()):
        rows.append(
            {
                "method": name,
                "mean share on the crop": float(np.mean(on_crops, axis=0)[number]),
                "mean share in the picture": float(np.mean(in_pictures, axis=0)[number]),
                "ms": 1e3 * warm(method, content, style),
            }
        )
    print(markdown(rows))


if __name__ == "__main__":
    run(main)
