"""Treating the iris of each picture that shows an open eye, and of each frame of a video, in files."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.files import Cells
from irisjax.data.media import Frame
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.obfuscation.video import treat_video
from irisjax.obfuscation.windows import Method
from irisjax.parallel.devices import on_cpu
from irisjax.runs.file_loop import FileCommand, Result, run_to_folder
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Picture, Reader, read
from irisjax.segmentation.crops import with_glint
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.donors import Donors
from irisjax.workflows.pictures import eyes_of_frames, one_eye_each

log = logging.getLogger(__name__)

CAUSES = {"closed": "the eye is closed", "two eyes": "shows two eyes; give each as its own image"}
VIDEO_COLUMNS = ("frame", "time", "eye", "eye_status")  # empty for a picture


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
        hides_untreated: Whether an eye that is neither treated nor shut comes out black in a video.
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
    donor_name: str | None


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

    def _subject(self, source: Source, eye: Eye) -> _Subject | InputError:
        eye = with_glint(eye, self.glint)
        if eye.status != "open" or not eye.iris.any():
            return InputError(f"{source.path}: {CAUSES.get(eye.status, 'no iris was found')}, so nothing was written")
        try:
            name, donor_for = self._donor(source)
        except InputError as error:
            return error
        return _Subject(eye, donor_for(eye), self._seed_of(source), name)

    def _of_pictures(self, pictures: Sequence[Picture]) -> Iterator[Result | InputError]:
        sources = [picture.source for picture in pictures]
        plans = list(map(self._subject, sources, one_eye_each(pictures, self.segmenter)))
        treated: Iterator[TreatedPicture] = iter(())
        if subjects := [plan for plan in plans if isinstance(plan, _Subject)]:
            eyes, donors, seeds, _ = zip(*subjects, strict=True)
            treated = iter(self.treatment.of_pictures(eyes, donors, seeds))
        for source, plan in zip(sources, plans, strict=True):
            if isinstance(plan, InputError):
                yield plan
                continue
            image, cells, warning = next(treated)
            if warning:
                log.warning("%s: %s", source.path, warning)
            yield Result([{"donor": plan.donor_name, **cells}], [image])

    def _of_video(self, source: Source, frames: Iterator[Frame]) -> Iterator[Result]:
        name, donor_for = self._donor(source)
        segmented = (
            (frame.image, [with_glint(eye, self.glint) for eye in eyes])
            for frame, eyes in eyes_of_frames(frames, self.segmenter, source.path)
        )
        treated_count = 0
        missed_count = 0
        for frame in treat_video(self.treatment.video_method(), segmented, donor_for, self._seed_of(source)):
            rows = []
            for number, (eye, is_treated) in enumerate(zip(frame.eyes, frame.treated, strict=True)):
                rows.append({"donor": name, "eye": number, "eye_status": eye.status})
                if is_treated:
                    treated_count += 1
                elif eye.status != "closed":
                    missed_count += 1
                    if self.treatment.hides_untreated:
                        frame.image[eye.box] = 0
            yield Result(rows, [frame.image])
        if treated_count == 0:
            raise InputError(f"{source.path}: no frame shows an open eye, so nothing was written")
        if missed_count > 0:
            fate = "black" if self.treatment.hides_untreated else "unchanged"
            log.warning("%s: no iris was found in %d pictures of an eye, which are %s", source.path, missed_count, fate)

    def run(self, inputs: Sequence[Path], out: Path) -> int:
        """Write each picture and video with its iris treated, and `results.csv`. Return how many files failed."""
        command = FileCommand(
            partial(read, Reader(self._of_pictures, self._of_video, self._masks)),
            columns=("file", "donor", *self.treatment.columns, *VIDEO_COLUMNS),
            plan=lambda source: source._replace(depends_on=self.treatment.version),
            masks=self._masks,
        )
        if self.treatment.batch:
            command = command._replace(batch=self.treatment.batch, threads=None if on_cpu() else 1)
        return run_to_folder(inputs, out, self.settings, command, "results.csv", also_read=self.donors.style)
