"""The paper's two open questions: what a communication delay costs, and what wide-area signals earn."""

import glob
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from powersim import InputError
from powersim.support.arrays import Floats
from powersim.support.progress import task
from wam.evaluation.metrics import ratio
from wam.evaluation.result import HEADLINE
from wam.evaluation.scoring import score
from wam.monitor.fit.training import train
from wam.monitor.samples import Data, hold_out
from wam.monitor.settings import Settings
from wam.recordings import ReadOptions, load_recordings
from wam.report.page import ResultTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DELAYS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
UNSEEN_SHARE = 1 / 3
_PREDICTORS = ("monitor", "last sample", "ARX")


@dataclass(frozen=True)
class Finding:
    """Scored on the last third of the data, which training does not see."""

    table: ResultTable
    _draw: Callable[[], "Figure"]

    @cached_property
    def figure(self) -> "Figure":
        return self._draw()


def _delay_figure(lines: dict[str, tuple[list[float], list[float]]], targets: Sequence[str]) -> "Figure":
    from wam.report import figures  # Matplotlib is slow to import

    return figures.curves(lines, "communication delay (ms)", figures.mse_label(targets))


def _local_figure(shown: dict[str, Floats], targets: Sequence[str]) -> "Figure":
    from wam.report import figures

    return figures.dots(targets, shown, figures.mse_label(targets))


def error_against_delay(
    data: Data,
    delays: Sequence[float] = DELAYS,
    settings: Settings | None = None,
    reading: ReadOptions | None = None,
) -> Finding:
    """The error when every measurement arrives late by each of `delays` seconds, rounded to whole samples.

    A forecast from data that is d samples old has to reach d samples further.
    """
    settings = settings or Settings()
    if settings.kind != "default":
        raise InputError("only the default monitor learns several horizons at once")
    if not delays or not all(0 <= delay < np.inf for delay in delays):
        raise InputError("give at least one delay, and none below zero")
    seen, unseen = hold_out(load_recordings(data, reading).stable(), UNSEEN_SHARE)
    rate = seen[0].rate
    lags = sorted({round(delay * rate) for delay in delays})
    horizons = [settings.horizon + lag for lag in lags]
    result = score(train(seen, settings, also_horizons=horizons), unseen)
    ms = [1000 * lag / rate for lag in lags]
    mse = {name: [result.mse(name, horizon) for horizon in horizons] for name in _PREDICTORS}
    header = ("delay (ms)", *(f"MSE, {name}" for name in _PREDICTORS))
    table = ResultTable(
        "Error against communication delay", header, list(zip(ms, *mse.values(), strict=True))
    )
    lines = {name: (ms, values) for name, values in mse.items()}
    return Finding(table, partial(_delay_figure, lines, result.monitor.targets))


def wide_against_local(
    data: Data, settings: Settings | None = None, reading: ReadOptions | None = None
) -> Finding:
    """One monitor of all targets, against one per target that sees only its own machine's channels.

    An input is a target's own if their names agree after the first underscore, as dvref_1_1 and dw_1_1 do.
    """
    settings = settings or Settings()
    seen, unseen = hold_out(load_recordings(data, reading).stable(), UNSEEN_SHARE)
    wide = score(train(seen, settings), unseen)
    names, local = wide.monitor.targets, np.full(wide.by_group[HEADLINE].count.shape, np.nan)
    with task("Training local monitors", len(names)) as advance:
        for k, name in enumerate(names):
            if wide.monitor.used_targets[k]:
                place = name.partition("_")[2]
                own = [other for other in wide.monitor.inputs if place and other.partition("_")[2] == place]
                alone = replace(settings, targets=[glob.escape(name)], inputs=[*map(glob.escape, own)])
                squares = score(train(seen, alone), unseen).by_group[HEADLINE]
                local[:, k] = ratio(squares.total[0, :, 0], squares.count[:, 0])
            advance(1)
    together = ratio(wide.by_group[HEADLINE].total[0], wide.by_group[HEADLINE].count)
    rows = [
        (name, horizon, float(together[h, k]), float(local[h, k]), float(ratio(local, together)[h, k]))
        for h, horizon in enumerate(wide.horizons)
        for k, name in enumerate(names)
    ]
    header = ("target", "samples ahead", "MSE, wide-area", "MSE, local", "local / wide-area")
    shown = {
        f"{label}, {horizon} ahead": mse[wide.horizons.index(horizon)]
        for horizon in sorted({settings.horizon, wide.horizons[-1]})
        for label, mse in (("wide-area", together), ("local", local))
    }
    return Finding(
        ResultTable("Wide-area against local monitors", header, rows),
        partial(_local_figure, shown, names),
    )
