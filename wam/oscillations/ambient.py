"""Each bin's ambient power: a running mean that learns a window late, when any tone in it has been seen."""

from typing import NamedTuple

import numpy as np

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, fetch, if_above, larger, smaller, store
from powersim.support.arrays import aligned
from wam.oscillations.filter_bank import BINS, HOP, WINDOW, FilterBank, Singles

MEMORY = 1000  # looks
LONGEST_DELAY = WINDOW // HOP
KEPT = LONGEST_DELAY + 1
# One look counts as CLIP times the mean at most, so that a fault does not deafen the detector. Each such look
# shortens the memory, so that a lasting rise is learned.
CLIP = 6.0
SHORTENING = 0.9
SILENCE = 1e6  # power this far above its mean follows silence, and may be the first noise
NEIGHBOURS = 4
ROUGH_WINDOWS = 4.0
LEAST_LOOKS = 2


class AmbientPower(NamedTuple):
    """Rows of BINS numbers. `means` and `looks` have one for each channel's band, and `recent` has KEPT.

    By band, `delays` are the looks in a window, and `pauses` those for which a bin learns nothing.
    """

    recent: Singles
    means: Singles
    looks: Singles
    delays: Singles
    pauses: Singles


def new_ambient(bank: FilterBank) -> AmbientPower:
    rows, delays = len(bank.inputs) * len(bank.bins), bank.lengths // HOP
    recent, means, looks = (aligned(np.float32, count, BINS) for count in (rows * KEPT, rows, rows))
    pauses = np.ceil(bank.lengths / HOP + 0.5) + delays  # until the first whole window is due
    return AmbientPower(recent, means, looks, delays.astype(np.float32), pauses.astype(np.float32))


@inlined
def learn(ambient: AmbientPower, band: int, row: int, newest: int, powers: Lanes, blind: bool) -> None:
    """Keep `powers` as number `newest` of the row's recent ones, and learn from those of a window ago."""
    store(ambient.recent, row * KEPT + newest, powers)
    if blind:
        return
    past, delays = powers, fetch(ambient.delays, band, powers)
    for age in range(int(ambient.delays[band, BINS - 1]), int(ambient.delays[band, 0]) + 1):
        earlier = fetch(ambient.recent, row * KEPT + newest - age + KEPT * (age > newest), powers)
        past = if_above(delays, age - 0.5, earlier, past)
    means, looks = fetch(ambient.means, row, powers), fetch(ambient.looks, row, powers)
    weights = if_above(fetch(ambient.pauses, band, powers), 0.0, 0.0, 1.0)
    limits = if_above(looks, LONGEST_DELAY, CLIP * means, past)
    risen = if_above(past, if_above(weights, 0.0, limits, SILENCE * means), SHORTENING, 1.0)
    looks = smaller(looks * risen + weights, MEMORY)
    store(ambient.looks, row, looks)
    store(ambient.means, row, means + weights * (smaller(past, limits) - means) / larger(looks, 1.0))


@inlined
def youth(ambient: AmbientPower, band: int, row: int, k: int) -> float:
    """One over the count of whole windows that a mean has learned from."""
    return float(ambient.delays[band, k] / ambient.looks[row, k])


@inlined
def over_ambient(ambient: AmbientPower, band: int, row: int, k: int, power: float) -> float:
    """A young mean of one bin is rough, so it counts as no less than that of its neighbours."""
    if ambient.looks[row, k] < LEAST_LOOKS:
        return 0.0
    first, stop, around = max(k - NEIGHBOURS, 0), min(k + NEIGHBOURS + 1, BINS), 0.0
    for other in range(first, stop):
        around += ambient.means[row, other]
    around *= min(ROUGH_WINDOWS * youth(ambient, band, row, k), 1.0) / (stop - first)
    return float(power / max(ambient.means[row, k], around, 1e-3 * power / SILENCE))
