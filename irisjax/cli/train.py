"""`train ...`. Each resumes when run again, and leaves its checkpoint in DIR/model."""

from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from irisjax.cli.options import Out
from irisjax.parallel.devices import split_cpu_into_devices
from irisjax.runs import hosts
from irisjax.runs.training import METRICS_TABLE
from irisjax.workflows.train_argus import ArgusTraining, train_argus
from irisjax.workflows.train_classifier import ClassifierTraining, train_classifier
from irisjax.workflows.train_gaze import GazeTraining, train_gaze
from irisjax.workflows.train_segmenter import SegmenterTraining, train_detector, train_segmenter
from irisjax.workflows.train_stylizer import StylizerTraining, train_stylizer

TRAINING = arg(name="training")  # the heading of these options in the help


def _print_result(checkpoint: Path) -> None:
    if hosts.is_leader():
        last_report = checkpoint.with_name(METRICS_TABLE).read_text().splitlines()[-1]
        print(last_report)
        print(f"The model is in {checkpoint}")


def segmenter(out: Out, config: Annotated[SegmenterTraining, TRAINING]) -> None:
    """Train our segmenter, or fine-tune it or RITnet on your labels. A fifth of the people is held out.

    Example: irisjax train segmenter --data labelled --start default --steps 500 -o my-segmenter
    """
    split_cpu_into_devices(config.batch)
    _print_result(train_segmenter(out, config))


def detector(out: Out, config: Annotated[SegmenterTraining, TRAINING]) -> None:
    """Train the network that finds eyes, on scenes made of labelled eyes. Give its folder as a --segmenter.

    Example: irisjax train detector --data rendered labelled --start default --steps 500 -o my-detector
    """
    split_cpu_into_devices(config.batch)
    _print_result(train_detector(out, config))


def argus(out: Out, config: Annotated[ArgusTraining, TRAINING]) -> None:
    """Train Argus on a data set with a folder per identity. A fifth of the people is held out.

    Example: irisjax train argus --data irises --start default -o my-argus
    """
    split_cpu_into_devices(config.recipe.batch)
    _print_result(train_argus(out, config))


def classifier(out: Out, config: Annotated[ClassifierTraining, TRAINING]) -> None:
    """Train the style paper's classifier on style or CNN features, with its settings as defaults.

    Example: irisjax train classifier --data irises --features style -o my-classifier
    """
    _print_result(train_classifier(out, config))


def gaze(out: Out, config: Annotated[GazeTraining, TRAINING]) -> None:
    """Train a gaze estimator for one camera set-up. A fifth of the people is held out.

    Example: irisjax train gaze --data calibration --camera 'our headset' -o my-gaze
    """
    _print_result(train_gaze(out, config))


def stylizer(out: Out, config: Annotated[StylizerTraining, TRAINING]) -> None:
    """Train the network of `irisjax stylize --fast` on rendered irises. VGG judges its results.

    Example: irisjax train stylizer --start default --steps 2000 -o my-stylizer
    """
    split_cpu_into_devices(config.batch)
    _print_result(train_stylizer(out, config))
