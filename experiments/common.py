"""The options, presets, folder and result file that the experiments share."""

import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, TypeVar

import jax
from tyro.conf import arg

from experiments.rehearsal import Rehearsal
from irisjax import __version__
from irisjax.data.datasets import Sample, content_key, is_rendered, limited, open_dataset, samples_of
from irisjax.data.files import write_json
from irisjax.data.run_file import recorded_settings
from irisjax.errors import check_range
from irisjax.models.vgg import VGG
from irisjax.parallel.cores import core_count
from irisjax.recognition.classifier import PAPER_CLASSIFIER, SMALL_CLASSIFIER
from irisjax.recognition.features import MAX_SIDE, MIN_SIDE
from irisjax.reports.tables import Rows, plain_text
from irisjax.runs import hosts
from irisjax.runs.work import WorkFolder, work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.training.heads import HeadRecipe
from irisjax.weights.published import describe_backbone, load_vgg, recorded_backbone
from irisjax.workflows.eyes import segmenter_or_masks, version_of
from irisjax.workflows.options import NO_HINT, Flag, OptionalInt, OptionalName

T = TypeVar("T")

RESULTS_FORMAT = 3
PAPER_SIDE = 224
SHARED = arg(name="shared")  # lists `Options` in the help under the heading "shared options"


@dataclass(frozen=True)
class Options:
    """What every experiment takes."""

    data: Annotated[str, arg(metavar="DIR")] = "rendered"
    """A folder with a subfolder for each eye, an OpenEDS folder, or rendered[:SETUP]."""
    out: Annotated[Path | None, NO_HINT, arg(aliases=["-o"], metavar="DIR")] = None
    """A new folder, or that of a run to resume. By default runs/NAME."""
    preset: Literal["quick", "paper"] = "quick"
    """quick suits a CPU. paper uses the papers' networks, sizes and strengths. The options below override either."""
    backbone: OptionalName = None
    """The network VGG: vgg19, vgg16 or a file. By default vgg19, or vgg16 if Hugging Face refuses that."""
    segmenter: OptionalName = None
    """The network that finds eyes, or `masks` for the data set's own. By default ours, or RITnet for paper."""
    side: OptionalInt = None
    """The side of the iris crops that VGG sees, in pixels. By default the preset decides."""
    epochs: OptionalInt = None
    """How often the classifiers pass over their training pictures. By default the preset decides."""
    people: OptionalInt = None
    """How many rendered people: 20, or 10 in the experiments on privacy."""
    shots: OptionalInt = None
    """Pictures of each rendered person: 4, or 7 in the experiments on privacy."""
    limit: OptionalInt = None
    """For a trial, use at most this many pictures of a data set."""
    seed: int = 42
    """Decides the test pictures, the donors, the noise and the training."""

    def pick(self, quick: T, paper: T) -> T:
        """Return the value for this preset."""
        return paper if self.preset == "paper" else quick


@dataclass(frozen=True)
class LongOptions(Options):
    """What the experiments take that go through a whole data set."""

    dry_run: Flag = False
    """Estimate the time, disk and memory from a rehearsal on a few pictures, and write nothing."""


@dataclass(frozen=True)
class Experiment:
    """An experiment's open folder, and what its options stand for. `config` goes into the results."""

    work: WorkFolder | Rehearsal
    out: Path  # where the results go
    samples: list[Sample]
    data_name: str
    vgg: VGG
    backbone: str | None  # the name that loads `vgg`
    segmenter: Segmenter | None
    side: int
    head: HeadRecipe
    config: dict[str, Any]

    def sized(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples for the work that follows: all, or in a dry run a few that stand for them."""
        return self.work.few_of(samples) if isinstance(self.work, Rehearsal) else samples

    def conclude(self, write_results: Callable[[], None]) -> None:
        """Let the leading host write the results, unless this is a dry run."""
        if not isinstance(self.work, Rehearsal):
            hosts.on_leader(write_results)

    def title(self, what: str) -> str:
        """Return a figure's title, which names the data and the weights."""
        return f"{what} ({self.data_name}, {self.vgg.origin})"

    def finish(self, results: Mapping[str, Any], figures: Rows, published: str, picture: str, notes: str = "") -> None:
        """Write `results.json`, and print the main `figures`, the source of the `published` ones, and what to open."""
        device = jax.devices()[0].device_kind
        hardware = f"{jax.device_count()} x {device}, {platform.machine()}, {core_count()} cores"
        heading = {"format": RESULTS_FORMAT, "config": self.config, "hardware": hardware}
        write_json(self.out / "results.json", {**heading, **results})
        print(f"\n{plain_text(figures)}")
        print(f"Ours: measured on {self.data_name}, with {self.vgg.origin}. {notes}".rstrip())
        print(f"Published: {published}.")
        print(f"Open {self.out / picture}")


def _first_given(*values: Any) -> Any:
    return next(value for value in values if value is not None)


@contextmanager
def open_experiment(
    name: str,
    options: Options,
    own: Mapping[str, Any],
    *,
    side: int = 112,
    people: int = 20,
    shots: int = 4,
    inputs: Sequence[Path] = (),
    other_inputs: Sequence[Path | None] = (),
) -> Iterator[Experiment]:
    """Check the options, load what they name, and open the experiment's folder.

    Args:
        name: The experiment's module.
        options: The shared options.
        own: The experiment's own options, as far as its folder cannot be resumed with others.
        side: The quick preset's default, like `people` and `shots`. A resumed run keeps those that it began with.
        inputs: Pictures to use in place of `--data`. Their masks are `own["masks"]`.
        other_inputs: More files or folders that are read, and so must lie apart from the output.
    """
    check_range("side", options.side, at_least=MIN_SIDE, at_most=MAX_SIDE)
    head = options.pick(SMALL_CLASSIFIER, PAPER_CLASSIFIER)
    head = replace(head, epochs=_first_given(options.epochs, head.epochs), seed=options.seed)
    head.check()
    out = options.out or Path("runs", name)
    recorded = recorded_settings(out)
    side = _first_given(options.side, options.pick(side, PAPER_SIDE))
    people = _first_given(options.people, recorded.get("people"), people)
    shots = _first_given(options.shots, recorded.get("shots"), shots)
    if inputs:
        samples = samples_of(inputs, own.get("masks"))
        data = data_name = "the given images"
    else:
        samples = open_dataset(options.data, people=people, shots=shots)
        data = options.data
        data_name = f"rendered {data.partition(':')[2] or 'scanner'} eyes" if is_rendered(data) else Path(data).name
        inputs = [] if is_rendered(data) else [Path(data)]
    samples = limited(samples, options.limit)
    segmenter_name = options.segmenter or options.pick("default", "ritnet")
    segmenter = segmenter_or_masks(segmenter_name)
    backbone = options.backbone or recorded_backbone(recorded.get("backbone")) or options.pick(None, "vgg19")
    vgg = load_vgg(backbone)

    settings: dict[str, Any] = {"experiment": name, "data": data, "preset": options.preset}
    settings["backbone"] = describe_backbone(vgg)
    settings |= {"segmenter_name": Path(segmenter_name).name, "side": side, "epochs": options.epochs}
    settings |= {"people": people, "shots": shots, "seed": options.seed, **own}
    config = settings | {"release": __version__, "files": content_key(samples)}
    config |= {"segmenter": version_of(segmenter), "head": asdict(head), "limit": options.limit}
    resolved = (samples, data_name, vgg, backbone, segmenter, side, head, config)
    if isinstance(options, LongOptions) and options.dry_run:
        rehearsal = Rehearsal()
        with TemporaryDirectory() as folder:
            yield Experiment(rehearsal, Path(folder), *resolved)
        print(rehearsal.estimate())
        return
    with work_folder(out, settings, [*inputs, *other_inputs]) as work:
        yield Experiment(work, out, *resolved)
