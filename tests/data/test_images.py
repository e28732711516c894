import io

import numpy as np
import pytest
from PIL import Image

import irisjax
from irisjax.data.images import read_mask
from irisjax.data.media import probe, read_video
from tests.conftest import person, save

GREY = person(0).image


def turned_jpeg(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, "JPEG", quality=100, exif=exif)


FORMS = {
    "rgb.bmp": lambda p: Image.fromarray(GREY).convert("RGB").save(p),
    "rgba.png": lambda p: Image.fromarray(GREY).convert("RGBA").save(p),
    "palette.png": lambda p: Image.fromarray(GREY).convert("P").save(p),
    "16.png": lambda p: save(p, GREY.astype(np.uint16) * 257),
    "16 shifted.tif": lambda p: save(p, GREY.astype(np.uint16) << 8),
    "10 in 16.PNG": lambda p: save(p, GREY.astype(np.uint16) << 2),
    "12 scaled.png": lambda p: save(p, np.rint(GREY / 255 * 4095).astype(np.uint16)),
    "é turned.JPG": turned_jpeg,
}


@pytest.mark.parametrize("name", FORMS)
def test_an_image_reads_the_same_however_it_was_saved(name, tmp_path):
    FORMS[name](tmp_path / name)
    assert np.abs(irisjax.read_image(tmp_path / name).astype(int) - GREY).max() <= (2 if "JPG" in name else 0)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
def test_a_truncated_image_is_refused(suffix, tmp_path):
    path = save(tmp_path / f"cut{suffix}", GREY)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(irisjax.InputError, match=r"cut.*cannot be read"):
        irisjax.read_image(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    Image.new("1", (6000, 6000)).save(buffer := io.BytesIO(), "PNG")
    (tmp_path / "huge.png").write_bytes(buffer.getvalue()[:200])
    with pytest.raises(irisjax.InputError, match="over the limit"):
        irisjax.read_image(tmp_path / "huge.png")


def test_masks_in_every_form(tmp_path):
    labels = person(0).labels
    iris = labels == 2
    palette = Image.fromarray(labels).convert("P")
    palette.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    palette.save(tmp_path / "palette.png")
    np.save(tmp_path / "labels.npy", labels.astype(np.int64))
    (tmp_path / "binary").mkdir()
    np.save(tmp_path / "binary/iris.npy", iris)
    for path in (save(tmp_path / "labels.png", labels), tmp_path / "palette.png", tmp_path / "labels.npy"):
        np.testing.assert_array_equal(read_mask(path, labels.shape), labels)
    for path in (
        *(save(tmp_path / f"binary/{v}.png", iris * np.uint8(v)) for v in (1, 255)),
        tmp_path / "binary/iris.npy",
    ):
        mask = read_mask(path, labels.shape)
        assert mask.dtype == bool and (mask == iris).all()
    np.save(tmp_path / "pickled.npy", np.array([{}]), allow_pickle=True)
    for path in (
        save(tmp_path / "greys.png", labels * 85),
        save(tmp_path / "photo.png", GREY),
        tmp_path / "pickled.npy",
    ):
        with pytest.raises(irisjax.InputError, match=path.name):
            read_mask(path, labels.shape)


@pytest.mark.parametrize("suffix", [".png", ".npy"])
def test_a_label_map_of_skin_and_sclera_alone_is_no_iris(tmp_path, suffix):
    labels = person(0).labels
    write = np.save if suffix == ".npy" else save
    write(tmp_path / f"open{suffix}", labels)
    write(tmp_path / f"half shut{suffix}", (labels == 1).astype(np.uint8))
    read = read_mask(tmp_path / f"half shut{suffix}", labels.shape)
    assert read.dtype == np.uint8 and (read == (labels == 1)).all()


def test_a_mask_in_the_alpha_channel_is_read_or_refused(tmp_path):
    iris = person(0).labels == 2
    alpha = iris * np.uint8(255)
    for grey in (0, 255):
        path = save(tmp_path / "mask.png", np.dstack([np.full_like(alpha, grey)] * 3 + [alpha]))
        np.testing.assert_array_equal(read_mask(path, iris.shape), iris)
    opaque = save(tmp_path / "opaque.png", np.dstack([alpha] * 3 + [np.full_like(alpha, 255)]))
    np.testing.assert_array_equal(read_mask(opaque, iris.shape), iris)
    both = save(tmp_path / "both.png", np.dstack([np.roll(alpha, 9)] * 3 + [alpha]))
    with pytest.raises(irisjax.InputError, match="transparency"):
        read_mask(both, iris.shape)


def pictures_in(path):
    return (image for image, _ in read_video(path)) if probe(path).is_video else [irisjax.read_image(path)]


def test_a_gif_that_is_cut_anywhere_gives_frames_or_one_line(tmp_path):
    pages = [Image.fromarray(np.full((16, 16), grey, np.uint8)) for grey in (10, 200, 90)]
    pages[0].save(tmp_path / "whole.gif", save_all=True, append_images=pages[1:])
    whole = (tmp_path / "whole.gif").read_bytes()
    refusals = 0
    for length in range(len(whole)):
        (tmp_path / "cut.gif").write_bytes(whole[:length])
        try:
            assert all(image.shape == (16, 16) for image in pictures_in(tmp_path / "cut.gif"))
        except irisjax.InputError as error:
            refusals += "cut.gif" in str(error)
    assert refusals > len(whole) / 2


def test_a_stack_is_not_taken_for_its_first_page(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "stack.tif", save_all=True, append_images=[Image.fromarray(GREY)])
    with pytest.raises(irisjax.InputError, match="several pages"):
        irisjax.read_image(tmp_path / "stack.tif")
