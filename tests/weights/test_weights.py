import json
import pickle
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

import irisjax
from irisjax.weights import published, store
from irisjax.weights.convert import convert
from tests.seeded import IMAGE, narrow_vgg


def test_conversion_refuses_missing_unused_and_misshapen_tensors():
    tensors = narrow_vgg()
    for changed, message in (
        ({k: v for k, v in tensors.items() if k != "features.5.bias"}, "features.5.bias is missing"),
        (tensors | {"extra.weight": np.ones(3)}, "no place in VGG: extra.weight"),
        (tensors | {"features.2.bias": np.ones(3)}, "unexpected shape"),
    ):
        with pytest.raises(irisjax.InputError, match=message):
            convert(changed, "file")


def test_a_converted_checkpoint_gives_the_same_features_and_names_no_path(cli, backbone, vgg, tmp_path):
    assert cli("convert", backbone, "-o", tmp_path / "vgg").code == 0
    np.testing.assert_array_equal(
        irisjax.style_features(irisjax.load_vgg(tmp_path / "vgg"), IMAGE), irisjax.style_features(vgg, IMAGE)
    )
    assert not any(str(tmp_path).encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    assert "not empty" in cli("convert", backbone, "-o", tmp_path / "vgg").err


def test_only_the_default_backbone_falls_back(monkeypatch, backbone, capsys, tmp_path):
    def download(repository, name):
        if "vgg19" in repository:
            raise OSError("403")
        return backbone

    monkeypatch.setenv("IRISJAX_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr(published, "_backbone", published._backbone.__wrapped__)
    assert irisjax.load_vgg().origin == "timm/vgg16.tv_in1k"
    assert "going on with timm/vgg16" in capsys.readouterr().err
    with pytest.raises(irisjax.InputError, match="vgg19: cannot download"):
        irisjax.load_vgg("vgg19")


def test_ritnet_is_refused_unless_its_checksum_fits(monkeypatch, tmp_path):
    (tmp_path / "other").write_bytes(b"something else")
    monkeypatch.setattr(published, "RITNET_URL", (tmp_path / "other").as_uri())
    with pytest.raises(irisjax.InputError, match="checksum"):
        irisjax.load_segmenter("ritnet")


def test_damaged_and_future_checkpoints_are_named(tmp_path):
    broken, future = (shutil.copytree(store.shipped("segmenter"), tmp_path / name) for name in "ab")
    largest = max((f for f in broken.rglob("*") if f.is_file()), key=lambda f: f.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:1000])
    (future / "model.json").write_text(json.dumps({"format": 99}))
    for folder, message in ((broken, "damaged"), (future, "format 99"), (store.shipped("argus"), "holds a Argus")):
        with pytest.raises(irisjax.InputError, match=message):
            irisjax.load_segmenter(folder)


def test_a_pickle_is_never_run(cli, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "weights.pkl").write_bytes(pickle.dumps(Touch(), 2))
    save_file({"x": np.ones(2)}, tmp_path / "odd.safetensors")
    for name in ("weights.pkl", "odd.safetensors"):
        result = cli("convert", tmp_path / name, "-o", tmp_path / "out")
        assert result.code == 2 and name in result.err
    assert not (tmp_path / "ran").exists()
