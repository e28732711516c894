"""Following a pupil into the frames in which the network lost it, without any network."""

from dataclasses import replace

import numpy as np

from irisjax.eye import PUPIL, Eye
from irisjax.segmentation.following import follow_lost_pupils
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render


def shot(**pose):
    return render(1_000_002, CAMERAS["tracker"], Pose(**pose), np.random.default_rng(0))


def lost(eye, status="unmeasured"):
    return Eye(eye.image, np.zeros_like(eye.labels), None, 0.0, status)


def followed(eyes):
    return [eye for [eye] in follow_lost_pupils([eye] for eye in eyes)]


def statuses(eyes):
    return "".join(eye.status[0] for eye in followed(eyes))


def test_a_moving_pupil_is_followed_with_a_low_confidence():
    first, *turning = (shot(yaw=yaw) for yaw in range(-6, 8, 2))
    given = list(map(lost, turning))
    for eye, truth in zip(followed([first, *given])[1:], turning, strict=True):
        assert np.abs(eye.open_outline.pupil.points() - truth.outline.pupil.points()).max() < 0.5
        assert np.mean(eye.labels[truth.labels == PUPIL] == PUPIL) > 0.95 and eye.confidence < 0.5
    assert not given[0].labels.any()  # frames share their labels, so those must not be written into


def test_a_pupil_is_not_followed_under_a_lid():
    blink = [shot(openness=openness) for openness in np.linspace(1, 0.1, 19)]
    found = followed([blink[0], *map(lost, blink[1:])])
    assert found[2].status == "open"
    for eye, truth in zip(found, blink, strict=True):
        if np.count_nonzero(truth.labels == PUPIL) < 0.8 * np.count_nonzero(blink[0].labels == PUPIL):
            assert eye.status == "unmeasured"


def test_following_stops_at_other_pictures_and_windows():
    eye = shot()
    assert statuses([lost(eye), eye, lost(eye, "closed"), lost(eye, "no eye"), lost(eye)]) == "uoonu"
    assert statuses([eye, replace(lost(eye), image=np.full_like(eye.image, 90)), lost(eye)]) == "ouu"
    assert statuses([eye, replace(lost(eye), origin=(5, 0))]) == "ou"


def test_a_spot_that_keeps_shrinking_is_let_go():
    eyes = [shot(dilation=dilation) for dilation in np.linspace(0.45, 0.25, 12)]
    assert statuses([eyes[0], *map(lost, eyes[1:])]).strip("u") in ("o" * count for count in range(4, 9))
