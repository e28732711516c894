"""The secret from which a shared folder's numbers and synthetic people follow."""

import hmac
import logging
import os
import secrets
from contextlib import suppress
from pathlib import Path

import platformdirs

from irisjax.data.files import OWNER_ONLY, write_text
from irisjax.data.names import KEY_FILE, read_numbering, write_numbering
from irisjax.errors import InputError
from irisjax.runs.manifest import Manifest

log = logging.getLogger(__name__)

SECRET_BYTES = 32


def derived(secret: int, *words: object) -> int:
    """Return a number of 256 bits that follows from a secret and some words, and reveals neither."""
    message = os.fsencode("\0".join(map(str, words)))
    return int.from_bytes(hmac.digest(secret.to_bytes(SECRET_BYTES), message, "sha256"))


def _owners_secret() -> int:
    """Return the random number that only this account has. With it, even a key that can be guessed tells nothing."""
    path = Path(os.environ.get("IRISJAX_SECRET_FILE") or platformdirs.user_config_path("irisjax") / "secret")
    path.parent.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    with suppress(FileExistsError), open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(secrets.token_hex(SECRET_BYTES))
    log.info("The key is combined with the secret in %s. Another account needs a copy to draw the same people.", path)
    return _parsed(path, path.read_text().strip())


def _parsed(path: Path, text: str) -> int:
    try:
        if len(bytes.fromhex(text)) == SECRET_BYTES:
            return int(text, 16)
    except ValueError:
        pass
    raise InputError(f"{path}: is damaged; restore it from a copy")


def folder_secret(manifest: Manifest, key: str | None) -> int:
    """Return the secret that the private folder keeps. A new one is random, or follows from `key` and the owner's.

    Raises `InputError` if the shared folder was begun with another key.
    """
    if key == "":
        raise InputError("the key is empty")
    path = manifest.private / KEY_FILE
    if path.exists():
        text, _, check = path.read_text().partition("\n")
        secret = _parsed(path, text)
        if key is None or check == str(derived(secret, key)):
            return secret
        if manifest.entries:
            raise InputError(f"{manifest.out}: holds a run with other settings (key); choose another folder")
        numbering = read_numbering(manifest.private)
        unseeded = {name: participant._replace(seed=None) for name, participant in numbering.participants.items()}
        write_numbering(manifest.private, numbering._replace(participants=unseeded))
    secret = secrets.randbits(8 * SECRET_BYTES) if key is None else derived(_owners_secret(), key)
    write_text(path, f"{secret.to_bytes(SECRET_BYTES).hex()}\n{'' if key is None else derived(secret, key)}")
    return secret
