"""Critical clearing times, by bisection on many contingencies at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from powersim.engine import layout
from powersim.engine.events import Event, Fault, LineFault, fault_span
from powersim.engine.schedule import Schedule
from powersim.engine.step_limits import StepLimits
from powersim.engine.system import System
from powersim.engine.workspace import NO_CHANGES, NO_TAPE, Workspace
from powersim.support.arrays import Bools, Floats

LONGEST_CLEARING = 1.0  # seconds
_DECIMALS = 3
RESOLUTION = 10.0**-_DECIMALS
_STEPS_BETWEEN_REFILLS = 24
_MOST_GUESSES = 3


def _cleared_after(events: Sequence[Event], span: tuple[float, float], duration: float) -> list[Event]:
    """The events from time 0, with a first fault that lasts `duration`. What follows keeps its delay."""
    start, cleared = span
    origin = min(event.time for event in events)

    def moved(time: float) -> float:
        during = min(max(time - start, 0.0) / (cleared - start), 1.0)
        return min(time, start) - origin + during * duration + max(time - cleared, 0.0)

    return [
        replace(event, time=moved(event.time), end=moved(event.end))
        if isinstance(event, Fault | LineFault)
        else replace(event, time=moved(event.time))
        for event in events
    ]


def _probe(low: float, high: float) -> float | None:
    """The duration to try between one that held and one that did not, or None at the end."""
    if high - low > 1.001 * RESOLUTION and low < LONGEST_CLEARING:
        return min(round((low + high) / 2, _DECIMALS), LONGEST_CLEARING)
    return None


class _Bisection:
    """`trials` says of each duration whether the grid held, or None while that is being found out."""

    def __init__(self, given: float, survived: bool | None) -> None:
        self.trials: dict[float, bool | None] = {}
        self.low, self.high = 0.0, math.inf
        if survived is not None and given <= LONGEST_CLEARING:
            self.low, self.high = (given, math.inf) if survived else (0.0, given)

    def tell(self, duration: float, held: bool) -> None:
        self.trials[duration] = held
        while (probe := _probe(self.low, self.high)) and (holds := self.trials.get(probe)) is not None:
            self.low, self.high = (probe, self.high) if holds else (self.low, probe)

    def untried(self, low: float, high: float, guesses: int) -> Iterator[float]:
        """The durations that may come next, if the outcomes of up to `guesses` running trials are guessed."""
        if (probe := _probe(low, high)) is None:
            return
        if probe not in self.trials:
            yield probe
        elif (held := self.trials[probe]) is not None:
            yield from self.untried(*((probe, high) if held else (low, probe)), guesses)
        elif guesses:
            yield from self.untried(probe, high, guesses - 1)
            yield from self.untried(low, probe, guesses - 1)


def _next_trial(searches: dict[int, _Bisection]) -> tuple[int, float] | None:
    """Searches take turns. A lane that would be idle runs ahead, which never changes an answer."""
    for guesses in range(_MOST_GUESSES + 1):
        for scenario, search in searches.items():
            for duration in search.untried(search.low, search.high, guesses):
                search.trials[duration] = None
                searches[scenario] = searches.pop(scenario)
                return scenario, duration
    return None


class _Lanes:
    """One tile. Trials differ tenfold in their steps, so each lane starts anew once its own has ended."""

    def __init__(self, system: System, limits: StepLimits, width: int, seconds: float) -> None:
        self._work, self._schedule = Workspace(system, width, width, limits.rows), Schedule(system)
        tape, self._step = NO_TAPE._replace(times=np.array([seconds], float)), limits.longest_step
        self._task = self._work.task(tape, limits.control(system, system.row_count, width))
        self._changes = NO_CHANGES.repeat(width, axis=0)
        self.rows = self._work.tiles[0]
        self.rows[layout.IS_DONE] = 1.0

    def start(self, lane: int, scenario: int, events: Sequence[Event]) -> None:
        own = self._schedule.changes_for(scenario, events)
        if len(own) > self._changes.shape[1]:
            self._changes = np.pad(self._changes, [(0, 0), (0, len(own))], "edge")
        self._changes[lane, : len(own)] = own
        self._work.restart(np.array([lane]), np.array([scenario]), self._step)
        self.rows[layout.STOPS_WHEN_LOST, lane] = 1.0

    def advance(self) -> None:
        self._work.integrate(self._task, self._changes, _STEPS_BETWEEN_REFILLS)


def critical_clearing_times(
    system: System,
    limits: StepLimits,
    width: int,
    stories: Sequence[Sequence[Event]],
    seconds: float,
    survived: Bools | None = None,
) -> Floats:
    """For how long the first fault of each scenario's events may last, at most `LONGEST_CLEARING`.

    Each is a time after which synchronism held for `seconds` from the first event, and within `RESOLUTION` of
    one after which it did not. It is NaN with no fault. `survived` is how the given events fare, if known.
    A run that diverges has not held.
    """
    spans = {k: (found[0].time, found[1]) for k, own in enumerate(stories) if (found := fault_span(own))}
    every = {
        k: _Bisection(end - start, None if survived is None else survived[k])
        for k, (start, end) in spans.items()
    }
    searches, lanes = dict(every), _Lanes(system, limits, width, seconds)
    running: dict[int, tuple[int, float]] = {}
    while True:
        for lane, (scenario, duration) in list(running.items()):
            search = every[scenario]
            if lanes.rows[layout.IS_DONE, lane]:
                search.tell(
                    duration, lanes.rows[[layout.SLIP_TIME, layout.FAILURE_TIME], lane].min() == math.inf
                )
            if lanes.rows[layout.IS_DONE, lane] or not search.low < duration < search.high:
                lanes.rows[layout.IS_DONE, lane] = 1.0
                del running[lane]
                if _probe(search.low, search.high) is None:
                    searches.pop(scenario, None)
        for lane in range(width):
            if lane not in running and (trial := _next_trial(searches)):
                scenario, duration = running[lane] = trial
                lanes.start(lane, scenario, _cleared_after(stories[scenario], spans[scenario], duration))
        if not running:
            return np.array([every[k].low if k in every else math.nan for k in range(len(stories))])
        lanes.advance()
