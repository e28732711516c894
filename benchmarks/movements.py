"""Whether the audit's recogniser of eye movements identifies real people, from gaze traces without pictures.

python -m benchmarks.movements --search IndivDIffSearch/Data --cueing materials_for_P0009.1/data/P0009.1.6/EDF

The traces are those of https://github.com/Riadsala/IndivDIffSearch and, read with the package eyelinkio, of
https://github.com/smathot/materials_for_P0009.1.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import tyro

from benchmarks import gaze_traces
from benchmarks.gaze_traces import Recorded
from irisjax.audit.habits import Trace, describe
from irisjax.audit.movements import Habits, attacks_on_movements
from irisjax.evaluation.attacks import Attacker
from irisjax.evaluation.trials import Provenance

SCREEN_WIDTHS = (1400, 1600)  # people with different screens would be told apart by that
DEALS = 10
CUEING_PARTS: dict[str, Callable[[Trace], Trace]] = {
    "gaze, blinks and pupil": lambda trace: trace,
    "gaze and blinks": lambda trace: trace._replace(pupil=trace.pupil * np.nan),
    "pupil alone": lambda trace: trace._replace(gaze=trace.gaze * np.nan),
}


def _habits(recordings: Iterable[Recorded]) -> list[Habits]:
    return [Habits(Provenance("eye", one.person, one.sitting), np.stack(describe(one.trace))) for one in recordings]


def _mixed(sittings: Sequence[Habits], seed: int) -> list[Habits]:
    """Deal everyone's windows out at random, so that no sitting tells of a person."""
    windows = np.random.default_rng(seed).permutation(np.concatenate([sitting.windows for sitting in sittings]))
    shares = np.split(windows, np.cumsum([len(sitting.windows) for sitting in sittings])[:-1])
    return [sitting._replace(windows=share) for sitting, share in zip(sittings, shares, strict=True)]


def _mismatched(sittings: Sequence[Habits]) -> list[Habits]:
    """Give each person the next one's second sitting."""
    seconds = sittings[1::2]
    following = [*seconds[1:], seconds[0]]
    return [
        *sittings[::2],
        *(own._replace(windows=other.windows) for own, other in zip(seconds, following, strict=True)),
    ]


def _print(title: str, *studies: Sequence[Habits]) -> None:
    """Print the retrained attacker's rates, as means over the studies."""
    by_probe = defaultdict(list)
    for attack in chain.from_iterable(map(attacks_on_movements, studies)):
        if attack.attacker == Attacker.RETRAINED:
            by_probe[attack.matcher].append((attack.rank1, attack.eer))
    rates = ("{} {:.1%} (EER {:.1%})".format(probe, *np.mean(rates, axis=0)) for probe, rates in by_probe.items())
    print(f"{title}, {attack.people} people, chance {attack.chance:.1%}: {'; '.join(rates)}", flush=True)


def _print_with_controls(title: str, sittings: Sequence[Habits]) -> None:
    _print(title, sittings)
    _print("  control, people mismatched", _mismatched(sittings))
    _print("  control, windows dealt at random", *(_mixed(sittings, seed) for seed in range(DEALS)))


def main(search: Path | None = None, cueing: Path | None = None) -> None:
    """Print how often the retrained attacker names the person of a sitting, given everyone's other sitting."""
    if search:
        for width in SCREEN_WIDTHS:
            _print_with_controls("Search, all events", _habits(gaze_traces.visual_search(search, width, False)))
            _print("Search, fixations alone", _habits(gaze_traces.visual_search(search, width, True)))
    if cueing:
        for number, (title, part) in enumerate(CUEING_PARTS.items()):
            sittings = _habits(one._replace(trace=part(one.trace)) for one in gaze_traces.cueing(cueing))
            (_print if number else _print_with_controls)(f"Cueing, {title}", sittings)


if __name__ == "__main__":
    tyro.cli(main)
