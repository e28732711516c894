import numpy as np
import pytest
from scipy import ndimage, stats

import irisjax
from irisjax.obfuscation import filters
from irisjax.workflows.methods import needs_donor
from tests.conftest import person

EYES = [person(0), person(1, 0, "headset"), person(2)]
DONORS = [person(number) for number in (5, 6, 7)]
SHALLOW = {"style_layers": {"relu1_1": 1}, "content_layers": {}, "side": 32}


@pytest.mark.parametrize(
    "name", ["blur", "noise", "downsample", "rubber-sheet", "style-transfer:5", "blur:1+noise:0.05"]
)
def test_each_of_a_batch_is_changed_as_when_alone_and_only_in_its_iris(name, backbone):
    method = irisjax.parse_method(name, backbone=backbone, **SHALLOW)
    for number, (eye, image) in enumerate(zip(EYES, method(EYES, DONORS, [0, 1, 2]), strict=True)):
        changed = image != eye.image
        assert changed[eye.iris].mean() > 0.5 and not changed[~eye.iris].any()
        np.testing.assert_array_equal(method([eye], [DONORS[number]], [number])[0], image)


@pytest.mark.parametrize("sigma", [1, 9])
def test_blur_is_scipys(sigma):
    eye = EYES[1]
    ours = irisjax.parse_method(f"blur:{sigma}")([eye], [eye], [0])[0]
    expected = ndimage.gaussian_filter(np.float32(eye.image), sigma, mode="mirror", truncate=3)
    assert np.abs(ours - expected)[eye.iris].max() < 1.5


def test_noise_is_gaussian_seeded_and_saturates():
    grey = np.full((200, 200), 128, np.uint8)
    noise = filters.noisy(grey, 0.1, seed=0) - 128.0
    assert stats.kstest(noise.ravel(), stats.norm(scale=25.5).cdf).statistic < 0.02
    assert abs(np.corrcoef(noise.ravel(), filters.noisy(grey, 0.1, seed=1).ravel())[0, 1]) < 0.02
    assert np.mean(filters.noisy(0 * grey, 0.1, seed=0) == 0) == pytest.approx(0.5, abs=0.02)


def test_downsampling_repeats_each_blocks_first_pixel():
    window = np.random.default_rng(0).integers(256, size=(40, 50), dtype=np.uint8)
    np.testing.assert_array_equal(filters.pixelated(window, 5), np.kron(window[::5, ::5], np.ones((5, 5))))
    np.testing.assert_array_equal(filters.pixelated(window, 1.5)[0, :6], window[0, [0, 0, 2, 3, 3, 5]])


def test_the_rubber_sheet_carries_the_donors_identity():
    matcher = irisjax.load_matcher()
    swapped = irisjax.parse_method("rubber-sheet")(EYES, DONORS, [0, 0, 0])
    probes = matcher.encode([eye.with_image(image) for eye, image in zip(EYES, swapped, strict=True)])
    assert (matcher.compare(probes, matcher.encode(DONORS))[0].diagonal() > 0.8).all()
    assert (matcher.compare(probes, matcher.encode(EYES))[0].diagonal() < matcher.threshold).all()


def test_the_rubber_sheet_on_the_host_is_the_one_that_a_user_would_write_in_jax():
    def donors_texture(key, iris):
        return irisjax.polar_wrap(iris.donor, iris.pupil, iris.limbus, iris.image.shape)[0]

    ours = irisjax.parse_method("rubber-sheet")(EYES, DONORS, [0, 0, 0])
    expected = irisjax.on_iris(donors_texture, donor=True)(EYES, DONORS, [0, 0, 0])
    for image, in_jax in zip(ours, expected, strict=True):
        np.testing.assert_allclose(np.float32(image), in_jax, atol=2)


def test_a_researcher_adds_a_method_with_one_function(tmp_path, monkeypatch):
    (tmp_path / "my_negative.py").write_text(
        "import irisjax\ndef invert(white): return irisjax.on_iris(lambda key, iris: white - iris.image)"
    )
    monkeypatch.chdir(tmp_path)
    eye = EYES[0]
    image = irisjax.parse_method("my_negative.invert:1")([eye], [eye], [0])[0]
    np.testing.assert_array_equal(image, np.where(eye.iris, 255 - eye.image, eye.image))
    assert needs_donor("my_negative.invert") and needs_donor("blur+rubber-sheet") and not needs_donor("blur:2+noise")


@pytest.mark.parametrize(
    "text", ["", "smudge", "no_such.method", "blur:x", "blur:0", "blur:nan", "downsample:1", "rubber-sheet:2", "blur+"]
)
def test_a_wrong_name_or_value_is_refused(text):
    with pytest.raises(irisjax.InputError):
        irisjax.parse_method(text)


def test_wrong_arguments_and_results_are_refused():
    blur = irisjax.parse_method("blur")
    for call in (
        lambda: blur([EYES[0].image], DONORS[:1], [0]),
        lambda: blur(EYES, DONORS, [0]),
        lambda: blur(EYES, DONORS, [0, 1, -1]),
        lambda: irisjax.on_iris(lambda key, iris: iris.image[0])(EYES[:1], DONORS[:1], [0]),
    ):
        with pytest.raises(irisjax.InputError):
            call()
