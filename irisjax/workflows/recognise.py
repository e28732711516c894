"""Comparing two files, enrolling a gallery, and identifying probes in it."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.datasets import identity_of
from irisjax.data.files import check_local
from irisjax.data.gallery import Gallery, read_gallery, write_gallery
from irisjax.data.images import IMAGE_SUFFIXES, read_image
from irisjax.data.listing import scan
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.parallel.cores import chunks, thread_map
from irisjax.recognition.matchers import Matcher, Templates, problems
from irisjax.runs.file_loop import FileCommand, Result, check_table, name_in_table, run_to_table
from irisjax.runs.inputs import any_picture
from irisjax.runs.progress import tracked
from irisjax.runs.reading import Picture, Reader, read
from irisjax.segmentation.segmenter import Segmenter
from irisjax.weights.matchers import load_matcher
from irisjax.weights.published import recorded_backbone

log = logging.getLogger(__name__)

ENROLLED_AT_ONCE = 32


class Comparison(NamedTuple):
    """The result of `match`. Its fields are those of the command's JSON."""

    matcher: str
    decision: str  # "match", "no match" or "unusable"
    score: float | None
    threshold: float
    rotation: float | None  # degrees by which the second picture is turned clockwise; only of a match
    unusable: dict[str, str]  # why, by file


def _every_eye(images: Sequence[np.ndarray], segmenter: Segmenter) -> tuple[list[Eye], np.ndarray]:
    """Return the eyes of all the pictures, and the number of each one's picture. Every picture has at least one."""
    found = list(segmenter.each_eye(images))
    eyes = [eye.in_picture(image) for image, own in zip(images, found, strict=True) for eye in own]
    return eyes, np.repeat(np.arange(len(images)), list(map(len, found)))


def _best_pair(scores: np.ndarray, turns: np.ndarray) -> tuple[int, float, float | None]:
    """Return the column of the highest of `[P, G]` scores, that score, and its turn if that is known."""
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    turn = turns[row, column].item()
    return int(column), scores[row, column].item(), round(turn, 1) if np.isfinite(turn) else None


def compare_files(first: Path, second: Path, matcher: Matcher, segmenter: Segmenter, threshold: float) -> Comparison:
    """Decide whether two pictures have an iris in common."""
    templates, unusable = [], {}
    for path in (first, second):
        eyes, _ = _every_eye([read_image(path)], segmenter)
        templates.append(matcher.encode(eyes))
        if not templates[-1].usable.any():
            unusable[str(path)] = ", and ".join(dict.fromkeys(filter(None, problems(eyes))))
    if unusable:
        return Comparison(matcher.name, "unusable", None, threshold, None, unusable)
    _, score, rotation = _best_pair(*matcher.compare(*templates))
    if score < threshold:
        return Comparison(matcher.name, "no match", round(score, 4), threshold, None, {})
    return Comparison(matcher.name, "match", round(score, 4), threshold, rotation, {})


def _enrol_folder(folder: Path, matcher: Matcher, segmenter: Segmenter) -> tuple[Gallery, int]:
    """Return the gallery of a folder for each identity, and how many of its files could not be read."""
    files, errors = scan(folder)

    def enrol(paths: Sequence[Path]) -> tuple[list[str], Templates | None]:
        identities, images = {}, []
        for path in paths:
            try:
                identity, _ = identity_of(path.relative_to(folder))
                images.append(read_image(path))
                identities[path] = identity
            except InputError as error:
                errors.append(error)
        if not images:
            return [], None
        eyes, owners = _every_eye(images, segmenter)
        templates = matcher.encode(eyes)
        for number, path in enumerate(identities):
            if not templates.usable[owners == number].any():
                log.warning("%s: unusable, so not enrolled", path)
        return np.take(list(identities.values()), owners).tolist(), templates

    batches = list(chunks((file for file in files if file.suffix.lower() in IMAGE_SUFFIXES), ENROLLED_AT_ONCE))
    identities, parts = [], []
    for names, templates in tracked(thread_map(enrol, batches), "gallery", len(batches)):
        if templates is not None:
            identities += names
            parts.append(templates)
    for error in errors:
        log.error("%s", error)
    if not any(part.usable.any() for part in parts):
        raise InputError(f"{folder}: holds no usable iris in a folder per identity")
    joined = Templates(np.concatenate([part.codes for part in parts]), np.concatenate([part.usable for part in parts]))
    return Gallery(joined, np.array(identities), matcher.version), len(errors)


def _open_gallery(
    path: Path, matcher_name: str, backbone: str | None, segmenter: Segmenter
) -> tuple[Gallery, Matcher, int]:
    """Return the gallery of a folder or a file, its matcher, and how many of its files could not be read."""
    if path.is_dir():
        matcher = load_matcher(matcher_name, backbone)
        gallery, failures = _enrol_folder(path, matcher, segmenter)
        return gallery, matcher, failures
    gallery = read_gallery(path)
    matcher = load_matcher(matcher_name, backbone or recorded_backbone(gallery.matcher_version))
    if gallery.matcher_version != matcher.version:
        raise InputError(
            f"{path}: made by '{gallery.matcher_version}', not by '{matcher.version}'; give the same `matcher`"
        )
    return gallery, matcher, 0


def enrol(folder: Path, out: Path, matcher_name: str, backbone: str | None, segmenter: Segmenter) -> int:
    """Write the templates of a folder for each identity to a new file. Return how many pictures could not be read."""
    check_local(out)
    if os.path.lexists(out):
        raise InputError(f"{out}: exists; remove it or choose another name")
    gallery, _, failures = _open_gallery(folder, matcher_name, backbone, segmenter)
    write_gallery(out, gallery)
    return failures


class Identification(NamedTuple):
    """A row of `identify`'s table."""

    probe: str
    identity: str | None = None
    score: float | None = None
    decision: str = "unusable"
    rotation: float | None = None


def _identified(
    gallery: Gallery, matcher: Matcher, segmenter: Segmenter, threshold: float, pictures: Sequence[Picture]
) -> Iterator[Result]:
    eyes, owners = _every_eye([picture.image for picture in pictures], segmenter)
    scores, turns = matcher.compare(matcher.encode(eyes), gallery.templates)
    for number, picture in enumerate(pictures):
        row = Identification(name_in_table(picture.source))
        best, score, rotation = _best_pair(scores[owners == number], turns[owners == number])
        if np.isfinite(score):
            row = row._replace(
                identity=str(gallery.identities[best]),
                score=round(score, 4),
                decision="match" if score >= threshold else "no match",
                rotation=rotation,
            )
        yield Result([row._asdict()])


def identify(
    probes: Path,
    gallery_path: Path,
    table: Path,
    *,
    matcher_name: str,
    backbone: str | None,
    segmenter: Segmenter,
    threshold: float | None,
) -> int:
    """Write each probe's nearest identity to a table, and return how many files could not be read."""
    check_table(table)
    gallery, matcher, failures = _open_gallery(gallery_path, matcher_name, backbone, segmenter)
    if threshold is None:
        threshold = matcher.threshold_among(int(gallery.templates.usable.sum()))
    settings = {
        "command": "identify",
        "matcher": matcher.version,
        "threshold": threshold,
        "segmenter": segmenter.name,
        "gallery": hashlib.sha256(gallery.templates.codes.tobytes() + gallery.identities.tobytes()).hexdigest()[:16],
    }
    reader = Reader(partial(_identified, gallery, matcher, segmenter, threshold))
    command = FileCommand(partial(read, reader), Identification._fields, wants=any_picture)
    return failures + run_to_table([probes], table, settings, command)
