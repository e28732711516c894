"""open-iris as a matcher, on our rubber sheet: `--matchers benchmarks.open_iris.matcher`.

It runs in an environment of its own with open-iris 1.11, whose interpreter the variable OPEN_IRIS_PYTHON names.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import open_iris_strips, peer
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.recognition.matchers import Matcher, Sees

INTERPRETER_VARIABLE = "OPEN_IRIS_PYTHON"


class OpenIris(Matcher):
    """The score is one minus open-iris's Hamming distance. A code is a strip and its mask, which open-iris encodes."""

    version = "open-iris 1.11"
    description = "open-iris's iris code"
    sees = Sees.TEXTURE
    threshold = 0.63

    def __init__(self, python: Path) -> None:
        self._python = python

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return np.stack(open_iris_strips(eyes), axis=1)

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, None]:
        codes = np.concatenate([probes, gallery])
        pairs = np.argwhere(np.ones((len(probes), len(gallery)))) + np.array([0, len(probes)])
        found = peer(self._python, "open_iris.py", strips=codes[:, 0], valid=codes[:, 1] > 0, pairs=pairs)
        return found["scores"].reshape(len(probes), len(gallery)), None


def matcher() -> OpenIris:
    """Return open-iris, as `--matchers` takes it."""
    if INTERPRETER_VARIABLE not in os.environ:
        raise InputError(f"set {INTERPRETER_VARIABLE} to the interpreter of an environment with open-iris 1.11")
    return OpenIris(Path(os.environ[INTERPRETER_VARIABLE]))
