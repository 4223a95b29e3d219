"""`powersim.Simulation`: a batch with studies, measurements, late events, resets and snapshots."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from powersim.cases.case import Case
from powersim.engine import layout
from powersim.engine.channels import signal_names
from powersim.engine.events import Event, LoadStep, SourceStep, check_events
from powersim.engine.layout import CHANGE, SIMULTANEOUS, Records
from powersim.engine.prepared import nominal_limits
from powersim.engine.schedule import Schedule, Story
from powersim.engine.simulation import LANES, Batch, schedule_for
from powersim.stepping.repertoire import Repertoire
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError, require_whole
from powersim.traces import signal_of

if TYPE_CHECKING:
    from powersim.datasets.study import Study
    from powersim.stepping.sensors import Sensors

DEFAULT_RATE = 50.0  # reports a second


@dataclass(frozen=True, repr=False)
class Snapshot:
    """All that a simulation remembers at `time`. It lives in memory, and serves the one that took it."""

    time: float
    _owner: Repertoire
    _tiles: Floats
    _values: tuple[Any, ...]
    _stories: dict[int, Story]


def _stories_of(events: Iterable[Event] | Iterable[Iterable[Event]], count: int) -> list[list[Event]]:
    """One list of events for all scenarios, or one for each."""
    given = list(events)
    is_shared = not any(isinstance(item, Iterable) for item in given)
    stories = [list(own) for own in cast(list[Iterable[Event]], [given] if is_shared else given)]
    if not is_shared and len(stories) != count:
        raise InputError(f"`events` has lists for {len(stories)} scenarios, but `count` is {count}")
    check_events(chain.from_iterable(stories))
    return stories


class Simulation(Batch):
    """`count` scenarios that run side by side: of a case from its power flow, or drawn from a study.

    events: the same for all, or for a case a list for each.
    signals, buses: what `advance` returns, which `channels` names. By default dw, or the study's.
    study: its scenarios are drawn on `case`, in place of the one that it names.
    measurement: the keys of a study's [measurement] table, such as `{"pmu": "P", "delay": 0.1}`.
    seed: of the measurements' noise, delays and dropouts.

    `time` counts from when all were last reset. Events and outcomes go by each scenario's own `clocks`.
    `numbers` says which of the study's scenarios each one is.
    """

    def __init__(
        self,
        case: "Case | Study",
        events: Iterable[Event] | Iterable[Iterable[Event]] = (),
        count: int = 1,
        signals: Sequence[str] | None = None,
        *,
        buses: Iterable[int] | None = None,
        solver: str = "fast",
        study: "Study | None" = None,
        measurement: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        require_whole("count", count, 1)
        given, study = (case, study) if isinstance(case, Case) else (None, case)
        stories, width = _stories_of(events, count), LANES if count > 2 and solver.lower() == "fast" else 1
        wanted = signal_names(signals if signals is not None else study.recorded if study else ["dw"])
        self._model, self._rate, simulated = study and study.measurement, DEFAULT_RATE, wanted
        if measurement is not None:
            from powersim.datasets.study import measurement_from

            self._model = measurement_from(measurement)
        if self._model:
            from powersim.datasets.pmu import with_phasors

            self._rate = self._model.rate or (study.rate if study else DEFAULT_RATE)
            simulated = with_phasors(wanted) if self._model.pmu else wanted
        if study:
            if len(stories) > 1:
                raise InputError("with a study, `events` must be one list, which all its scenarios get")
            keys = {"signals": simulated, "measurement": None} | (
                {} if buses is None else {"buses": tuple(buses)}
            )
            self._repertoire = Repertoire.of_study(study.changed(**keys), given, stories[0], width)
        else:
            assert given is not None
            schedule = schedule_for(given, stories, simulated, buses)
            limits = nominal_limits(schedule.system, width)
            self._repertoire = Repertoire(schedule, np.arange(len(stories)), limits, width)
        schedule = Schedule(self._repertoire.schedule.system, count=count)
        super().__init__(schedule, self._repertoire.limits, width, solver)
        extras = set(simulated) - set(wanted)
        self._shown = np.flatnonzero([signal_of(name) not in extras for name in self.channels])
        self.channels = tuple(self.channels[k] for k in self._shown)
        self._is_study, self._sensors, self._truth = study is not None, None, None
        self._added: dict[int, list[Event]] = {}
        self.numbers, self._next = np.zeros(count, np.int64), 0
        self._begin(np.arange(count), self._in_turn(count), seed)

    _sensors: "Sensors | None"
    _truth: Floats | None

    @property
    def clocks(self) -> Floats:
        """Each scenario's seconds since its start."""
        return self.time - self._started

    @property
    def scenario_numbers(self) -> Ints:
        """The scenarios that `reset` can choose from: those of the study that have a steady state."""
        return self._repertoire.usable

    @property
    def truth(self) -> Floats:
        """The signals now, as [scenario, channel], before any measurement."""
        truth = self._repertoire.rest[self.numbers] if self._truth is None else self._truth
        return truth[:, self._shown]

    @property
    def latest(self) -> Floats:
        """What `advance` last returned, with the start of each scenario that has been reset since."""
        return self._sensors.latest if self._sensors else self.truth

    def _step(self, seconds: float) -> Floats:
        if self._sensors is None:
            self._truth = super()._step(seconds)
            return self._truth.copy()
        self._record(np.array([self.time + seconds]), np.float64)
        self.require_running()
        return self._sensors.latest

    def _record(self, times: Floats, dtype: DTypeLike) -> dict[str, NDArray[Any]]:
        ticks = (
            self._sensors.times_until(times[-1]).clip(self.time, times[-1]) if self._sensors else times[:0]
        )
        every = np.union1d(times, ticks) if len(ticks) else times
        parts = super()._record(every, np.float64 if self._sensors else dtype)
        self._truth = np.concatenate([part[:, -1] for part in parts.values()], axis=1, dtype=np.float64)
        if self._sensors is None:
            return parts
        if len(ticks):
            self._sensors.push(
                np.concatenate(list(parts.values()), axis=-1)[:, np.searchsorted(every, ticks)]
            )
        shown, at = set(map(signal_of, self.channels)), np.searchsorted(every, times)
        return {signal: part[:, at].astype(dtype) for signal, part in parts.items() if signal in shown}

    def _chosen(self, scenarios: ArrayLike | None) -> Ints:
        try:
            return np.atleast_1d(np.arange(self.count)[slice(None) if scenarios is None else scenarios])  # type: ignore[index]
        except IndexError:
            raise InputError(f"`scenarios` must be indices below {self.count}, or a mask that long") from None

    def _in_turn(self, count: int) -> Ints:
        usable, self._next = self._repertoire.usable, self._next + count
        return usable[np.arange(self._next - count, self._next) % len(usable)]

    def reset(
        self, scenarios: ArrayLike | None = None, numbers: ArrayLike | None = None, seed: int | None = None
    ) -> Floats:
        """Start `scenarios` anew, all by default, while the others go on. Returns `latest`.

        They become the study's scenarios `numbers`, or its next ones in turn. A case's start over.
        `seed` renews the measurements' random numbers, when all are reset.
        """
        lanes = self._chosen(scenarios)
        if numbers is None:
            numbers = self._in_turn(len(lanes)) if self._is_study else self.numbers[lanes]
        elif np.size(numbers) not in (1, len(lanes)) or not np.isin(numbers, self.scenario_numbers).all():
            raise InputError("`numbers` must hold one of `scenario_numbers` for each scenario that is reset")
        self._begin(lanes, np.zeros_like(lanes) + np.asarray(numbers, np.int64), seed)
        return self.latest

    def _begin(self, lanes: Ints, numbers: Ints, seed: int | None) -> None:
        repertoire, is_all = self._repertoire, len(set(lanes.tolist())) == self.count
        if is_all:
            self.time, self._truth = 0.0, None
            self._changes = np.empty((self.count, repertoire.changes.shape[1]), CHANGE)
        elif self._truth is not None:
            self._truth[lanes] = repertoire.rest[numbers]
        self.numbers[lanes], self._started[lanes] = numbers, self.time
        self._held.origins[lanes] = np.minimum(numbers, self._work.system.count - 1)
        self._work.restart(lanes, numbers, self._limits.longest_step, self.time)
        for held in self._held.held.values():
            held[lanes] = 0.0
        changes = repertoire.changes[numbers]
        changes["time"] += self.time
        self._set_changes(lanes, changes)
        stories = self.schedule.stories
        for lane, number in zip(lanes.tolist(), numbers.tolist(), strict=True):
            self._added.pop(lane, None)
            stories.pop(lane, None)
            if story := repertoire.schedule.stories.get(number):
                stories[lane] = story
        if self._model and is_all:
            from powersim.stepping.sensors import Sensors

            self._seed: int = self._seed + 1 if seed is None else seed
            names, rest = self._channels.all_names, repertoire.rest[self.numbers]
            self._sensors = Sensors(self._model, self.case, names, self._shown, self._rate, rest, self._seed)
        elif self._sensors:
            self._sensors.restart(lanes, repertoire.rest[numbers])

    def _set_changes(self, lanes: Ints, changes: Records) -> None:
        """Each row of `changes` ends with an infinite one, and what follows that is never read."""
        if (more := changes.shape[1] - self._changes.shape[1]) > 0:
            self._changes = np.concatenate([self._changes, np.zeros((self.count, more), CHANGE)], axis=1)
        self._changes[lanes, : changes.shape[1]] = changes
        self._changes["time"][lanes, changes.shape[1] :] = np.inf

    def add_events(self, events: Iterable[Event], scenarios: ArrayLike | None = None) -> None:
        """Add to `scenarios`, all by default, events from now on. A reset forgets them."""
        events, lanes, clocks = list(events), self._chosen(scenarios), self.clocks
        check_events(events)
        for event in events:
            if len(lanes) and event.time < (now := clocks[lanes].max()) - SIMULTANEOUS:
                raise InputError(f"{event} is in the past: the time is {now:g} s")
            self._require_equipment(event)
        # All are told first, so that an event which one scenario refuses is added to none.
        told = {lane: self._story_with(lane, events) for lane in lanes.tolist()}
        for lane, story in told.items():
            old = Counter(self.schedule.stories[lane].changes if lane in self.schedule.stories else ())
            new = Counter(story.changes)
            undone = ((row, time, added, removed) for row, time, removed, added in (old - new).elements())
            fresh = np.array([*undone, *(new - old).elements()], CHANGE)
            fresh["time"] += self._started[lane]
            rows = self._work.tiles[lane // self._work.width, :, lane % self._work.width]
            waiting = self._changes[lane, int(rows[layout.NEXT_CHANGE]) :]
            waiting = np.concatenate([waiting[: np.argmax(np.isinf(waiting["time"])) + 1], fresh])
            waiting = waiting[np.argsort(waiting["time"], kind="stable")]
            self._set_changes(np.array([lane]), waiting[None])
            self.schedule.stories[lane], rows[layout.NEXT_CHANGE] = story, 0
            self._added[lane] = [*self._added.get(lane, ()), *events]

    def _story_with(self, lane: int, events: list[Event]) -> Story:
        earlier = [*self._repertoire.schedule.events[self.numbers[lane]], *self._added.get(lane, ())]
        return self.schedule.story(int(self.numbers[lane]), earlier + events)

    def _require_equipment(self, event: Event) -> None:
        """The equations are fixed, and have nothing for a new load or for stepping a source."""
        system, inputs = self._work.system, self.schedule.inputs
        if isinstance(event, LoadStep) and self.case.load_p[0] + self.case.load_q[0] < 2:
            is_ready = inputs.rows("g", "load")[system.grid.network.position(event.bus)] >= 0
        else:
            is_ready = not isinstance(event, SourceStep) or "source" in system.features.driven
        if not is_ready:
            raise InputError(f"{event} needs such an event there among the first `events`; its size may be 0")

    def snapshot(self) -> Snapshot:
        held = self._held
        values = self._changes, self._started, self.numbers, self._truth, held.held, held.origins
        values += self._added, self._next, self._sensors  # type: ignore[assignment]
        tiles, stories = self._work.tiles.copy(), dict(self.schedule.stories)
        return Snapshot(self.time, self._repertoire, tiles, deepcopy(values), stories)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot, as often as wanted. The same inputs then give the same results exactly."""
        if snapshot._owner is not self._repertoire:
            raise InputError("that snapshot was taken of another simulation")
        held, values = self._held, deepcopy(snapshot._values)
        self._changes, self._started, self.numbers, self._truth, held.held, held.origins = values[:6]
        self._added, self._next, self._sensors = values[6:]
        self.time, self._work.tiles[:] = snapshot.time, snapshot._tiles
        self.schedule.stories = dict(snapshot._stories)
