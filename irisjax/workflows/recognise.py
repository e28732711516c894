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


def compare_files(first: Path, second: Path, matcher: Matcher, segmenter: Segmenter, threshold: float) -> Comparison:
    """Decide whether two pictures show the same iris."""
    eyes = segmenter([read_image(first), read_image(second)])
    unusable = {str(path): problem for path, problem in zip((first, second), problems(eyes), strict=True) if problem}
    if unusable:
        return Comparison(matcher.name, "unusable", None, threshold, None, unusable)
    codes = matcher.codes(eyes)
    scores, turns = matcher.similarity(codes[:1], codes[1:])
    is_match = scores.item() >= threshold
    rotation = round(turns.item(), 1) if is_match and turns is not None else None
    return Comparison(
        matcher.name, "match" if is_match else "no match", round(scores.item(), 4), threshold, rotation, {}
    )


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
        templates = matcher.encode(segmenter(images))
        for path, usable in zip(identities, templates.usable, strict=True):
            if not usable:
                log.warning("%s: unusable, so not enrolled", path)
        return list(identities.values()), templates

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
    probes = matcher.encode(segmenter([picture.image for picture in pictures]))
    all_scores, all_turns = matcher.compare(probes, gallery.templates)
    for picture, scores, turns in zip(pictures, all_scores, all_turns, strict=True):
        row = Identification(name_in_table(picture.source))
        best = scores.argmax()
        if np.isfinite(scores[best]):
            row = row._replace(
                identity=str(gallery.identities[best]),
                score=round(scores[best].item(), 4),
                decision="match" if scores[best] >= threshold else "no match",
                rotation=round(turns[best].item(), 1) if np.isfinite(turns[best]) else None,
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
