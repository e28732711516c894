"""`stylize` and `obfuscate`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from irisjax.cli.options import Backbone, Inputs, Layout, Masks, Out, SegmenterName, Style
from irisjax.errors import InputError
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.options import Flag, OptionalInt, OptionalName

BETA = 128.0
GLINT = 0.8
Glint = Annotated[float, arg(help="The brightness, from 0 to 1, above which a pixel is a glint and stays as it is.")]


def stylize(
    inputs: Inputs = (),
    out: Out = Path("runs/stylize"),
    style: Style = None,
    masks: Masks = None,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    glint: Glint = GLINT,
    fast: Flag = False,
    network: Annotated[OptionalName, arg(metavar="PATH")] = None,
    backbone: Backbone = None,
    steps: OptionalInt = None,
    beta: float = BETA,
    paper: Flag = False,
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
        paper: Optimise and paste as the style paper does. That is far slower, and matches the style less well.
        seed: Decides which donor each file gets.
    """
    from irisjax.workflows.iris_task import IrisTask
    from irisjax.workflows.treat import demonstrate, network_treatment, optimiser_treatment

    if not fast and network is None:
        treatment = optimiser_treatment(out, backbone, steps, beta, paper)
    elif (backbone, steps, beta, paper) == (None, None, BETA, False):
        treatment = network_treatment(network or "default")
    else:
        raise InputError("`backbone`, `steps`, `beta` and `paper` belong to the optimiser, which the network replaces")
    task = IrisTask(treatment, load_segmenter(segmenter, layout), masks=masks, style=style, glint=glint, seed=seed)
    if inputs:
        return task.run(inputs, out)
    print(f"Open {demonstrate(task, out)}")
    return 0


def obfuscate(
    inputs: Inputs,
    out: Out,
    method: Annotated[str, arg(metavar="METHOD")],
    style: Style = None,
    masks: Masks = None,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    glint: Glint = GLINT,
    backbone: Backbone = None,
    seed: int = 42,
) -> int:
    """Apply one of the benchmark paper's obfuscation methods to each iris, in pictures or video.

    None of them hides an iris without putting another in its place. To share eyes, use `irisjax anonymize`.

    Example: irisjax obfuscate eyes -o blurred --method blur:2+noise:0.05

    Args:
        method: blur:SIGMA, noise:SIGMA, downsample:FACTOR, rubber-sheet, synthetic-iris, style-transfer:STEPS,
            paper-style-transfer:STEPS or fast-style-transfer. The value may be left out, and + chains methods.
        seed: Decides the noise, and which donor each file gets.
    """
    from irisjax.workflows.iris_task import IrisTask
    from irisjax.workflows.treat import method_treatment

    treatment = method_treatment(out, method, backbone)
    task = IrisTask(treatment, load_segmenter(segmenter, layout), masks=masks, style=style, glint=glint, seed=seed)
    return task.run(inputs, out)
