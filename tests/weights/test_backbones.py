"""Which backbone is loaded, with the hub's client replaced by a stand-in."""

import shutil
from types import SimpleNamespace

import pytest
from huggingface_hub import errors
from safetensors.numpy import save_file

from irisjax.errors import InputError
from irisjax.weights import published
from irisjax.weights.published import describe_backbone, load_vgg, recorded_backbone
from tests.seeded import narrow_vgg

VGG19, VGG16 = "timm/vgg19.tv_in1k", "timm/vgg16.tv_in1k"


def answer(status, kind=errors.HfHubHTTPError):
    return kind(f"HTTP {status}", response=SimpleNamespace(status_code=status, headers={}, request=None))


def not_cached(cause):
    """The client reports most failures as a file that is missing from its cache."""
    error = errors.LocalEntryNotFoundError("cannot find the file in the cache")
    error.__cause__ = cause
    return error


@pytest.fixture
def hub(monkeypatch, backbone, tmp_path):
    """Maps a repository to the error that its download raises. Every load is that of a new process."""
    faults = {}

    def download(repository, name, **options):
        if repository in faults:
            raise faults[repository]
        return backbone

    monkeypatch.setenv("IRISJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr(published, "_load_once", published._load_once.__wrapped__)
    return faults


def test_only_a_refusal_brings_in_the_substitute(hub, tmp_path):
    load_vgg("vgg16")  # that it is at hand must not matter
    for fault in (answer(500), answer(503), answer(429), TimeoutError(), ConnectionError(), OSError("403")):
        for hub[VGG19] in (fault, not_cached(fault)):
            with pytest.raises(InputError, match=r"vgg19: cannot download .* just now"):
                load_vgg()
    gated = answer(403, errors.GatedRepoError)
    for hub[VGG19] in (answer(401), answer(404), gated, not_cached(answer(403))):
        assert load_vgg().origin == VGG16
        (tmp_path / "cache/weights/vgg19.refused").unlink()
    with pytest.raises(InputError, match=r"vgg19: cannot download .* refuses"):
        load_vgg("vgg19")


def test_a_refused_machine_works_offline_and_a_record_keeps_its_backbone(hub, monkeypatch):
    warnings = []
    monkeypatch.setattr(published.log, "warning", lambda text, *values: warnings.append(text % values))
    hub[VGG19] = answer(403)
    record = "style 224 " + describe_backbone(load_vgg())
    assert warnings == [f"The hub refuses {VGG19}; going on with {VGG16}"]
    hub[VGG19] = hub[VGG16] = not_cached(ConnectionError())
    assert load_vgg().origin == VGG16
    hub.clear()
    assert load_vgg().origin == VGG19
    assert load_vgg(recorded_backbone(record)).origin == VGG16


def test_a_files_weights_are_found_again_by_their_checksum(hub, backbone, tmp_path):
    record = describe_backbone(load_vgg(shutil.copy(backbone, tmp_path / "my weights.safetensors")))
    assert describe_backbone(load_vgg(recorded_backbone(record))) == record
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(InputError, match="give it as `backbone`"):
        recorded_backbone(record)
    assert {recorded_backbone(text) for text in (None, "iriscode 1", "argus 34c3e7ce2ae193b6")} == {None}


def test_a_damaged_converted_copy_heals(hub, tmp_path):
    record = describe_backbone(load_vgg())
    copy = tmp_path / "cache/weights/vgg19"
    largest = max((file for file in copy.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size)
    for damaged in (largest, copy / "model.json"):
        damaged.write_bytes(damaged.read_bytes()[:50])
        assert describe_backbone(load_vgg()) == record
    hub[VGG19] = ConnectionError()
    assert describe_backbone(load_vgg()) == record


def test_a_replaced_file_is_read_again(backbone, tmp_path):
    path = shutil.copy(backbone, tmp_path / "vgg.safetensors")
    first = load_vgg(path)
    assert load_vgg(path) is first
    save_file({name: 2 * tensor for name, tensor in narrow_vgg().items()}, path)
    assert describe_backbone(load_vgg(path)) != describe_backbone(first)
