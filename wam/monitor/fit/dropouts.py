"""Choose how dropouts are bridged, by hiding some validation samples."""

from functools import partial

import numpy as np

from powersim.support.workers import ordered_map
from wam.monitor.runtime.parameters import Parameters
from wam.monitor.runtime.program import lay_out
from wam.monitor.runtime.runner import Runner
from wam.monitor.samples import TrainingSet

# The samples for which the forecast is followed, and the pull toward the usual level. The safest is first.
BRIDGINGS = ((25.0, 0.0), (150.0, 0.0), (25.0, 0.03), (1e9, 0.03))
_CAUTION = 1.3  # the factor by which each must beat those before it, since the trials are few
_TRIALS, _LEAD_IN, _DROPOUT = 8, 150, 400


def _error(samples: TrainingSet, parameters: Parameters) -> float:
    spans = [span for span in samples.spans if samples.validation[span].any()]
    live, runner, total = np.flatnonzero(parameters.linear.noise), Runner(lay_out(parameters), "bridged"), 0.0
    for trial in range(_TRIALS):
        span, target = spans[trial % len(spans)], live[trial * len(live) // _TRIALS]
        values = samples.values[span][samples.validation[span]]
        values = values[max(len(values) - _LEAD_IN - _DROPOUT, 0) * trial // _TRIALS :][: _LEAD_IN + _DROPOUT]
        gapped = values.copy()
        gapped[min(_LEAD_IN, len(values) // 2) :, target] = np.nan
        bridged = runner.run(gapped, gapped.shape[1])
        total += np.nansum(((bridged - values)[:, target] / samples.spread[target]) ** 2)
    return total


def choose_bridging(samples: TrainingSet, parameters: Parameters) -> Parameters:
    trials = [
        parameters._replace(
            linear=parameters.linear._replace(bridge_time=time),
            constants=parameters.constants._replace(pull_rate=pull),
        )
        for time, pull in BRIDGINGS
    ]
    errors = ordered_map(partial(_error, samples), trials)
    return trials[np.argmin([_CAUTION**k * error for k, error in enumerate(errors)])]
