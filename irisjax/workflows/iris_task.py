"""What `stylize` and `obfuscate` share: treating the iris of each picture that shows an open eye, and of video."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.files import Cells
from irisjax.data.media import Frame
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.obfuscation.video import treat_video, window_of
from irisjax.obfuscation.windows import Method
from irisjax.runs.file_loop import FileCommand, Result, run_to_folder
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Picture, Reader, read
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.donors import Donors
from irisjax.workflows.pictures import eyes_of_frames, one_eye_each

log = logging.getLogger(__name__)

CAUSES = {"closed": "the eye is closed", "two eyes": "shows two eyes; give each as its own image"}
VIDEO_COLUMNS = ("frame", "time", "eye", "eye_status")  # empty for a picture


class Subject(NamedTuple):
    """An open eye with its donor. Where no donor is needed, it is its own."""

    source: Source
    eye: Eye
    donor_name: str | None
    donor: Eye


class IrisTreatment(NamedTuple):
    """One way to treat irises in files.

    Attributes:
        of_subjects: Returns each subject's treated picture, and what else its row of the table holds.
        video_method: Returns a new method for the frames of one video.
        settings: What a run records of it.
        columns: What `of_subjects` adds to the table.
        version: What else decides the pictures, such as the source of a user's method.
        donors_need_an_iris: Whether a donor's picture must show an open eye.
        hides_untreated: Whether an eye that is neither treated nor shut comes out black in a video.
        own_batch: If it uses all cores itself, how many pictures it takes at once.
    """

    of_subjects: Callable[[Sequence[Subject]], Iterable[tuple[np.ndarray, Cells]]]
    video_method: Callable[[], Method]
    settings: Mapping[str, object]
    columns: Sequence[str] = ()
    version: object = None
    donors_need_an_iris: bool = False
    hides_untreated: bool = False
    own_batch: int | None = None


def seed_of(source: Source, seed: int) -> int:
    """Return the seed that a method gets for a file."""
    return int(np.random.SeedSequence(source.seed(seed)).generate_state(1)[0])


def _donor(source: Source, donors: Donors | None, treatment: IrisTreatment) -> tuple[str | None, Eye | None]:
    if donors is None:
        return None, None
    name, donor = donors(source)
    if treatment.donors_need_an_iris and donor.status != "open":
        raise InputError(f"{source.path}: its donor {name} shows no open eye")
    return name, donor


def _subject(source: Source, eye: Eye, donors: Donors | None, treatment: IrisTreatment) -> Subject | InputError:
    if eye.status != "open" or not eye.iris.any():
        return InputError(f"{source.path}: {CAUSES.get(eye.status, 'no iris was found')}, so nothing was written")
    try:
        name, donor = _donor(source, donors, treatment)
    except InputError as error:
        return error
    return Subject(source, eye, name, donor or eye)


def _of_pictures(
    treatment: IrisTreatment, segmenter: Segmenter, donors: Donors | None, pictures: Sequence[Picture]
) -> Iterator[Result | InputError]:
    eyes = one_eye_each(pictures, segmenter)
    plans = [_subject(picture.source, eye, donors, treatment) for picture, eye in zip(pictures, eyes, strict=True)]
    subjects = [plan for plan in plans if isinstance(plan, Subject)]
    treated = iter(treatment.of_subjects(subjects) if subjects else ())
    for plan in plans:
        if isinstance(plan, InputError):
            yield plan
        else:
            image, row = next(treated)
            yield Result([{"donor": plan.donor_name, **row}], [image])


def _of_video(
    treatment: IrisTreatment,
    segmenter: Segmenter,
    donors: Donors | None,
    seed: int,
    source: Source,
    frames: Iterator[Frame],
) -> Iterator[Result]:
    name, donor = _donor(source, donors, treatment)
    segmented = ((frame.image, eyes) for frame, eyes in eyes_of_frames(frames, segmenter))
    treated_count = 0
    missed_count = 0
    for frame in treat_video(treatment.video_method(), segmented, donor, seed_of(source, seed)):
        rows = []
        for number, (eye, is_treated) in enumerate(zip(frame.eyes, frame.treated, strict=True)):
            rows.append({"donor": name, "eye": number, "eye_status": eye.status})
            if is_treated:
                treated_count += 1
            elif eye.status != "closed":
                missed_count += 1
                if treatment.hides_untreated:
                    window_of(frame.image, eye)[:] = 0
        yield Result(rows, [frame.image])
    if treated_count == 0:
        raise InputError(f"{source.path}: no frame shows an open eye, so nothing was written")
    if missed_count > 0:
        fate = "black" if treatment.hides_untreated else "unchanged"
        log.warning("%s: no iris was found in %d pictures of an eye, which are %s", source.path, missed_count, fate)


def run_settings(
    treatment: IrisTreatment, segmenter: Segmenter, masks: Path | None, donors: Donors | None, seed: int
) -> dict[str, object]:
    """Return what a run records of the treatment, the segmenter and the donors."""
    segmenter_name = "masks" if masks else segmenter.name
    return {**treatment.settings, "segmenter": segmenter_name, "donors": donors and donors.digest, "seed": seed}


def treat_irises(
    inputs: Sequence[Path],
    out: Path,
    treatment: IrisTreatment,
    segmenter: Segmenter,
    masks: Path | None,
    donors: Donors | None,
    seed: int,
) -> int:
    """Write each picture and video with its iris treated, and `results.csv`. Return how many files failed."""
    of_pictures = partial(_of_pictures, treatment, segmenter, donors)
    of_video = partial(_of_video, treatment, segmenter, donors, seed)
    command = FileCommand(
        partial(read, Reader(of_pictures, of_video, masks)),
        columns=("file", "donor", *treatment.columns, *VIDEO_COLUMNS),
        plan=lambda source: source._replace(depends_on=treatment.version),
        masks=masks,
    )
    if treatment.own_batch:
        command = command._replace(batch=treatment.own_batch, threads=1)
    settings = run_settings(treatment, segmenter, masks, donors, seed)
    return run_to_folder(inputs, out, settings, command, "results.csv", also_read=donors.style if donors else None)
