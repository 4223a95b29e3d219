"""Everything that a monitor learns, as plain arrays. Arrays over channels have the targets first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powersim.support.arrays import Bools, Floats
from wam.monitor.runtime.constants import RECENT, Constants, is_finite
from wam.monitor.runtime.layout import PATHS, Shapes, design_shapes, feature_shapes, size_of
from wam.monitor.runtime.rls import REGRESSORS
from wam.recordings.quantities import Quantity, cannot_be_zero, quantity_of
from wam.srn.network import MAX_RECURRENCES

DISAGREEMENTS = 2 * PATHS  # among the regressors of the adaptation
_GRID_WIDE = Quantity.FREQUENCY, Quantity.SPEED, Quantity.VOLTAGE, Quantity.ANGLE


class Channels(NamedTuple):
    """Each channel as it was in training."""

    centre: Floats  # the mean
    spread: Floats  # the standard deviation
    gain: Floats  # 1 / the RMS step, or 0 for a channel that is not used
    rest: Floats  # the value that a feed is taken to have had before its first sample
    never_zero: Floats  # 1 where 0 is a dropout
    drifts: Floats  # 1 where any level is usual, as in an angle
    witnesses: Floats  # the same number in channels that the grid cannot move one at a time, or else 0
    original: Floats  # the first channel with the very same values


def far_from_zero(centre: Floats, spread: Floats) -> Bools:
    return np.abs(centre) > 10 * spread


def channel_kinds(names: Sequence[str], centre: Floats, spread: Floats) -> dict[str, Floats]:
    """The fields of `Channels` that follow from what each one measures."""
    physical = [cannot_be_zero(name, level) for name, level in zip(names, centre.tolist(), strict=True)]
    quantities = np.where(physical, Quantity.FREQUENCY, [quantity_of(name) for name in names])
    firsts: dict[tuple[float, float], int] = {}
    kinds = {
        "never_zero": physical & far_from_zero(centre, spread),
        "drifts": quantities == Quantity.ANGLE,
        "witnesses": quantities * np.isin(quantities, _GRID_WIDE),
        "original": [firsts.setdefault(pair, k) for k, pair in enumerate(zip(centre, spread, strict=True))],
    }
    return {name: np.array(values, dtype=np.float64) for name, values in kinds.items()}


class LinearPaths(NamedTuple):
    """Three linear predictors of each target's change, in units of its `noise`."""

    horizons: Floats
    projection: Floats  # [component, channel]
    poles: Floats  # of the memory
    input_clock: Floats  # [lead, age]: the share of its level that an input is expected to lose
    nonlinear: Floats  # [term, a or g, linear column], for the terms tanh(a . x) (g . x)
    weights: Floats  # [column, path and then direction of the operating point, horizon, target]
    noise: Floats  # [target]: the usual innovation, in the data's units
    neighbours: Floats  # [target, other]: squared residual correlations, summing to 1 at most
    bridge_time: float  # samples for which a dropout follows the forecast rather than the neighbours

    @property
    def design_shapes(self) -> Shapes:
        components, channels = self.projection.shape
        inputs = channels - len(self.noise)
        return design_shapes(components, len(self.input_clock), inputs, len(self.poles), len(self.nonlinear))


class Correction(NamedTuple):
    """The SRN that all targets share, O = C (H * (gate I)) + direct I, and each one's blend of it."""

    A: Floats
    B: Floats
    C: Floats
    gate: Floats
    direct: Floats
    blend: Floats  # [network, agile or steady, horizon, target]: what is added to the robust path
    recurrences: int


class Calibration(NamedTuple):
    """The interval and the alarm."""

    error: Floats  # [target]: the usual error of the forecast
    drift: Floats  # [inputs present or missing, target]: its growth in a dropout
    factor: Floats  # [age of the latest change of an input]: the half-width, in standard deviations
    event_gain: float  # noises of error per unit of RMS innovation above the usual
    threshold: float
    hold: int  # samples for which an alarm outlasts its evidence
    chart_variance: Floats  # [target]: above 1 where a chart strays farther than most on calm data


class Parameters(NamedTuple):
    channels: Channels
    linear: LinearPaths
    correction: Correction
    calibration: Calibration
    constants: Constants


def no_correction(constants: Constants, horizons: int, targets: int) -> Correction:
    """The robust path alone."""
    features = size_of(feature_shapes(constants, horizons))
    shapes = (0, features), (0, 0), (horizons, 0), (0, features), (horizons, features)
    A, B, C, gate, direct = map(np.zeros, shapes)
    return Correction(A, B, C, gate, direct, np.zeros((PATHS, horizons, targets)), 1)


def no_calibration(targets: int) -> Calibration:
    """No interval, and an alarm that is never raised."""
    return Calibration(np.zeros(targets), np.zeros((2, targets)), np.ones(1), 0.0, 1e9, 1, np.ones(targets))


def check(parameters: Parameters, channels: int, targets: int) -> None:
    """Raise ValueError unless the arrays fit together, since the kernel does not check its indices."""
    trained, linear, correction, calibration, constants = parameters
    horizons, units, terms = len(linear.horizons), len(correction.B), len(linear.nonlinear)
    columns, features = size_of(linear.design_shapes), size_of(feature_shapes(constants, horizons))
    shapes: Shapes = {
        **dict.fromkeys(Channels._fields, (channels,)),
        **dict.fromkeys(("noise", "error", "chart_variance"), (targets,)),
        **dict.fromkeys(("A", "gate"), (units, features)),
        "horizons": (horizons,),
        "projection": (len(linear.projection), channels),
        "poles": (len(linear.poles),),
        "input_clock": (len(linear.input_clock), max(linear.input_clock.shape[1], 1)),
        "nonlinear": (terms, 2, columns - terms),
        "weights": (columns, min(max(linear.weights.shape[1], PATHS), PATHS + REGRESSORS), horizons, targets),
        "neighbours": (targets, targets),
        "B": (units, units),
        "C": (horizons, units),
        "direct": (horizons, features),
        "blend": (PATHS, horizons, targets),
        "drift": (2, targets),
        "factor": (max(len(calibration.factor), 1),),
    }
    for part in parameters[:-1]:
        for name, values in part._asdict().items():
            if np.shape(values) != shapes.get(name, ()):
                raise ValueError(f"{name} has shape {np.shape(values)}, not {shapes.get(name, ())}")
            if name != "rest" and not np.isfinite(values).all():
                raise ValueError(f"{name} is not finite")
    if not (
        is_finite(constants)
        and len(constants.energy_poles) > RECENT
        and 0 < len(constants.history_poles) <= REGRESSORS - DISAGREEMENTS
        and linear.horizons[0] == 1
        and (np.diff(linear.horizons) >= 1).all()
        and np.isin(trained.original, range(channels)).all()
        and linear.bridge_time > 0
        and calibration.chart_variance.min(initial=1) > 0
        and 1 <= correction.recurrences <= MAX_RECURRENCES
    ):
        raise ValueError("its constants, horizons or count of recurrences are impossible")
