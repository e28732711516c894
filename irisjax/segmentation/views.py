"""Rendered eyes to train on, as real cameras see them: from the side, at the picture's edge, blinking, lit oddly."""

import numpy as np

from irisjax.eye import SCLERA, Eye, pixel_grid
from irisjax.synth.camera import Camera
from irisjax.synth.geometry import outline_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import random_camera, random_pose, render

SEED_STREAM = 9  # keeps these draws apart from the renderer's own
SIDE_VIEW_CHANCE = 0.22
AT_EDGE_CHANCE = 0.16
BRIGHT_PUPIL_CHANCE = 0.06
BLINK_CHANCE = 0.24
FAR_GAZE_CHANCE = 0.15
FAR_GAZE_DEGREES = 40
ODD_CAMERA_CHANCE = 0.5

Posed = tuple[Camera, Pose]


def _from_the_side(camera: Camera, rng: np.random.Generator) -> Camera:
    """Move the camera to the temple, where a pair of glasses carries it. The eye is small and the sclera dim."""
    tones = camera.tones
    sclera = tones.skin * rng.uniform(0.55, 1.1)
    iris = sclera * rng.uniform(0.35, 0.75)
    return camera._replace(
        yaw=rng.choice([-1, 1]) * rng.uniform(35, 68),
        pitch=rng.normal(8, 14),
        distance=rng.uniform(22, 45),
        iris_radius=min(camera.shape) * rng.uniform(0.1, 0.24),
        tones=tones._replace(sclera=sclera, iris=iris, pupil=iris * rng.uniform(0.15, 0.7)),
        blur=rng.uniform(0.6, 1.8),
    )


def _at_the_edge(camera: Camera, rng: np.random.Generator) -> Camera:
    """Aim the camera so badly that the eye lies at an edge or in a corner."""
    height, width = camera.shape
    shares = rng.permutation([rng.choice([-1, 1]) * rng.uniform(0.25, 0.48), rng.uniform(-0.42, 0.42)])
    return camera._replace(offset=(shares[0] * width, shares[1] * height))


def _with_bright_pupil(camera: Camera, rng: np.random.Generator) -> Camera:
    """Light the eye along the lens, so that the retina shines back."""
    pupil = min(camera.tones.iris + rng.uniform(0.12, 0.6), 1.0)
    return camera._replace(tones=camera.tones._replace(pupil=pupil))


def _random_view(rng: np.random.Generator) -> Posed:
    camera = random_camera(rng)
    pose = random_pose(rng, "any")
    if rng.uniform() < SIDE_VIEW_CHANCE:
        camera = _from_the_side(camera, rng)
        pose = pose._replace(yaw=pose.yaw + 0.12 * camera.yaw, dilation=rng.uniform(0.2, 0.55))
    elif rng.uniform() < FAR_GAZE_CHANCE:
        pose = pose._replace(yaw=rng.uniform(-FAR_GAZE_DEGREES, FAR_GAZE_DEGREES))
    if rng.uniform() < BRIGHT_PUPIL_CHANCE:
        camera = _with_bright_pupil(camera, rng)
    if rng.uniform() < BLINK_CHANCE:
        pose = pose._replace(openness=max(rng.uniform(-0.2, 0.8), 0))
    elif rng.uniform() < AT_EDGE_CHANCE:
        camera = _at_the_edge(camera, rng)
    return camera, pose


def _in_the_dark(camera: Camera, pose: Pose, rng: np.random.Generator) -> Posed:
    """Put the eye in goggles, where the pupil is wide and the iris a dim ring."""
    skin = rng.uniform(0.12, 0.5)
    sclera = skin * rng.uniform(0.6, 1.2)
    iris = sclera * rng.uniform(0.5, 0.9)
    tones = camera.tones._replace(skin=skin, sclera=sclera, iris=iris, pupil=iris * rng.uniform(0.2, 0.75))
    return camera._replace(tones=tones, noise=camera.noise / 2), pose._replace(dilation=rng.uniform(0.45, 0.76))


def _with_faint_limbus(camera: Camera, pose: Pose, rng: np.random.Generator) -> Posed:
    """Use light so far in the infrared that the iris is nearly as bright as the sclera."""
    iris = min(camera.tones.sclera, 1) * rng.uniform(0.7, 0.92)
    tones = camera.tones._replace(iris=iris, pupil=iris * rng.uniform(0.05, 0.5), limbus_width=rng.uniform(0.1, 0.35))
    return camera._replace(tones=tones), pose


def _in_daylight(camera: Camera, pose: Pose, rng: np.random.Generator) -> Posed:
    """Use visible light, in which the sclera is white, the iris dark, and windows are mirrored in the cornea."""
    sclera = rng.uniform(0.5, 0.95)
    iris = sclera * rng.uniform(0.1, 0.5)
    tones = camera.tones._replace(
        skin=sclera * rng.uniform(0.3, 1.1),
        sclera=sclera,
        iris=iris,
        pupil=iris * rng.uniform(0.1, 0.7),
        glint=rng.uniform(0.4, 1.2),
    )
    return camera._replace(tones=tones, lights=camera.lights[:2], glint_size=rng.uniform(0.05, 0.2)), pose


def _from_the_cheek(camera: Camera, pose: Pose, rng: np.random.Generator) -> Posed:
    """Look up at the eye steeply, so that the pupil is flat."""
    return camera._replace(yaw=rng.normal(0, 15), pitch=rng.uniform(28, 55), distance=rng.uniform(22, 50)), pose


ODD_CAMERAS = {
    "wide pupils in the dark": _in_the_dark,
    "faint limbi": _with_faint_limbus,
    "daylight": _in_daylight,
    "from the cheek": _from_the_cheek,
}


def training_view(person: int, shot: int, odd: str | None = None) -> Eye:
    """Return one of a rendered person's pictures, with exact labels. `odd` names one of `ODD_CAMERAS`."""
    rng = np.random.default_rng([SEED_STREAM, person, shot])
    camera, pose = _random_view(rng)
    if odd is not None:
        camera, pose = ODD_CAMERAS[odd](camera, pose, rng)
    return render(person, camera, pose, rng)


def training_planes(person: int, shot: int, side: int) -> np.ndarray:
    """Return `[3, side, side]`: a picture under any camera, its labels, and the labels that it has without lids."""
    rng = np.random.default_rng([SEED_STREAM, person, shot])
    camera, pose = _random_view(rng)
    if rng.uniform() < ODD_CAMERA_CHANCE:
        camera, pose = ODD_CAMERAS[rng.choice(list(ODD_CAMERAS))](camera, pose, rng)
    camera = camera._replace(
        shape=(side, side),
        iris_radius=camera.iris_radius * side / min(camera.shape),
        offset=tuple(np.divide(camera.offset, camera.shape[::-1]) * side),
    )
    eye = render(person, camera, pose, rng)
    outline = outline_of(person, camera, pose)
    x, y = pixel_grid(camera.shape)
    whole = SCLERA + (outline.limbus.radius_at(x, y) <= 1).astype(np.uint8) + (outline.pupil.radius_at(x, y) <= 1)
    return np.stack([eye.image, eye.labels, whole])
