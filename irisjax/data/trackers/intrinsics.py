"""Pupil Player's `.intrinsics` files, which hold a camera's matrix and distortion for each picture size."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from irisjax.data.trackers.fields import WRONG_VALUE, allowed, text_like
from irisjax.data.trackers.tracker import Draft, Pinhole, SideFile, Size
from irisjax.errors import InputError

DESCRIPTION = "a camera's intrinsics"
MOST_DISTORTION_COEFFICIENTS = 14  # of OpenCV's largest model
# What Pupil Labs measured for its eye cameras, in pixels, by the camera's generation and the picture's size.
MAKERS_FOCAL_LENGTHS = {
    1: {Size(320, 240): 338.5, Size(640, 480): 670.8},
    2: {Size(192, 192): 283.0, Size(400, 400): 561.5},
    3: {Size(192, 192): 140.0, Size(400, 400): 278.5},
}

Cameras = Mapping[Size, Mapping[str, Any]]


def _matrix(values: Any) -> list[list[float]]:
    return list(np.array(values, float).reshape(3, 3).tolist())


def _distortion(values: Any) -> list[Any]:
    coefficients = np.array(values, float)
    if coefficients.ndim not in (1, 2) or coefficients.size > MOST_DISTORTION_COEFFICIENTS:
        raise ValueError("not distortion coefficients")
    return list(coefficients.tolist())


CAMERA_FIELDS = {"camera_matrix": _matrix, "dist_coefs": _distortion, "cam_type": text_like("radial|fisheye|dummy")}


def read_cameras(path: Path) -> Cameras:
    """Return the allowed fields of a file, for each picture size."""
    cameras = {}
    try:
        for key, camera in dict(msgpack.unpackb(path.read_bytes())).items():
            if match := re.fullmatch(r"\((\d{1,5}), (\d{1,5})\)", key):
                cameras[Size(int(match[1]), int(match[2]))] = allowed(camera, CAMERA_FIELDS)
    except (*WRONG_VALUE, msgpack.UnpackException) as error:
        raise InputError(f"{path}: not {DESCRIPTION}") from error
    if any(camera.keys() != CAMERA_FIELDS.keys() for camera in cameras.values()):
        raise InputError(f"{path}: not {DESCRIPTION}")
    return cameras


def recorded_cameras(path: Path) -> Cameras:
    """Return a file's cameras, or none if it is missing or damaged. Rewriting it names the damage."""
    with suppress(InputError, OSError):
        return read_cameras(path) if path.is_file() else {}
    return {}


def recorded_focal_length(path: Path, size: Size) -> float | None:
    """Return the focal length that a file gives for a picture size, unless it is Capture's placeholder."""
    camera = recorded_cameras(path).get(size)
    if camera is None or camera["cam_type"] == "dummy":
        return None
    focal_length = float(np.diag(camera["camera_matrix"])[:2].mean())
    return focal_length if 0 < focal_length < np.inf else None


def _write_cameras(name: str, cameras: Cameras, draft: Draft) -> None:
    contents: dict[str, Any] = {"version": 1}
    for size, camera in cameras.items():
        contents[f"({size.width}, {size.height})"] = {**camera, "resolution": list(size)}
    draft.write(name, msgpack.packb(contents))


def write_pinholes(name: str, pinholes: Iterable[Pinhole], draft: Draft) -> None:
    """Write a file that describes one camera without distortion, at each of its picture sizes."""
    cameras = {
        pinhole.size: {"camera_matrix": pinhole.matrix(), "dist_coefs": [[0.0] * 5], "cam_type": "radial"}
        for pinhole in pinholes
    }
    _write_cameras(name, cameras, draft)


def rewrite_intrinsics(original: Path, draft: Draft) -> None:
    """Write the cameras of a file anew."""
    _write_cameras(original.name, read_cameras(original), draft)


SCENE_INTRINSICS = SideFile(r"world\.intrinsics", DESCRIPTION, rewrite_intrinsics)
