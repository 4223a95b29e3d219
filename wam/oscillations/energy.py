"""Where an oscillation's energy comes from, by dissipating energy flow.

Chen, Min and Hu (2013); Maslennikov, Wang and Litvinov (2017). The flow out of a terminal is the mean of
dP d(angle)/dt + dQ d(ln V)/dt at the oscillation's frequency. A source sends energy, and the rest absorb it.

A forced exciter often sends next to none. It shows instead by a reactive power that swings in phase with its
voltage, where that of every other generator opposes it. Flows are complex, with that term as imaginary part.
"""

import math
from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from powersim.support.arrays import Complexes
from wam.oscillations.envelopes import Envelope
from wam.oscillations.signals import Signals

SourceKind = Literal["generator", "bus", "line"]
Place = tuple[str, SourceKind]


class Swings(NamedTuple):
    """Complex amplitudes `[..., terminal]` of P, Q, d(angle)/dt and d(ln V)/dt, or 0 where not measured."""

    p: Complexes
    q: Complexes
    speed: Complexes
    swell: Complexes


def terminal_swings(signals: Signals, envelope: Envelope, amplitudes: Complexes) -> Swings:
    """Of `amplitudes[..., signal]` at the envelope's frequency."""
    omega, columns, scales = math.tau * envelope.hz, signals.columns, signals.scales
    p, q, vm, va, frequency = (
        np.where(columns[name] >= 0, amplitudes[..., columns[name]], 0)
        for name in ("p", "q", "vm", "va", "frequency")
    )
    speed = np.where(columns["va"] >= 0, 1j * omega * va * scales["va"], frequency * scales["frequency"])
    voltage = signals.levels(envelope.centres[0])[columns["vm"]]
    return Swings(p, q, speed, 1j * omega * vm / np.where(voltage > 0, voltage, np.inf))


def terminal_flows(signals: Signals, envelope: Envelope) -> Complexes:
    """`[window, terminal]`: the energy that leaves a generator, or enters a branch.

    Only what follows the oscillation's common course counts, so the ambient noise's own flow is left out.
    """
    course = envelope.common[envelope.settled]
    shape = terminal_swings(signals, envelope, envelope.shape)
    fitted = Swings(*(np.outer(course, part) for part in shape))
    measured = terminal_swings(signals, envelope, envelope.amplitudes[envelope.settled])

    def flow(powers: Swings, voltages: Swings) -> Complexes:
        return np.asarray((powers.p * voltages.speed.conj()).real + powers.q.conj() * voltages.swell) / 2

    # The mean is the fitted amplitudes' flow, and the scatter shows its error.
    flows = flow(measured, fitted) + flow(fitted, measured) - flow(fitted, fitted)
    # A PMU at a substation counts a generator's current as it does a line's, away from the bus.
    inward = np.array([one.generator and not (one.to or one.p) for one in signals.terminals], bool)
    return np.where(inward & (signals.levels(envelope.centres[0])[signals.columns["p"]] < 0), -flows, flows)


def balances(signals: Signals, flows: Complexes) -> dict[Place, Complexes]:
    """What each generator sends, and what leaves each other bus or comes from an unknown far end."""
    terminals = signals.terminals
    sent: dict[Place, Complexes] = defaultdict(lambda: np.zeros(len(flows), complex))
    units = {one.bus for one in terminals if one.generator}
    ends = {(one.bus, one.to) for one in terminals}
    branched = {bus for one in terminals if not one.generator for bus in (one.bus, one.to)}
    for terminal, flow in zip(terminals, flows.T, strict=True):
        if terminal.generator:
            sent[terminal.name, "generator"] += flow
            if terminal.to and terminal.to in branched - units:
                sent[terminal.to, "bus"] -= flow
            continue
        if terminal.bus not in units:
            sent[terminal.bus or terminal.name, "bus"] += flow
        if not terminal.to:
            sent[terminal.name, "line"] -= flow
        elif terminal.to not in units and (terminal.to, terminal.bus) not in ends:
            sent[terminal.to, "bus"] -= flow
    return sent
