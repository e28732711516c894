"""Rendered pictures and videos with exact labels, each from a seed. The ranges of random numbers were chosen by eye."""

from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np

from irisjax.eye import PUPIL, Eye, pixel_grid
from irisjax.synth.anatomy import anatomy_of
from irisjax.synth.camera import Camera
from irisjax.synth.geometry import face_of, outline_of
from irisjax.synth.look import Look
from irisjax.synth.painter import Scene, Tones, paint, paint_glints
from irisjax.synth.pose import Pose
from irisjax.synth.textures import noise

Setup = Literal["scanner", "headset", "tracker", "any"]

# These set each use of random numbers apart from the others of the same seed.
PORTRAIT_STREAM = 6
RECORDING_STREAM = 7
POSE_STREAM = 8

SHOTS_TO_A_BLINK = 6  # with the set-up `any`
SACCADES_A_SECOND = 3
LEAST_VISIBLE_PUPIL = 0.15  # with a smaller share of its pupil in view, an eye counts as shut
SACCADE_SECONDS = 1 / 60  # the time constant with which gaze nears its target
LID_SECONDS = 0.08  # how long the lids take to close, and to open

_LIGHT_ANGLES = np.linspace(0.3, 2 * np.pi + 0.3, 8, endpoint=False)
CAMERAS = {
    "scanner": Camera(
        shape=(240, 320),
        iris_radius=98,
        tones=Tones(skin=0.74, sclera=0.84, iris=0.47, pupil=0.03),
        distance=120,
        lights=((0, 14),),
        vignette=0.1,
        simple_eye=True,
    ),
    "headset": Camera(
        shape=(400, 640),
        iris_radius=84,
        tones=Tones(skin=0.56, sclera=0.6, iris=0.3, pupil=0.06),
        distance=50,
        yaw=12,
        pitch=14,
        lights=tuple((42 * np.cos(angle), 42 * np.sin(angle)) for angle in _LIGHT_ANGLES),
        glint_size=0.035,
        simple_eye=True,
    ),
    "tracker": Camera(
        shape=(192, 192),
        iris_radius=34,
        tones=Tones(skin=0.6, sclera=0.66, iris=0.36, pupil=0.08),
        distance=35,
        yaw=-18,
        pitch=20,
        glint_size=0.06,
        blur=0.6,
    ),
}


def _random_tones(rng: np.random.Generator) -> Tones:
    skin = rng.uniform(0.25, 0.95)
    sclera = skin * rng.uniform(0.65, 1.45)
    iris = min(sclera * rng.uniform(0.25, 0.85), 0.72)
    has_dark_pupil = rng.uniform() < 0.7
    pupil = iris * (rng.uniform(0.02, 0.45) if has_dark_pupil else rng.uniform(0.45, 0.8))
    return Tones(skin, sclera, iris, pupil)


def random_camera(rng: np.random.Generator) -> Camera:
    """Return a camera whose view ranges from an iris that fills the picture to a small one from below and aside."""
    shapes = [(192, 192), (180, 240), (160, 256), (256, 160)]
    height, width = shapes[rng.choice(len(shapes), p=[0.35, 0.4, 0.17, 0.08])]
    iris_share = float(np.exp(rng.uniform(np.log(0.085), np.log(0.56))))
    iris_radius = min(height, width) * iris_share
    tones = _random_tones(rng)
    light_spread = rng.choice([10, 22, 35])
    tones = tones._replace(glint=rng.uniform(0.9, 2), limbus_width=rng.uniform(0.04, 0.22))
    distance = rng.uniform(30, 120)
    obliqueness = 0.4 if iris_share > 0.3 else 1.0  # close-ups are mostly taken from the front
    angles = rng.normal([0, 8 * obliqueness, 0], [17 * obliqueness, 14 * obliqueness, 9])
    yaw, pitch, roll = angles.clip(-42, 42).tolist()
    offset = (rng.normal(0, 0.08) * width, rng.normal(0, 0.08) * height)
    light_count = rng.choice([0, 1, 1, 2, 2, 4, 8])
    lights = rng.normal([0, 8], light_spread, (light_count, 2))
    return Camera(
        shape=(height, width),
        iris_radius=iris_radius,
        tones=tones,
        distance=distance,
        yaw=yaw,
        pitch=pitch,
        roll=roll,
        offset=offset,
        lights=tuple(map(tuple, lights)),
        glint_size=rng.uniform(0.025, 0.06) if rng.uniform() < 0.6 else rng.uniform(0.06, 0.12),
        blur=rng.uniform(0.4, 1.0) if rng.uniform() < 0.65 else rng.uniform(1, 1.2 + iris_radius / 25),
        noise=rng.uniform(0.002, 0.02),
        vignette=rng.uniform(0, 1.2),
        glasses=rng.uniform() < 0.12,
    )


def random_pose(rng: np.random.Generator, setup: Setup) -> Pose:
    """Return a pose. At a scanner people look into the lens, and elsewhere gaze covers 25 degrees each way."""
    if setup == "scanner":
        yaw, pitch, torsion = rng.normal(0, 3, 3).tolist()
        x, y, z = rng.normal(0, [0.5, 0.35, 3]).tolist()
        dilation = rng.uniform(0.3, 0.46)
        return Pose(yaw, pitch, torsion, dilation, openness=rng.uniform(0.9, 1.15), slip=(x, y, z))
    yaw, pitch = rng.uniform(-25, 25, 2).tolist()
    x, y, z = rng.normal(0, 0.6, 3).tolist()
    dilation = rng.uniform(0.16, 0.68) if setup == "any" else rng.uniform(0.25, 0.52)
    torsion = rng.normal(0, 2)
    return Pose(yaw, pitch, torsion, dilation, openness=rng.uniform(0.85, 1.2), slip=(x, y, z))


def _reflections_of_glasses(camera: Camera, rng: np.random.Generator) -> np.ndarray:
    height, width = camera.shape
    spots = rng.uniform([0, 0, 0.05], [width, height, 0.35], (rng.integers(1, 5), 3))
    flare = np.zeros(camera.shape, np.float32)
    paint_glints(flare, spots * [1, 1, camera.iris_radius], 1.0)
    haze = np.clip(noise(rng, camera.shape, 3, 4) - 0.3, 0, 0.2) * rng.uniform()
    return cv2.GaussianBlur(flare, (0, 0), 1.5) + haze


def _photographed(canvas: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Return the 8-bit picture that the camera's lens and sensor make of a painted canvas."""
    if camera.glasses:
        canvas = canvas + _reflections_of_glasses(camera, rng)
    x, y = pixel_grid(camera.shape)
    height, width = camera.shape
    canvas = canvas / (1 + 2 * camera.vignette * ((x / width - 0.5) ** 2 + (y / height - 0.5) ** 2))
    canvas = cv2.GaussianBlur(canvas, (0, 0), camera.blur)
    canvas += camera.noise * rng.standard_normal(camera.shape, np.float32)
    return cv2.convertScaleAbs(np.maximum(canvas, 0), alpha=255)


def render(person: int, camera: Camera, pose: Pose, rng: np.random.Generator) -> Eye:
    """Return a picture of the person with this seed, with its exact labels and outline.

    `rng` gives the sensor's noise and the reflections of glasses. An eye whose pupil is nearly hidden is `closed`.
    """
    outline = outline_of(person, camera, pose)
    scene = Scene(
        shape=camera.shape,
        outline=outline,
        tones=camera.tones,
        look=Look(person, camera.iris_radius),
        face=face_of(anatomy_of(person), camera, pose),
        torsion=np.radians(pose.torsion + camera.roll),
    )
    image = _photographed(paint(scene), camera, rng)
    labels = outline.labels(*pixel_grid(camera.shape))
    pupil_area = np.pi * outline.pupil.major * outline.pupil.minor
    if np.count_nonzero(labels == PUPIL) < LEAST_VISIBLE_PUPIL * pupil_area:
        return Eye(image, labels, None, status="closed")
    return Eye(image, labels, outline)


def _camera_of(setup: Setup, rng: np.random.Generator) -> Camera:
    return random_camera(rng) if setup == "any" else CAMERAS[setup]


def pose_of(person: int, shot: int, setup: Setup) -> Pose:
    """Return the pose in which `portrait` shows the person. With the set-up `any`, every sixth shot catches a blink."""
    rng = np.random.default_rng([POSE_STREAM, person, shot])
    pose = random_pose(rng, setup)
    if setup == "any" and (shot + 1) % SHOTS_TO_A_BLINK == 0:
        return pose._replace(openness=max(rng.uniform(-0.3, 0.8), 0))
    return pose


def portrait(person: int, shot: int = 0, setup: Setup = "scanner") -> Eye:
    """Return one picture of a rendered person, with its exact labels and outline.

    Args:
        person: A seed, which fixes the anatomy, the iris and the skin.
        shot: Another seed, which fixes the pose and the sensor's noise.
        setup: One of `CAMERAS`, or `any` for a random camera in each shot.
    """
    rng = np.random.default_rng([PORTRAIT_STREAM, person, shot])
    return render(person, _camera_of(setup, rng), pose_of(person, shot, setup), rng)


def recording(person: int, frames: int, setup: Setup = "tracker", rate: float = 200) -> Iterator[tuple[Eye, Pose]]:
    """Yield a video's frames, at `rate` a second, each with its true pose.

    It has fixations, saccades, a slowly changing pupil, and a blink every few seconds.
    """
    rng = np.random.default_rng([RECORDING_STREAM, person])
    camera = _camera_of(setup, rng)
    gaze = np.zeros(2)
    target = np.zeros(2)
    blink_time = rng.uniform(0.4, 2)
    for time in np.arange(frames) / rate:
        if rng.uniform() < SACCADES_A_SECOND / rate:
            aim = random_pose(rng, setup)
            target = 0.8 * np.array([aim.yaw, aim.pitch])
        gaze += (target - gaze) * (1 - np.exp(-1 / (SACCADE_SECONDS * rate)))
        if time > blink_time + 0.2:
            blink_time += rng.uniform(2, 5)
        yaw, pitch = gaze.tolist()
        pose = Pose(
            yaw,
            pitch,
            dilation=float(0.38 + 0.08 * np.sin(1.3 * time)),
            openness=float(np.clip(abs(time - blink_time) / LID_SECONDS - 0.3, 0, 1)),
        )
        yield render(person, camera, pose, rng), pose
