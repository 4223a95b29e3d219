"""Rank an oscillation's possible sources, and say when the evidence is weak."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from powersim.support.arrays import Complexes, Floats
from wam.oscillations.energy import Place, SourceKind, balances, terminal_swings
from wam.oscillations.envelopes import Envelope
from wam.oscillations.response import departures
from wam.oscillations.signals import Signals

MOST_SOURCES = 10
LEAST_SHARE = 0.02
# A bus's balance may lack an unmonitored branch, where a generator's is whole.
GENERATOR_WEIGHT = 2.0
ABSORBED = 0.25
# In standard errors.
SIGNIFICANT = 3.0
DECISIVE = 10.0
# As shares of the first source's strength, and of what the generators absorb.
RIVAL = 0.5
EXPLAINED = 0.3
ALONE = 3.0  # times the departure of any other generator
LEAST_PEERS = 5
BLOCKS = 6

Evidence = Literal["energy flow", "reactive power", "response"]


@dataclass(frozen=True)
class EnergySource:
    """A generator; a bus, or whatever is unmonitored behind it; or a line, whose far end sends the energy.

    `energy_flow` is in the power's unit times radians a second, and `share` is of that of all the sources.
    The `evidence` is that flow; or a reactive power in phase with the voltage, as a forced exciter's is; or a
    swing that is no response to the voltage. `significance` is the evidence over its standard error.
    """

    name: str
    kind: SourceKind
    energy_flow: float
    share: float
    significance: float
    evidence: Evidence = "energy flow"


def _significance(flow: Floats, course: Floats) -> float:
    """The mean over its standard error, from how blocks of time depart from the oscillation's `course`."""
    if len(flow) < BLOCKS:
        return 0.0
    rests = [block.mean() for block in np.array_split(flow - flow.mean() * course / course.mean(), BLOCKS)]
    return float(flow.mean() / (np.std(rests, ddof=1) / math.sqrt(BLOCKS) + 1e-3 * abs(flow.mean())))


def _excited(flow: complex) -> float:
    """The sign of a forced exciter. A generator that absorbs much energy can show a little of it too."""
    return flow.imag + ABSORBED * min(flow.real, 0)


def _strengths(signals: Signals, envelope: Envelope, means: dict[Place, complex]) -> dict[Place, float]:
    """Energy from an unmonitored source enters at many places, some far from it. A swing of the voltage's
    magnitude does not travel so far, so those places are weighed by it.
    """
    swells = np.abs(terminal_swings(signals, envelope, envelope.shape).swell)
    local = defaultdict[str | None, list[float]](list)
    for terminal, swell in zip(signals.terminals, swells.tolist(), strict=True):
        for name in {terminal.name, terminal.bus, terminal.to}:
            local[name].append(swell if swells.all() else 1.0)
    entries = {place: max(mean.real, 0) for place, mean in means.items() if place[1] != "generator"}
    weighed = {place: flow * fmean(local[place[0]]) for place, flow in entries.items()}
    scale = max(entries.values(), default=0) / (max(weighed.values(), default=0) or 1)
    return {
        place: scale * weighed[place]
        if place in weighed
        else GENERATOR_WEIGHT * max(mean.real, _excited(mean))
        for place, mean in means.items()
    }


def _departing(signals: Signals, envelope: Envelope) -> tuple[Place, float] | None:
    """The one generator that does not merely respond to its voltage, and by how many standard errors."""
    sizes = departures(signals, envelope)
    first = int(sizes.argmax())
    if sizes[first] < ALONE * np.delete(sizes, first).max(initial=SIGNIFICANT / 2):
        return None
    return (signals.terminals[first].name, "generator"), float(sizes[first])


def rank_sources(signals: Signals, envelope: Envelope, flows: Complexes) -> tuple[list[EnergySource], str]:
    """The likeliest source first, and why the evidence is weak, if it is.

    A generator that alone departs from its response comes first, unless another's flow is beyond doubt.
    """
    if not signals.terminals:
        return [], "no power is measured together with its voltage's angle or frequency"
    sent, course = balances(signals, flows), np.abs(envelope.common[envelope.settled]) ** 2
    means = {place: complex(flow.mean()) for place, flow in sent.items()}
    total = sum(max(mean.real, 0) for mean in means.values()) + 1e-300
    generators = {place: mean for place, mean in means.items() if place[1] == "generator"}
    strengths = _strengths(signals, envelope, means)

    def source(place: Place, significance: float | None = None) -> EnergySource:
        (name, kind), mean = place, means[place]
        figures = f"bus {name}" if name.isdecimal() else name, kind, mean.real, max(mean.real, 0) / total
        if significance:
            return EnergySource(*figures, significance, "response")
        if kind == "generator" and _excited(mean) > mean.real:
            return EnergySource(*figures, _significance(sent[place].imag, course), "reactive power")
        return EnergySource(*figures, _significance(sent[place].real, course))

    places = [place for place in means if strengths[place] > LEAST_SHARE * total]
    places = sorted(places, key=strengths.__getitem__, reverse=True)[:MOST_SOURCES]
    sources = list(map(source, places))
    # Only its peers show how far a generator departs through the errors of the fit alone.
    trusted = sources and (sources[0].kind == "generator" or len(generators) < LEAST_PEERS)
    decided = trusted and sources[0].significance > DECISIVE
    if not decided and (departing := _departing(signals, envelope)):
        others = [one for place, one in zip(places, sources, strict=True) if place != departing[0]]
        return [source(*departing), *others][:MOST_SOURCES], ""
    if not sources:
        return [], "every monitored generator absorbs energy, so the source is elsewhere"

    best, strength = sources[0], strengths[places[0]]
    absorbed = -GENERATOR_WEIGHT * sum(min(mean.real, 0) for mean in generators.values())
    rivals = [strengths[place] for place in places[1:] if place in generators or best.kind != "generator"]
    doubts = {
        "a bus's balance may lack a branch that is not monitored": best.kind == "bus",
        "it is within the noise": best.significance < SIGNIFICANT,
        "it sends much less than the other generators absorb": strength < EXPLAINED * absorbed,
        "the next is nearly as strong, so there may be two": max(rivals, default=0) > RIVAL * strength,
        "reactive power or the voltage's magnitude is not measured": bool(
            (signals.columns["q"] < 0).all() or (signals.columns["vm"] < 0).all()
        ),
    }
    return sources, "; ".join(doubt for doubt, holds in doubts.items() if holds)
