"""A synthetic person under the standard camera. A seed and poses are all that these pictures can depend on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from irisjax.errors import InputError
from irisjax.eye import Outline
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.anatomy import Anatomy
from irisjax.synth.camera import AVERAGE_IRIS_RADIUS_MM, Camera
from irisjax.synth.frames import Backdrop
from irisjax.synth.geometry import face_of, landmarks_of, pupils_and_glints
from irisjax.synth.landmarks import scaled_ellipse
from irisjax.synth.look import Look
from irisjax.synth.painter import Scene, Tones
from irisjax.synth.pose import Pose

Side = Literal["left", "right"]

DISTANCE_MM = 35.0  # from the lens to the resting pupil; `irisjax gaze` assumes this of a camera that it does not know
PITCH_DEGREES = 18.0  # from below; seen from straight ahead, a round pupil would not tell 3D trackers its distance
FIELD_MM = 28.0  # what the picture's shorter side spans at that distance
LIGHT_DEGREES = (50.0, 12.0)  # from the lens; so far aside that the glint seldom touches the pupil
GLINT_SIZE = 0.05  # in iris radii
RESTING_DILATION = 0.25  # small enough that a pupil of three and a half times its size is still within the iris
WIDEST_DILATION = 0.9  # the lids make no room for a wider pupil
SKIN_STEP_MM = 0.05  # the skin follows slip in such steps, since laying it out anew is slow
PERSON_STREAM = 11  # sets these random numbers apart from the others of the same seed


class Drawing(NamedTuple):
    """An 8-bit grey picture, and the outline of the eye in it, or None if the lids hide the pupil."""

    image: np.ndarray
    outline: Outline | None


class _Person(NamedTuple):
    anatomy: Anatomy
    tones: Tones


@lru_cache(8)
def _person(seed: int) -> _Person:
    """Return someone whom trackers follow easily: wide open lids, and a dark, centred pupil in a bright iris."""
    rng = np.random.default_rng([PERSON_STREAM, seed])
    anatomy = Anatomy(
        iris_radius=AVERAGE_IRIS_RADIUS_MM,  # trackers take their scale from it
        half_width=rng.uniform(12.5, 14),
        upper_height=rng.uniform(4.2, 5.2),
        lower_height=rng.uniform(4.8, 5.8),
        tilt=rng.uniform(-0.02, 0.08),
        upper_skew=rng.uniform(-0.2, 0.1),
        lower_skew=rng.uniform(-0.1, 0.2),
        decentring=(0.0, 0.0),
        kappa=(0.0, 0.0),
        spares_pupil=True,
    )
    tones = Tones(
        skin=rng.uniform(0.56, 0.68),
        sclera=rng.uniform(0.74, 0.82),
        iris=rng.uniform(0.36, 0.46),
        pupil=rng.uniform(0.03, 0.06),
        glint=1.2,  # it saturates, as a real one does
    )
    return _Person(anatomy, tones)


_face = lru_cache(16)(face_of)


def focal_length(shape: tuple[int, int]) -> float:
    """Return the standard camera's focal length in pixels. Its axis meets the picture's centre, without distortion."""
    return min(shape) * DISTANCE_MM / FIELD_MM


class StandardEye:
    """One eye of the synthetic person `seed`, in pictures of this height and width.

    The two sides have mirrored lids and skin, and different irises. Poses are not mirrored, and their gaze and slip
    are along the picture's own axes, whichever way up the camera is. Torsion is not drawn.
    """

    def __init__(self, seed: int, side: Side, shape: tuple[int, int], upside_down: bool = False) -> None:
        if side not in ("left", "right"):
            raise InputError(f"the side must be 'left' or 'right', not {side!r}")
        anatomy, tones = _person(seed)
        iris_radius = min(shape) * AVERAGE_IRIS_RADIUS_MM / FIELD_MM
        self._anatomy = anatomy.mirrored() if side == "right" else anatomy
        self._look = Look(seed, iris_radius, tidy=True, other_eye=side == "right")
        self._sign = -1 if upside_down else 1
        self._camera = Camera(
            shape,
            iris_radius,
            tones,
            DISTANCE_MM,
            pitch=PITCH_DEGREES,
            roll=180 if upside_down else 0,
            lights=(LIGHT_DEGREES,),
            glint_size=GLINT_SIZE,
        )

    def _in_head(self, poses: Sequence[Pose], dilations: Sequence[float]) -> list[Pose]:
        sign = self._sign
        slips = (np.array([pose.slip for pose in poses]) * [sign, sign, 1]) @ self._camera.turn.T
        return [
            Pose(sign * pose.yaw, sign * pose.pitch, 0.0, dilation, pose.openness, tuple(slip))
            for pose, dilation, slip in zip(poses, dilations, slips.tolist(), strict=True)
        ]

    def pupils_and_glints(self, poses: Sequence[Pose]) -> tuple[list[Ellipse], np.ndarray]:
        """Return the pupil and the `[N, 1, 3]` glints in each pose.

        The pupil is traced through the cornea at rest and then scaled, so its size is exactly in proportion to the
        dilation, which does not move its centre.
        """
        at_rest = self._in_head(poses, [RESTING_DILATION] * len(poses))
        pupils, glints = pupils_and_glints(self._anatomy, self._camera, at_rest)
        scaled = [
            scaled_ellipse(pupil, pose.dilation / RESTING_DILATION) for pupil, pose in zip(pupils, poses, strict=True)
        ]
        return scaled, glints

    def scenes(self, poses: Sequence[Pose]) -> list[Scene]:
        """Return the scene of each pose."""
        camera = self._camera
        in_head = self._in_head(poses, [min(pose.dilation, WIDEST_DILATION) for pose in poses])
        pupils, _ = self.pupils_and_glints(poses)
        scenes = []
        for landmarks, pupil, pose in zip(landmarks_of(self._anatomy, camera, in_head), pupils, in_head, strict=True):
            x, y, z = (SKIN_STEP_MM * round(length / SKIN_STEP_MM) for length in pose.slip)
            face = _face(self._anatomy, camera, Pose(slip=(x, y, z)))
            outline = landmarks._replace(pupil=pupil).outline()
            scenes.append(Scene(camera.shape, outline, camera.tones, self._look, face))
        return scenes


def draw_person(seed: int, side: Side, shape: tuple[int, int], poses: Sequence[Pose]) -> list[Drawing]:
    """Return the picture of a `StandardEye` in each of the poses, and its outline unless the lids hide the pupil."""
    drawings = []
    for scene in StandardEye(seed, side, shape).scenes(poses) if poses else []:
        pupil, _, _, glints = outline = scene.outline
        is_visible = outline.labels(*pupil.points().T).any()
        drawings.append(Drawing(Backdrop(scene).with_pupils([pupil], [glints])[0], outline if is_visible else None))
    return drawings
