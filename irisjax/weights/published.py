"""Published weights, converted once into the cache, and the choice of a backbone.

A backbone is a network trained on ImageNet whose features we use: VGG for style, and ResNet50 for gaze.
"""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from irisjax.data.files import cache_folder, file_digest, remove, write_text
from irisjax.errors import InputError
from irisjax.models.layers import Model
from irisjax.models.resnet import ResNet50
from irisjax.models.vgg import VGG
from irisjax.weights import store
from irisjax.weights.convert import convert, read_tensors
from irisjax.weights.downloads import HUB, NAMES, DownloadError, RefusedError, download

log = logging.getLogger(__name__)

# What `describe_backbone` ends with: a repository's or file's name, and a checksum.
BACKBONE_DESCRIPTION = re.compile(r"(?P<origin>\S*[./]\S*) (?P<digest>[0-9a-f]{16})$")


class Backbones(NamedTuple):
    """One kind of backbone: the paper's weights, and those that stand in where the hub refuses them."""

    kind: str
    papers: str
    substitute: str


VGGS = Backbones("VGG", papers="vgg19", substitute="vgg16")
RESNETS = Backbones("ResNet50", papers="resnet50", substitute="resnet50-a1")


def _convert_download(name: str) -> Model:
    path = download(name)
    try:
        tensors = read_tensors(path)
    except InputError:  # the cached download is damaged
        tensors = read_tensors(download(name, afresh=True))
    return convert(tensors, origin=HUB.get(name, name))


def _load_converted(key: str, convert_anew: Callable[[], Model]) -> tuple[Any, dict[str, Any]]:
    """Return a model from the cache. If its copy there is missing or damaged, convert it again."""
    folder = cache_folder("weights") / key
    if folder.exists():
        with suppress(InputError):
            return store.load_model(folder, *store.MODULES)
        log.warning("%s: this converted copy is damaged; converting the weights again", folder)
        remove(folder)
    model = convert_anew()
    try:
        store.save_model(folder, model)
    except OSError:
        if not folder.exists():  # else another process was quicker
            raise
    return model, {"digest": store.model_digest(model)}


def load_published(source: str, *kinds: str) -> tuple[Any, dict[str, Any]]:
    """Return a model and its notes as `store.load_model` does, from a known name, a weights file or a checkpoint."""
    path = Path(source)
    if source in NAMES:
        model, notes = _load_converted(source, lambda: _convert_download(source))
    elif path.is_dir():
        return store.load_model(path, *kinds)
    elif path.is_file():
        key = file_digest(path)[: store.DIGEST_LENGTH]
        model, notes = _load_converted(key, lambda: convert(read_tensors(path), origin=path.name))
    else:
        raise InputError(f"{source}: neither a file nor one of {', '.join(NAMES)}")
    kind = type(model).__name__
    if kind not in kinds:
        raise InputError(f"{source}: holds a {kind}, where a {' or '.join(kinds)} is needed")
    return model, notes


def _load_default(backbones: Backbones) -> Any:
    """Return the paper's weights, or the substitute if the hub refuses them now or did when it last answered."""
    refusal = cache_folder("weights") / f"{backbones.papers}.refused"
    try:
        model, _ = load_published(backbones.papers, backbones.kind)
    except RefusedError:
        if not refusal.exists():
            write_text(refusal, f"The hub refused {HUB[backbones.papers]}.\n")
    except DownloadError:
        if not refusal.exists():
            raise
    else:
        return model
    model, _ = load_published(backbones.substitute, backbones.kind)
    log.warning("The hub refuses %s; going on with %s", HUB[backbones.papers], HUB[backbones.substitute])
    return model


def _version_of(name: str | None) -> tuple[Any, ...]:
    """Return what changes when a name comes to mean other weights."""
    if name is None or name in NAMES or not Path(name).exists():
        return (cache_folder("weights"),)
    status = store.checkpoint_in(Path(name)).stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@lru_cache(4)
def _load_once(backbones: Backbones, name: str | None, version: tuple[Any, ...]) -> Any:
    if name is None:
        return _load_default(backbones)
    model, _ = load_published(name, backbones.kind)
    return model


def _load_backbone(backbones: Backbones, name: str | Path | None) -> Any:
    """Return the same object for the same weights, so that its callers share memory and compiled code."""
    name = str(name) if name else None
    return _load_once(backbones, name, _version_of(name))


def load_vgg(name: str | Path | None = None) -> VGG:
    """Return `vgg19`, `vgg16` or the VGG at a path. The default is VGG19, or VGG16 if the hub refuses that."""
    return _load_backbone(VGGS, name)


def load_resnet(name: str | Path | None = None) -> ResNet50:
    """Return `resnet50` (the paper's), `resnet50-a1` or the ResNet50 at a path, with a default like `load_vgg`'s."""
    return _load_backbone(RESNETS, name)


def describe_backbone(model: VGG | ResNet50) -> str:
    """Return a backbone's origin and checksum, to record with results and with the heads trained on it."""
    return f"{model.origin} {store.model_digest(model)}"


def recorded_backbone(record: str | None) -> str | None:
    """Return the name that loads the backbone which a run, model or gallery recorded, or None if it recorded none.

    Args:
        record: A text that ends as `describe_backbone`'s, such as a matcher's version.
    """
    described = BACKBONE_DESCRIPTION.search(record or "")
    if described is None:
        return None
    for name, repository in HUB.items():
        if repository == described["origin"]:
            return name
    for checkpoint in sorted(cache_folder("weights").glob("[!.]*")):
        with suppress(InputError):
            if store.describe(checkpoint).get("digest") == described["digest"]:
                return str(checkpoint)
    raise InputError(f"{described['origin']}: this backbone was used before and is needed again; give it as `backbone`")


def check_backbone(model: Path | str, *, recorded: str, loaded: str) -> None:
    """Raise `InputError` unless two descriptions of backbones end in the same checksum. A file may be renamed."""
    if recorded[-store.DIGEST_LENGTH :] != loaded[-store.DIGEST_LENGTH :]:
        raise InputError(f"{model}: trained on '{recorded}', so it cannot read '{loaded}'")
