"""`wam train --model pnn`: a process network over a window of past samples forecasts the targets."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.arrays import Bools, Floats
from powersim.support.hdf5 import read_tree, write_tree
from wam.learning.series import held
from wam.monitor.samples import TrainingSet
from wam.monitor.settings import Settings as MonitorSettings
from wam.pnn.functions import unit_times
from wam.pnn.network import BLOCK, ProcessNetwork
from wam.pnn.settings import Settings

LONGEST_WINDOW, SHORTEST_WINDOW = 32, 2
INPUTS = 600
VALUES = 25_000_000


def _windows(values: Floats, targets: int, window: int) -> Floats:
    """A window ending at each row but the first `window`: the targets' steps, and the inputs' values.

    Steps have no offset, so a frequency that drifts out of the training range is still forecast well.
    """
    values = np.nan_to_num(values)
    signals = np.hstack([np.diff(values[:, :targets], axis=0), values[1:, targets:]])
    return sliding_window_view(signals, window, axis=0)


@dataclass(frozen=True)
class PnnPredictor:
    """The network's outputs are the targets' changes over the horizon."""

    network: ProcessNetwork

    @classmethod
    def fit(cls, samples: TrainingSet, settings: MonitorSettings) -> Self:
        from wam.pnn.training import train

        changes = samples.changes[:, samples.horizons.index(settings.horizon)]
        # The monitor calibrates its interval on the validation rows, so those are not learned from.
        learned = samples.training & np.isfinite(changes).any(axis=1)
        channels = samples.values.shape[1]
        window = int(np.clip(min(INPUTS, learned.sum() // 4) // channels, SHORTEST_WINDOW, LONGEST_WINDOW))
        stride = -(-int(learned.sum()) * channels * window // VALUES)
        x, y = [], []
        for span in samples.spans:
            values = held(samples.values[span], samples.centre)
            rows = np.flatnonzero(learned[span])[::stride]
            x.append(
                _windows(np.pad(values, ((window, 0), (0, 0)), mode="edge"), samples.target_count, window)[
                    rows
                ]
            )
            y.append(changes[span][rows])
        own = Settings(
            recipe="paper" if settings.recipe == "paper" else "default",
            hidden=settings.hidden,
            iterations=settings.iterations,
            steps=settings.steps,
            seed=settings.seed,
        )
        t = unit_times(np.arange(float(window)))
        return cls(train(np.concatenate(x), np.concatenate(y), t, own, classify=False, in_order=True))

    def advance(
        self, values: Floats, state: Floats | None, missing: Bools | None = None
    ) -> tuple[Floats, Floats | None]:
        """The state is the latest window of values. A recording starts as if its first had always held."""
        targets, _, window = self.network.direct.shape
        forecasts = values[:, :targets].copy()
        for start in range(0, len(values), BLOCK):
            block = values[start : start + BLOCK]
            past = np.vstack([block[:1].repeat(window, axis=0) if state is None else state, block])
            forecasts[start : start + BLOCK] += self.network(_windows(past, targets, window))
            state = past[-window:]
        return forecasts, state

    def save(self, group: h5py.Group) -> None:
        write_tree(group, self.network.stored())

    @classmethod
    def load(cls, group: h5py.Group) -> Self:
        return cls(ProcessNetwork.restored(read_tree(group)))
