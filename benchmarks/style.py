"""Style transfer beside PyTorch on the authors' recipe, with VGG16 at 224x224. Only finished pictures are judged."""

import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import jax
import numpy as np
from jaxtyping import Array

import irisjax
from benchmarks.common import peer, timed
from irisjax.cli import run
from irisjax.data.datasets import Sample
from irisjax.data.files import digest_of
from irisjax.eye import Eye, to_uint8
from irisjax.models.vgg import CONTENT_LAYER, STYLE_LAYERS, VGG
from irisjax.reports.tables import markdown
from irisjax.segmentation.crops import mask_box, resized
from irisjax.transfer.objective import BETA
from irisjax.transfer.recipe import PAPERS_STEPS

Pairs = Sequence[tuple[Eye, Eye]]


def draw_samples(data: str, count: int, first_person: str, seed: int) -> list[Sample]:
    """Return one random picture each of so many people."""
    samples = [sample for sample in irisjax.open_dataset(data, people=count) if sample.person >= first_person]
    rng = np.random.default_rng(seed)
    chosen = []
    for person in rng.choice(sorted({sample.person for sample in samples}), count, replace=False):
        own = [sample for sample in samples if sample.person == person]
        chosen.append(own[rng.integers(len(own))])
    return chosen


@jax.jit
def papers_losses(vgg: VGG, crops: np.ndarray, content: np.ndarray, style: np.ndarray) -> Array:
    """Return equation 2 of the style paper for each of the `[N, H, W]` crops, by plain float32 convolutions."""
    layers = [*STYLE_LAYERS, CONTENT_LAYER]
    content_maps, style_maps = vgg(content, layers), vgg(style, layers)

    def loss(crop: Array) -> Array:
        maps = vgg(crop, layers)
        style_losses = [irisjax.style_loss(maps[layer], style_maps[layer]) for layer in STYLE_LAYERS]
        return irisjax.content_loss(maps[CONTENT_LAYER], content_maps[CONTENT_LAYER]) + BETA * sum(style_losses)

    return jax.lax.map(loss, crops)


def _their_run(python: Path, eye: Eye, donor: Eye, to_pool5: bool) -> dict[str, np.ndarray]:
    crops = {"content": irisjax.iris_crop(eye), "style": irisjax.iris_crop(donor)}
    return peer(python, "torch_style.py", **crops, to_pool5=to_pool5)


def stored_at(cache: Path, eye: Eye, donor: Eye) -> Path:
    """Return the file that keeps the authors' result for a pair."""
    return cache / f"{digest_of([to_uint8(irisjax.iris_crop(one)).tobytes().hex() for one in (eye, donor)])}.npy"


def _their_picture(python: Path, cache: Path, eye: Eye, donor: Eye) -> np.ndarray:
    """Return the authors' result, resized and pasted inside the mask as they do."""
    path = stored_at(cache, eye, donor)
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, _their_run(python, eye, donor, to_pool5=False)["crop"])
    picture = eye.image.copy()
    box = mask_box(eye.iris)
    np.copyto(picture[box], to_uint8(resized(np.load(path), *picture[box].shape)), where=eye.iris[box])
    return picture


def _rim_change(eye: Eye, picture: np.ndarray) -> float:
    """Return the mean change in grey levels of the iris's outermost pixels, whose neighbours have not changed."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    rim = eye.iris & ~cv2.erode(eye.iris.view(np.uint8), cross).view(bool)
    return float(cv2.absdiff(picture, eye.image)[rim].mean())


def _losses(vgg: VGG, pairs: Pairs, pictures: dict[str, list[np.ndarray]], segmenter: str) -> dict[str, np.ndarray]:
    """Return each method's losses `[2, N]`: with the original's mask, and after segmenting its pictures anew."""
    segment = irisjax.load_segmenter(segmenter)
    losses = []
    for (eye, donor), *versions in zip(pairs, *pictures.values(), strict=True):
        crops = [irisjax.iris_crop(eye.with_image(picture), mask=eye.iris) for picture in versions]
        crops += map(irisjax.iris_crop, segment(versions))
        losses.append(papers_losses(vgg, np.stack(crops), irisjax.iris_crop(eye), irisjax.iris_crop(donor)))
    by_method = np.reshape(losses, (len(pairs), 2, len(pictures))).T
    return dict(zip(pictures, by_method, strict=True))


def _print_comparison(losses: dict[str, np.ndarray], reported: np.ndarray) -> None:
    for name, ratios in zip(("the same mask", "a new mask"), losses["optimiser"] / losses["authors"], strict=True):
        print(f"Our loss over the authors', with {name}: mean {ratios.mean():.3f}, worst {ratios.max():.3f}")
    start, optimised, by_network = (losses[name][0] for name in ("untouched", "optimiser", "network"))
    print(f"The reported loss is off by at most {np.abs(reported / optimised - 1).max():.1%}")
    shares = (start - by_network) / (start - optimised)
    print(f"The network's share of the optimiser's fall: mean {shares.mean():.0%}, least {shares.min():.0%}")
    print(f"The network raised the loss of {np.count_nonzero(by_network > start)} of {len(start)} pairs")


def main(
    data: str = "rendered",
    pairs: int = 4,
    first_person: str = "",
    segmenter: str = "default",
    network: str = "default",
    cache: Path = Path("runs/authors-crops"),
    torch_python: Path = Path(sys.executable),
    seed: int = 0,
) -> None:
    """Restyle pairs of eyes by the authors' recipe, our optimiser and our network, one pair at a time.

    The authors' recipe makes 200 evaluations whatever the pair, so it is timed on the first pair alone, with VGG run on
    to pool5 as in their code. The results that are judged leave out the layers after relu4_2, which change nothing.

    Args:
        data: A data set.
        pairs: How many pairs to draw. No person is drawn twice.
        first_person: People whose names sort before this one are left out.
        segmenter: Finds the irises, before and after.
        network: The shipped style network, or the folder of a training run.
        cache: A folder that keeps the authors' results, which take most of a minute a pair.
        torch_python: An interpreter that has PyTorch, safetensors and huggingface_hub.
        seed: Decides the pairs.
    """
    jax.config.update("jax_enable_compilation_cache", False)
    samples = draw_samples(data, 2 * pairs, first_person, seed)
    found = irisjax.load_segmenter(segmenter)([sample.read()[0] for sample in samples])
    eyes, donors = found[::2], found[1::2]
    both = list(zip(eyes, donors, strict=True))
    vgg = irisjax.load_vgg("vgg16")
    optimiser = irisjax.Stylizer(vgg)
    by_network = irisjax.FastStylizer(irisjax.load_style_network(network))

    pictures = {"untouched": [eye.image for eye in eyes]}
    pictures["authors"] = [_their_picture(torch_python, cache, eye, donor) for eye, donor in both]
    seconds = {"authors": float(_their_run(torch_python, *both[0], to_pool5=True)["seconds"])}
    compiling, (as_themselves, _) = timed(optimiser, eyes[:1], eyes[:1])
    as_themselves += optimiser(eyes, eyes)[0][1:]
    total, (pictures["optimiser"], result) = timed(optimiser, eyes, donors)
    seconds["optimiser"] = total / pairs
    as_themselves += by_network(eyes, eyes)
    total, pictures["network"] = timed(by_network, eyes, donors)
    seconds["network"] = total / pairs

    losses = _losses(vgg, both, pictures, segmenter)
    rows = [
        {
            "picture": name,
            "seconds": seconds.get(name),
            "loss, same mask": float(losses[name][0].mean()),
            "loss, new mask": float(losses[name][1].mean()),
            "change at the rim": float(np.mean(list(map(_rim_change, eyes, pictures[name])))),
        }
        for name in pictures
    ]
    print(markdown(rows))
    print(f"Ours is {seconds['authors'] / seconds['optimiser']:.0f} times as fast, after {compiling:.1f} s to compile")
    fewer = PAPERS_STEPS / result.steps.mean()
    cheaper = seconds["authors"] / seconds["optimiser"] / fewer
    print(f"Its {result.steps.mean():.1f} evaluations are {fewer:.1f} times fewer and {cheaper:.1f} times cheaper")
    _print_comparison(losses, result.loss)
    unchanged = sum(map(np.array_equal, as_themselves, 2 * pictures["untouched"]))
    print(f"Styled as themselves by the optimiser and the network, {unchanged} of {2 * pairs} eyes are unchanged")


if __name__ == "__main__":
    run(main)
