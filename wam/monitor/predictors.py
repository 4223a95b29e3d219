"""Models that can stand in for the default forecast.

The monitor still bridges dropouts, calibrates the interval, raises alarms and keeps the baselines.
"""

from pkgutil import resolve_name
from typing import Any, Protocol, Self

import h5py

from powersim.support.arrays import Floats
from wam.monitor.samples import Samples
from wam.monitor.settings import Settings

PREDICTORS = {"paper": "wam.monitor.paper:PaperNetwork", "pnn": "wam.pnn.monitor:PnnPredictor"}


class Predictor(Protocol):
    @classmethod
    def fit(cls, samples: Samples, settings: Settings) -> Self:
        """Learn to predict the targets `settings.horizon` samples ahead."""

    def advance(self, values: Floats, state: Any) -> tuple[Floats, Any]:
        """Forecasts `[sample, target]` for bridged `values[sample, channel]`, and the state to pass next.

        The state is None at the start of a recording. Both arrays are in the data's own units.
        """

    def save(self, group: h5py.Group) -> None: ...

    @classmethod
    def load(cls, group: h5py.Group) -> Self: ...


def predictor_type(name: str) -> type[Predictor]:
    kind: type[Predictor] = resolve_name(PREDICTORS[name])
    return kind
