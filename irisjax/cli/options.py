"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from irisjax.workflows.options import NO_HINT, Name, OptionalName

Inputs = Annotated[Positional[tuple[Path, ...]], NO_HINT, arg(metavar="INPUT...", help="Files or folders.")]
Out = Annotated[Path, arg(aliases=["-o"], metavar="DIR", help="A new folder, or that of a run to resume.")]
OutFile = Annotated[Path, arg(aliases=["-o"], metavar="FILE", help="A new file.")]
OutTable = Annotated[Path, arg(aliases=["-o"], metavar="FILE.csv", help="A new table, or one to resume.")]
Masks = Annotated[
    Path | None,
    NO_HINT,
    arg(
        metavar="DIR", help="Your own masks, in place of a segmenter. Each has the same path below DIR as its picture."
    ),
]
SegmenterName = Annotated[Name, arg(help="The network that finds eyes: default, ritnet, a checkpoint or weights.")]
Backbone = Annotated[
    OptionalName,
    arg(help="The network VGG: vgg19, vgg16 or a file. By default vgg19, or vgg16 if Hugging Face refuses that."),
]
Style = Annotated[
    Path | None,
    NO_HINT,
    arg(
        metavar="FILE|DIR",
        help="The donor: a picture, or a folder of people to choose from. By default a rendered eye.",
    ),
]
Layout = Annotated[
    str | None,
    NO_HINT,
    arg(
        metavar="ROWSxCOLUMNS",
        help="How the eyes lie in each picture, such as 1x2 for two side by side. By default they are searched for.",
    ),
]
