"""Errors per channel."""

from dataclasses import dataclass

import numpy as np

from powersim.support.arrays import Floats, Ints


def ratio(above: Floats, below: Floats | Ints) -> Floats:
    """The quotient, and NaN where `below` is not above zero."""
    return np.asarray(above / np.where(below > 0, below, np.nan))


def mean_present(values: Floats) -> float:
    """The mean of what is not NaN, or NaN if nothing is."""
    present = values[~np.isnan(values)]
    return float(present.mean()) if present.size else float("nan")


@dataclass(frozen=True)
class Errors:
    """One figure per channel, over `count` samples. `nmse` is the MSE over the actual values' variance.

    ARE is the absolute relative error, |actual - predicted| / |actual|, where the actual value is not zero.
    """

    mse: Floats
    nmse: Floats
    mean_are: Floats
    median_are: Floats
    count: Ints


def errors(predicted: Floats, actual: Floats) -> Errors:
    """Compare `[sample, channel]` arrays wherever both have a value."""
    figures = np.full((4, actual.shape[1]), np.nan)
    scored = np.isfinite(predicted) & np.isfinite(actual)
    for channel in np.flatnonzero(scored.any(axis=0)):
        truth = actual[scored[:, channel], channel]
        error = np.abs(predicted[scored[:, channel], channel] - truth)
        figures[:2, channel] = np.mean(error**2), truth.var() if np.ptp(truth) else 0.0
        if truth.any():
            relative = error[truth != 0] / np.abs(truth[truth != 0])
            figures[2:, channel] = relative.mean(), np.median(relative)
    mse, variance, mean_are, median_are = figures
    return Errors(mse, ratio(mse, variance), mean_are, median_are, scored.sum(axis=0))
