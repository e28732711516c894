"""From an anatomy, a camera and poses to the exact landmarks that the camera sees."""

import math
from collections.abc import Sequence

import numpy as np

from irisjax.eye import Axes, Outline, ellipse_through
from irisjax.ops.ellipse import Ellipse, unit_circle
from irisjax.synth import cornea, lids
from irisjax.synth.anatomy import Anatomy, anatomy_of
from irisjax.synth.camera import Camera
from irisjax.synth.landmarks import Landmarks
from irisjax.synth.pose import Pose, rotation

RING_POINTS = 16

# Distances along the optical axis, from the eyeball's centre.
LIMBUS_PLANE_MM = 10.4
SIMPLE_PUPIL_PLANE_MM = 10.1
SIMPLE_CORNEA_CENTRE_MM = 5.3
APPARENT_PUPIL_PLANE_MM = 11.0  # the cornea makes the pupil seem nearer
PUPIL_MAGNIFICATION = 1.13  # and larger


def _ring(turn: np.ndarray, radius: np.ndarray | float, centre: tuple[float, float, float]) -> np.ndarray:
    """Return `[N, 16, 3]` points of a circle across the optical axis, with the eye turned by `[N, 3, 3]` matrices."""
    circle = np.zeros((RING_POINTS, 3))
    circle[:, :2] = unit_circle(RING_POINTS).T
    return (np.reshape(radius, (-1, 1, 1)) * circle + centre) @ turn.transpose(0, 2, 1)


def _glint_normals(camera: Camera) -> np.ndarray:
    """Return the cornea's normal `[L, 3]` at each light's reflection: halfway between the lens and the light."""
    yaw, pitch = np.reshape(camera.lights, (-1, 2)).T
    return rotation(yaw / 2, pitch / 2)[..., 2] @ camera.turn.T


def _turns(anatomy: Anatomy, poses: Sequence[Pose]) -> np.ndarray:
    """Return the `[N, 3, 3]` matrices that turn the optical axis from straight ahead."""
    yaw, pitch = np.array([(pose.yaw, pose.pitch) for pose in poses], float).T
    return rotation(yaw + anatomy.kappa[0], pitch + anatomy.kappa[1])


def pupils_and_glints(anatomy: Anatomy, camera: Camera, poses: Sequence[Pose]) -> tuple[list[Ellipse], np.ndarray]:
    """Return the pupil that the camera sees in each pose, and the `[N, L, 3]` glints, even where lids hide them."""
    slip = np.array([[pose.slip] for pose in poses], float)
    pupil_radius = anatomy.iris_radius * np.array([pose.dilation for pose in poses], float)
    turn = _turns(anatomy, poses)
    optical_axis = turn[:, None, :, 2]
    if camera.simple_eye:
        cornea_centre = SIMPLE_CORNEA_CENTRE_MM * optical_axis
        pupil = _ring(turn, pupil_radius, (*anatomy.decentring, SIMPLE_PUPIL_PLANE_MM))
    else:
        cornea_centre = cornea.CORNEA_CENTRE_MM * optical_axis
        true_pupil = _ring(turn, pupil_radius, (*anatomy.decentring, cornea.PUPIL_PLANE_MM))
        pupil = cornea.refracted(true_pupil, cornea_centre, camera.lens - slip)
    spots = camera.project(cornea_centre + cornea.CORNEA_RADIUS_MM * _glint_normals(camera) + slip)
    glints = np.dstack([spots, np.full(spots.shape[:2], camera.glint_size * camera.iris_radius)])
    return [ellipse_through(points) for points in camera.project(pupil + slip)], glints


def landmarks_of(anatomy: Anatomy, camera: Camera, poses: Sequence[Pose]) -> list[Landmarks]:
    """Return what the camera sees of the eye in each pose. A long run of poses costs little more than one."""
    openness = np.array([[pose.openness] for pose in poses], float)
    slip = np.array([[pose.slip] for pose in poses], float)
    turn = _turns(anatomy, poses)
    if camera.simple_eye:
        drop = LIMBUS_PLANE_MM * np.sin(np.radians([[pose.pitch] for pose in poses]))
        edges = lids.simple_lids(anatomy, drop, openness)
    else:
        pupil_radius = anatomy.iris_radius * np.array([pose.dilation for pose in poses], float)
        margin = lids.SPARING_MARGIN_MM if anatomy.spares_pupil else lids.USUAL_MARGIN_MM
        free_radius = np.maximum(PUPIL_MAGNIFICATION * pupil_radius + margin, 0)
        edges = lids.following_lids(anatomy, _ring(turn, free_radius, (0, 0, APPARENT_PUPIL_PLANE_MM)), openness)

    pupils, glints = pupils_and_glints(anatomy, camera, poses)
    limbus_pixels = camera.project(_ring(turn, anatomy.iris_radius, (0, 0, LIMBUS_PLANE_MM)) + slip)
    lid_pixels = camera.project(edges + slip[:, None])
    chords = (lid_pixels[:, 0, -1] - lid_pixels[:, 0, 0]).tolist()
    return [
        Landmarks(pupils[n], limbus_pixels[n], lid_pixels[n], math.atan2(dy, dx), glints[n])
        for n, (dx, dy) in enumerate(chords)
    ]


def face_of(anatomy: Anatomy, camera: Camera, pose: Pose) -> Axes:
    """Return the axes in which the skin is laid out, in iris radii. They follow slip, but not the gaze."""
    corners = lids.simple_lids(anatomy, drop=np.zeros((1, 1)), openness=np.ones((1, 1)))[0, 0, [0, -1]]
    start, end = camera.project(corners + pose.slip)
    x, y = ((start + end) / 2).tolist()
    dx, dy = (end - start).tolist()
    return Axes(x, y, math.atan2(dy, dx), camera.iris_radius)


def outline_of(person: int, camera: Camera, pose: Pose) -> Outline:
    """Return the exact outline of the eye of the person with this seed, even where the lids hide the pupil."""
    (landmarks,) = landmarks_of(anatomy_of(person), camera, [pose])
    return landmarks.outline()
