"""A monitor running on one feed, and what it answers."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from powersim import InputError
from powersim.compiler.templates import Copy, Template
from powersim.formats.tables.names import listing, locate
from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.errors import require_whole
from powersim.support.files import PathLike
from wam.monitor.runtime import layout
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.runner import Runner
from wam.monitor.snapshot import leaves, restore_state, save_state
from wam.oscillations.detector import BoundDetector

_FORGOTTEN = 1000  # samples, after which a dropout has emptied the memory
_UNKNOWN_GAP = 100_000


class Predictor(Protocol):
    """A model whose forecast stands in for the kernel's own."""

    def advance(self, values: Floats, state: Any, missing: Bools | None = None) -> tuple[Floats, Any]:
        """Forecasts `[sample, target]` for bridged `values[sample, channel]`, and the state to pass next.

        `missing` marks the bridged ones.
        The state is arrays in tuples, and None at first. Both arrays are in the data's own units.
        """


class Forecast:
    """The answer to one sample, or to many with a row for each. `table` has the monitor's `columns`."""

    __slots__ = ("table",)

    def __init__(self, table: Floats) -> None:
        self.table = table

    def _third(self, k: int) -> Floats:
        targets = (self.table.shape[-1] - len(layout.FLAGS)) // 3
        return self.table[..., k * targets : (k + 1) * targets]

    def _flag(self, k: int) -> Floats:
        return self.table[..., k - len(layout.FLAGS)]

    @property
    def value(self) -> Floats:
        """Each target, one horizon ahead, in its own units."""
        return self._third(0)

    @property
    def low(self) -> Floats:
        """The lower end of the 95% interval of the measurement to come."""
        return self._third(1)

    @property
    def high(self) -> Floats:
        return self._third(2)

    @property
    def alarm(self) -> Bools:
        """Whether the measurements up to this sample show an event."""
        return self._flag(layout.ALARM) > 0

    @property
    def nearest(self) -> Ints:
        """The index of the target that the alarm began at, or -1 with no alarm."""
        return self._flag(layout.NEAREST).astype(np.int64) - 1

    @property
    def evidence(self) -> Floats:
        """How near the alarm is: it is raised above 1."""
        return self._flag(layout.EVIDENCE)

    @property
    def state(self) -> NDArray[np.str_]:
        """It is "ok", "blind" where no target has data, or "unfamiliar" for data unlike the training's."""
        return np.array(layout.STATES)[self._flag(layout.STATE).astype(np.int64)]

    @property
    def oscillation_hz(self) -> Floats:
        """The frequency of the sustained oscillation in the targets, or NaN while there is none."""
        hz = self._flag(layout.OSCILLATION)
        return np.where(hz > 0, hz, np.nan)

    def __repr__(self) -> str:
        return f"Forecast(value={self.value}, low={self.low}, high={self.high}, alarm={self.alarm})"


class Kernels:
    """What all the feeds of one monitor share."""

    def __init__(
        self, program: Program, channels: tuple[str, ...], rate: float, predictor: Predictor | None
    ) -> None:
        self.program, self.channels, self.rate, self.predictor = program, channels, rate, predictor
        self.runner = Runner(program, "answer to given" if predictor else "answer")
        self.bridge = Runner(program, "bridged") if predictor else None
        self.width = self.runner.start.answer.flat.size - self.runner.start.answer.forecasts.size

    @cached_property
    def detector(self) -> tuple[BoundDetector, Template]:
        targets = self.program.columns[: len(self.runner.start.targets)].tolist()
        detector = BoundDetector(targets, self.rate, self.width - len(layout.FLAGS) + layout.OSCILLATION)
        return detector, Template(detector.job, detector.job.contents)


class Stream:
    """Takes consecutive samples in the order of the monitor's `channels`, with NaN for a missing value."""

    def __init__(self, kernels: Kernels, oscillations: bool = True) -> None:
        self._kernels, self._channels, self._feed = kernels, kernels.channels, kernels.runner.open()
        self._bridged = kernels.bridge.open() if kernels.bridge else None
        self._detect = kernels.detector[0].kernel if oscillations else None
        self._lookout = Copy(kernels.detector[1]) if oscillations else None
        self._predictor_state: Any = None
        self._samples, self._rows = np.empty((1, len(self._channels))), np.empty((1, kernels.width))
        self._sample, self._row = self._samples[0], self._rows[0]

    def _answers(self, values: Floats, width: int | None = None, given: Floats | None = None) -> Floats:
        rows = self._kernels.runner.run(values, width, self._feed, given)
        if self._detect:
            self._detect(self._lookout, np.require(values, np.float64, ["C", "W", "A"]), rows)
        return rows

    def _checked(self, samples: ArrayLike, dimensions: int) -> Floats:
        if (columns := getattr(samples, "columns", None)) is not None:  # a pandas DataFrame
            samples = np.asarray(samples)[:, locate([*map(str, columns)], self._channels, "the table")]
        try:
            values = np.asarray(samples, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"samples must be numbers: {error}") from error
        if values.ndim != dimensions or values.shape[-1] != len(self._channels):
            raise InputError(
                f"got shape {values.shape}, but each sample needs {len(self._channels)} values: "
                f"{listing(self._channels)}"
            )
        return values

    def step(self, sample: ArrayLike | Mapping[str, float]) -> Forecast:
        """Answer one sample, given in order or by channel name, as in a dict or a pandas Series."""
        if type(sample) is not np.ndarray or sample.shape != self._sample.shape:
            if hasattr(sample, "items"):
                names, values = zip(*sample.items(), strict=True) if len(sample) else ((), ())  # type: ignore[arg-type]
                known = names == self._channels
                sample = (
                    values
                    if known
                    else [values[k] for k in locate([*map(str, names)], self._channels, "the sample")]
                )
            sample = self._checked(sample, 1)
        self._sample[:] = sample
        if self._bridged:
            return Forecast(self.feed(self._samples).table[0])
        self._kernels.runner.kernel(self._feed, self._samples, self._rows)
        if self._detect:
            self._detect(self._lookout, self._samples, self._rows)
        return Forecast(self._row.copy())

    def feed(self, samples: ArrayLike) -> Forecast:
        """Answer `samples[sample, channel]`, just as `step` would one by one."""
        kernels, values, given = self._kernels, self._checked(samples, 2), None
        if kernels.bridge and kernels.predictor and len(values):
            bridged, missing = np.hsplit(kernels.bridge.run(values, feed=self._bridged), 2)
            given, self._predictor_state = kernels.predictor.advance(
                bridged.copy(), self._predictor_state, missing > 0
            )
        return Forecast(self._answers(values, kernels.width, given))

    def feed_all_horizons(self, samples: Floats) -> tuple[Forecast, Floats]:
        """As `feed`, with the forecasts `[sample, horizon, target]` of all `scored_horizons` too."""
        kernels = self._kernels
        if kernels.bridge or kernels.program.reach != kernels.program.horizon:
            answers = self.feed(samples)
            return answers, answers.value[:, None]
        table, forecasts = np.hsplit(self._answers(self._checked(samples, 2)), [kernels.width])
        return Forecast(table), forecasts.reshape(-1, *kernels.runner.start.answer.forecasts.shape)

    def _state(self) -> dict[str, NDArray[Any]]:
        """Each array that outlasts a sample, by name."""
        kernels = self._kernels
        state: tuple[Any, ...] = self._feed.own(kernels.runner.start)
        if kernels.predictor and kernels.bridge and self._bridged:
            bridged = self._bridged.own(kernels.bridge.start)
            if self._predictor_state is None:
                self._predictor_state = kernels.predictor.advance(np.nan_to_num(bridged.value)[None], None)[1]
            state = state, bridged, self._predictor_state
        ambient = self._lookout and self._lookout.own(kernels.detector[0].memory)
        return dict(leaves(state)) | dict(leaves(ambient, "oscillations"))

    def save(self, path: PathLike) -> None:
        """Write what this feed has learned, and where it stands."""
        save_state(path, self._kernels.program, self._state())

    def restore(self, path: PathLike, missed: int | None = None) -> None:
        """Go on from a saved state, as after a dropout of `missed` samples, or else a long one."""
        require_whole("missed", missed, 0)
        restore_state(path, self._kernels.program, self._state())
        gap = _UNKNOWN_GAP if missed is None else missed
        self.feed(np.full((min(gap, _FORGOTTEN), len(self._channels)), np.nan))
        self._feed.own(self._kernels.runner.start.levels)["unseen"] += max(gap - _FORGOTTEN, 0)
