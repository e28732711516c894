"""Treating the iris of each open eye, in the pictures and videos of files."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.files import Cells
from irisjax.data.media import Frame
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.obfuscation.video import treat_video
from irisjax.obfuscation.windows import Method, paste
from irisjax.parallel.devices import on_cpu
from irisjax.runs.file_loop import FileCommand, Result, run_to_folder
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Picture, Reader, read
from irisjax.segmentation.crops import with_glint
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.donors import Donors
from irisjax.workflows.pictures import eyes_of_frames, eyes_of_pictures

log = logging.getLogger(__name__)

SEEDS = 2**32


class TreatedPicture(NamedTuple):
    """A picture after its treatment, what else its row of the table holds, and perhaps a warning."""

    image: np.ndarray
    cells: Cells
    warning: str | None = None


class IrisTreatment(NamedTuple):
    """One way to treat irises in files.

    Attributes:
        of_pictures: Takes the arguments of a `Method`.
        video_method: Returns a new method for the frames of one video.
        settings: What a run records of it.
        columns: What `of_pictures` adds to the table.
        version: What else decides the pictures, such as the source of a user's method.
        needs_donor: Whether it uses a donor. If not, each eye is its own.
        donors_need_an_iris: Whether a donor's picture must show an open eye.
        hides_untreated: Whether an eye that is neither treated nor shut comes out black.
        batch: How many pictures it takes at once, if it is slow. Such a batch fills an accelerator.
    """

    of_pictures: Callable[[Sequence[Eye], Sequence[Eye], Sequence[int]], list[TreatedPicture]]
    video_method: Callable[[], Method]
    settings: Mapping[str, object]
    columns: Sequence[str] = ()
    version: object = None
    needs_donor: bool = True
    donors_need_an_iris: bool = False
    hides_untreated: bool = False
    batch: int | None = None


class _Subject(NamedTuple):
    """An open eye with its donor."""

    eye: Eye
    donor: Eye
    seed: int
    number: int  # in its picture
    donor_name: str | None


def _not_shut(eyes: Iterable[Eye]) -> list[Eye]:
    return [eye for eye in eyes if eye.status != "closed"]


class IrisTask:
    """A treatment with all that it needs to run on files.

    Args:
        treatment: What to do to each iris.
        segmenter: Finds the eyes and the donors' irises.
        masks: A folder of masks, in place of the segmenter for the eyes.
        style: Where the donors come from, as `Donors` takes it.
        glint: The brightness, from 0 to 1, above which a pixel is a glint and stays.
        seed: Decides the donors and the methods' random numbers.
    """

    def __init__(
        self,
        treatment: IrisTreatment,
        segmenter: Segmenter,
        *,
        masks: Path | None,
        style: Path | None,
        glint: float,
        seed: int,
    ) -> None:
        check_range("seed", seed, at_least=0)
        check_range("glint", glint, above=0, at_most=1)
        self.treatment = treatment
        self.segmenter = segmenter
        self.donors = Donors(style if treatment.needs_donor else None, segmenter, seed, glint)
        self.glint = glint
        self._masks = masks
        self._seed = seed

    @property
    def settings(self) -> dict[str, object]:
        """What a run records."""
        own = {"segmenter": "masks" if self._masks else self.segmenter.name, "donors": self.donors.digest}
        return {**self.treatment.settings, **own, "seed": self._seed, "glint": self.glint}

    def _seed_of(self, source: Source) -> int:
        return int(np.random.SeedSequence(source.seed(self._seed)).generate_state(1)[0])

    def _donor(self, source: Source) -> tuple[str | None, Callable[[Eye], Eye]]:
        """Return the name of a file's donor, and a function that gives that donor for one of the file's eyes."""
        if not self.treatment.needs_donor:
            return None, lambda eye: eye
        name, number = self.donors.choose(source)
        if self.donors.numbered(number).status != "open" and self.treatment.donors_need_an_iris:
            raise InputError(f"{source.path}: its donor {name} shows no open eye")
        return name, partial(self.donors.for_eye, number)

    def _subjects(self, source: Source, eyes: Sequence[Eye]) -> list[_Subject] | InputError:
        """Return those of a picture's eyes that can be treated. All have the same donor."""
        usable = [(number, eye) for number, eye in enumerate(eyes) if eye.status == "open" and eye.iris.any()]
        if not usable:
            cause = "the eye is closed" if all(eye.status == "closed" for eye in eyes) else "no iris was found"
            return InputError(f"{source.path}: {cause}, so nothing was written")
        try:
            name, donor_for = self._donor(source)
        except InputError as error:
            return error
        seed = self._seed_of(source)
        return [_Subject(eye, donor_for(eye), (seed + number) % SEEDS, number, name) for number, eye in usable]

    def _hide(self, image: np.ndarray, missed: Iterable[Eye]) -> None:
        if self.treatment.hides_untreated:
            for eye in missed:
                image[eye.box] = 0

    def _warn_of_missed(self, source: Source, count: int) -> None:
        if count > 0:
            fate = "black" if self.treatment.hides_untreated else "unchanged"
            log.warning("%s: no iris was found in %d pictures of an eye, which are %s", source.path, count, fate)

    def _assembled(
        self, picture: Picture, eyes: Sequence[Eye], done: Iterable[tuple[_Subject, TreatedPicture]]
    ) -> Result:
        """Return a picture with its treated eyes pasted in, and a row for each of its eyes."""
        image = picture.image.copy()
        rows: list[Cells] = [{"eye": number, "eye_status": eye.status} for number, eye in enumerate(eyes)]
        untreated = dict(enumerate(eyes))
        for subject, (treated, cells, warning) in done:
            paste(image, untreated.pop(subject.number), treated)
            rows[subject.number] = {**rows[subject.number], "donor": subject.donor_name, **cells}
            if warning:
                log.warning("%s: %s", picture.source.path, warning)
        missed = _not_shut(untreated.values())
        self._hide(image, missed)
        self._warn_of_missed(picture.source, len(missed))
        return Result(rows, [image])

    def _of_pictures(self, pictures: Sequence[Picture]) -> Iterator[Result | InputError]:
        views = [[with_glint(eye, self.glint) for eye in eyes] for eyes in eyes_of_pictures(pictures, self.segmenter)]
        plans = [self._subjects(picture.source, eyes) for picture, eyes in zip(pictures, views, strict=True)]
        treated: Iterator[TreatedPicture] = iter(())
        if subjects := [subject for plan in plans if isinstance(plan, list) for subject in plan]:
            open_eyes, donors, seeds, _, _ = zip(*subjects, strict=True)
            treated = iter(self.treatment.of_pictures(open_eyes, donors, seeds))
        for picture, eyes, plan in zip(pictures, views, plans, strict=True):
            if isinstance(plan, InputError):
                yield plan
            else:
                yield self._assembled(picture, eyes, zip(plan, treated, strict=False))

    def _of_video(self, source: Source, frames: Iterator[Frame]) -> Iterator[Result]:
        name, donor_for = self._donor(source)
        segmented = (
            (frame.image, [with_glint(eye, self.glint) for eye in eyes])
            for frame, eyes in eyes_of_frames(frames, self.segmenter, source.path)
        )
        treated_count = 0
        missed_count = 0
        method = self.treatment.video_method()
        for image, eyes, treated in treat_video(method, segmented, donor_for, self._seed_of(source)):
            treated_count += sum(treated)
            missed = _not_shut(eye for eye, done in zip(eyes, treated, strict=True) if not done)
            self._hide(image, missed)
            missed_count += len(missed)
            rows = [{"donor": name, "eye": number, "eye_status": eye.status} for number, eye in enumerate(eyes)]
            yield Result(rows, [image])
        if treated_count == 0:
            raise InputError(f"{source.path}: no frame shows an open eye, so nothing was written")
        self._warn_of_missed(source, missed_count)

    def run(self, inputs: Sequence[Path], out: Path) -> int:
        """Write each picture and video with its iris treated, and `results.csv`. Return how many files failed."""
        command = FileCommand(
            partial(read, Reader(self._of_pictures, self._of_video, self._masks)),
            columns=("file", "donor", *self.treatment.columns, "frame", "time", "eye", "eye_status"),
            plan=lambda source: source._replace(depends_on=self.treatment.version),
            masks=self._masks,
        )
        if self.treatment.batch:
            command = command._replace(batch=self.treatment.batch, threads=None if on_cpu() else 1)
        return run_to_folder(inputs, out, self.settings, command, "results.csv", also_read=self.donors.style)
