"""`stylize` and `obfuscate`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from irisjax.cli.options import Backbone, Inputs, Masks, Out, SegmenterName, Style
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.options import Flag, OptionalInt, OptionalName


def stylize(
    inputs: Inputs = (),
    out: Out = Path("runs/stylize"),
    style: Style = None,
    masks: Masks = None,
    segmenter: SegmenterName = "default",
    fast: Flag = False,
    network: Annotated[OptionalName, arg(metavar="PATH")] = None,
    backbone: Backbone = None,
    steps: OptionalInt = None,
    beta: float = 128.0,
    seed: int = 42,
) -> int:
    """Give each iris, in pictures or video, the style of another. With no INPUT, show this on rendered eyes.

    Style transfer does not defeat iris codes. To share eyes, use `irisjax anonymize`.

    Example: irisjax stylize eyes -o stylised --style donor.png

    Args:
        fast: Use a small network in place of the optimiser. It needs no download, and matches the style less well.
        network: Use this network, from `irisjax train stylizer`. It implies --fast.
        steps: How often the loss is evaluated for each picture. By default, until it falls only slowly.
        beta: The weight of the style loss. 128 here equals the 1 that the style paper reports.
        seed: Decides which donor each file gets.
    """
    from irisjax.workflows.stylize import StyleOptions, demonstrate, stylize_files

    if fast and network is None:
        network = "default"
    options = StyleOptions(style=style, backbone=backbone, steps=steps, beta=beta, seed=seed, network=network)
    if inputs:
        return stylize_files(inputs, out, load_segmenter(segmenter), masks, options)
    print(f"Open {demonstrate(out, load_segmenter(segmenter), options)}")
    return 0


def obfuscate(
    inputs: Inputs,
    out: Out,
    method: Annotated[str, arg(metavar="METHOD")],
    style: Style = None,
    masks: Masks = None,
    segmenter: SegmenterName = "default",
    backbone: Backbone = None,
    seed: int = 42,
) -> int:
    """Apply one of the benchmark paper's obfuscation methods to each iris, in pictures or video.

    None of them hides an iris without putting another in its place. To share eyes, use `irisjax anonymize`.

    Example: irisjax obfuscate eyes -o blurred --method blur:2+noise:0.05

    Args:
        method: blur:SIGMA, noise:SIGMA, downsample:FACTOR, rubber-sheet, style-transfer:STEPS or
            fast-style-transfer. The value may be left out, and + chains methods.
        seed: Decides the noise, and which donor each file gets.
    """
    from irisjax.workflows.obfuscate import ObfuscationOptions, obfuscate_files

    options = ObfuscationOptions(method=method, style=style, backbone=backbone, seed=seed)
    return obfuscate_files(inputs, out, load_segmenter(segmenter), masks, options)
