"""Argus in the hands of an attacker who trains it further on treated irises."""

from collections.abc import Sequence

import jax
import numpy as np

from irisjax.eye import Eye
from irisjax.models.argus import Argus
from irisjax.recognition.matchers import ArgusMatcher, Matcher, Sees, strips_of
from irisjax.training.even import shared_evenly

LEARNING_RATE = 1e-3


def _scores(model: Argus, probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    matcher = ArgusMatcher(model)

    def codes(pairs: np.ndarray) -> np.ndarray:
        return matcher.codes_of_strips(pairs[:, 0].astype(np.float32), pairs[:, 1] > 0.5)

    scores, _ = matcher.similarity(codes(probes), codes(gallery))
    return scores


class TunedArgus(Matcher):
    """Trains a copy of `model` on the gallery for some `steps`. Its codes are the strips and masks `[2, 32, 256]`."""

    name = "tuned-argus"
    description = "Argus, trained further on treated irises"
    sees = Sees.TEXTURE
    needs_training = True

    def __init__(self, model: Argus, steps: int) -> None:
        self.model = model
        self.steps = steps
        self.version = f"tuned-argus {steps}"

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return np.stack(strips_of(eyes, self.model.size), axis=1).astype(np.float16)

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, None]:
        return _scores(self.model, probes, gallery), None

    def learnt_similarity(self, probes: np.ndarray, gallery: np.ndarray, identities: np.ndarray) -> np.ndarray | None:
        from irisjax.recognition.argus_training import ArgusRecipe, fit_argus

        identities_with_a_pair = np.count_nonzero(np.bincount(identities) > 1)
        if self.steps == 0 or identities_with_a_pair < 2:
            return None
        batch = shared_evenly(ArgusRecipe.batch, jax.local_device_count())
        recipe = ArgusRecipe(steps=self.steps, batch=batch, rate=LEARNING_RATE)
        trained = fit_argus(self.model, gallery.astype(np.float32), list(map(str, identities)), recipe)
        return _scores(trained.model, probes, gallery)
