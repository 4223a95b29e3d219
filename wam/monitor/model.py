"""A trained monitor."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from powersim import InputError
from powersim.support.arrays import Bools, Floats
from powersim.support.files import PathLike
from wam.learning.series import held
from wam.monitor.delays import delay_samples, shifted
from wam.monitor.runtime.layout import FLAGS
from wam.monitor.runtime.parameters import far_from_zero
from wam.monitor.runtime.program import Program, lay_out
from wam.monitor.storage import StoredMonitor, read_monitor, write_monitor
from wam.monitor.stream import Forecast, Kernels, Stream
from wam.recordings.options import ReadOptions
from wam.recordings.recording import Recording


@dataclass(frozen=True, eq=False)
class Monitor(StoredMonitor):
    """Predicts `targets`, `horizon` samples ahead, from their past and that of `inputs`.

    A sample's values come in the order of `channels`. Use never changes a monitor: each feed learns apart.
    """

    @property
    def horizons(self) -> tuple[int, ...]:
        """All that were learned."""
        return tuple(map(int, self.parameters.linear.horizons))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a forecast's `table`."""
        ends = (f"{end}_{name}" for end in ("low", "high") for name in self.targets)
        return (*self.targets, *ends, *FLAGS)

    @property
    def used_targets(self) -> Bools:
        """False for those that were constant or empty in training, whose last value is repeated."""
        return self.parameters.linear.noise > 0

    @property
    def scored_horizons(self) -> tuple[int, ...]:
        return self.horizons if self.predictor is None and not self.delays.any() else (self.horizon,)

    @property
    def uses_network(self) -> bool:
        """False where the default recipe fell back to its linear paths."""
        return self.predictor is not None or len(self.parameters.correction.B) > 0

    def read_options(self, options: ReadOptions | None = None) -> ReadOptions:
        """`options`, with the channels that stood far from 0 in training, and the angles that wrapped."""
        options, trained = options or ReadOptions(), self.parameters.channels
        far = compress(self.targets + self.inputs, far_from_zero(trained.centre, trained.spread))
        return replace(options, never_zero=(*options.never_zero, *far), wraps={**self.wraps, **options.wraps})

    def with_delays(self, delays: Mapping[str, float]) -> "Monitor":
        """The same model, for data whose channels arrive late by so many seconds, by glob.

        Delays are rounded to whole samples. A default monitor interpolates between its horizons, up to 1.5
        times the longest. For more, or for another recipe, train with the delays.
        """
        late = replace(self, delays=delay_samples(delays, self.targets + self.inputs, self.rate))
        if not late.reaches_horizon:
            learned = ", ".join(map(str, self.horizons[-1:] if self.predictor else self.horizons))
            raise InputError(
                f"these `delays` need a forecast {late.horizon + late.delays.max()} samples ahead, but the "
                f"model learned {learned}; train it with them"
            )
        return late

    def arx_forecasts(self, values: Floats) -> Floats:
        """The baseline's `[sample, scored horizon, target]` for `targets_first` values, delays made up."""
        values = shifted(values, self.program.waits)
        forecasts = self.arx.predict(values)
        if self.scored_horizons == self.horizons and not self.delays.any():
            return forecasts
        last, weights = (
            held(values, self.arx.centre)[:, None, : len(self.targets)],
            self.program.answer_weights,
        )
        return np.asarray(last + weights[None] @ (forecasts - last))

    def conform(self, recording: Recording) -> Recording:
        """The recording's channels that the monitor uses. Another rate or a missing channel is refused."""
        recording = recording.select(self.channels)
        if len(recording) > 1:
            recording.require_rate(self.rate)
        return recording

    def targets_first(self, recording: Recording) -> Recording:
        """As `conform`, in the order of the weights and the baselines."""
        return self.conform(recording).select(self.targets + self.inputs)

    @cached_property
    def program(self) -> Program:
        """The parameters laid out for the kernel, which all feeds share."""
        places = {name: k for k, name in enumerate(self.channels)}
        columns = np.array([places[name] for name in self.targets + self.inputs], dtype=np.int64)
        return lay_out(self.parameters, self.horizon, columns, self.delays)

    @cached_property
    def _kernels(self) -> Kernels:
        return Kernels(self.program, self.channels, self.rate, self.predictor)

    def stream(
        self, saved: PathLike | None = None, missed: int | None = None, *, oscillations: bool = True
    ) -> Stream:
        """A new feed, independent of all others, or the one that `Stream.save` wrote to `saved`.

        `missed` is how many samples have passed since then, if that is known. Without `oscillations`,
        `oscillation_hz` stays empty.
        """
        stream = Stream(self._kernels, oscillations)
        if saved is not None:
            stream.restore(saved, missed)
        return stream

    def predict(self, recording: Recording | ArrayLike) -> Forecast:
        """Answer a whole recording, or `[sample, channel]` values, from a fresh state."""
        values = self.conform(recording).values if isinstance(recording, Recording) else recording
        return self.stream().feed(values)

    @cached_property
    def _live(self) -> Stream:
        return self.stream()

    def step(self, sample: ArrayLike | Mapping[str, float]) -> Forecast:
        """Answer the next sample of the monitor's own feed."""
        return self._live.step(sample)

    def reset(self) -> None:
        """Start the feed of `step` afresh."""
        self.__dict__.pop("_live", None)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def save(self, path: PathLike) -> None:
        write_monitor(self, path)


def load_monitor(path: PathLike) -> Monitor:
    """Read a model written by `wam train` or `Monitor.save`."""
    return Monitor(**vars(read_monitor(path)))
