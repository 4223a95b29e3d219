"""What all of a file's stamps together show: their rate, their order, and which are stray."""

import numpy as np

from powersim import InputError
from powersim.support.arrays import Bools, Floats, Ints
from wam.recordings.clock import LATEST_ROW, LONGEST_GAP, SampleClock

LONGEST_STRAY_RUN = 50
# Stamps with no grid at all are off the nearest slot by 0.29 periods RMS.
MOST_JITTER = 0.24
MOST_REPEATS = 0.25


class UnevenSampling(InputError):
    """The times lie on no grid."""


def _finite(t: Floats) -> Floats:
    return t if (is_finite := np.isfinite(t)).all() else t[is_finite]


def typical_rate(t: Floats) -> float | None:
    """The rate by the steps between neighbouring rows, leaving out gaps and repeats."""
    steps = np.diff(_finite(t))
    steps = steps[steps > 0]
    if not len(steps):
        return None
    period = np.quantile(steps, 0.5, method="lower")
    for low in (0.3, 0.4):  # the median is one of two values where stamps are rounded
        period = steps[(steps > low * period) & (steps < (2 - low) * period)].mean()
    return float(1 / period)


def _rounded(rate: float, tolerance: float) -> float:
    """The roundest rate or period within the tolerance, so that 29.9999 becomes 30."""
    for digits in range(1, 7):
        for candidate in (float(f"{rate:.{digits}g}"), 1 / float(f"{1 / rate:.{digits}g}")):
            if abs(candidate / rate - 1) <= tolerance:
                return candidate
    return rate


def measure_rate(t: Floats) -> float | None:
    """The sample rate of rising times, by a line through the longest stretch with no long gap."""
    t = _finite(t)
    if (rate := typical_rate(t)) is None:
        return None
    steps = SampleClock(rate).follow(t).steps
    edges = np.r_[0, np.flatnonzero(steps[1:] > 5) + 1, len(t)]
    longest = np.diff(edges).argmax()
    stretch = slice(edges[longest], edges[longest + 1])
    t, steps = t[stretch], steps[stretch]
    times, counted = t[steps > 0] - t[0], steps[steps > 0].cumsum(dtype=np.float64)
    if len(counted) < 3:
        return _rounded(rate, 1e-6)
    counted -= counted.mean()
    period = counted @ times / (counted @ counted)
    times -= period * counted
    scatter = np.std(times) / (period * np.sqrt(counted @ counted))
    return _rounded(float(1 / period), min(max(4 * scatter, 2e-5), 0.01))


def stray_stamps(t: Floats) -> Bools:
    """The few stamps that are far from their neighbours in the file, and fill no hole among the others."""
    stray, timed, t = np.zeros(len(t), bool), np.isfinite(t), _finite(t)
    if len(t) < 10 or (rate := typical_rate(t) if t[-1] >= t[0] else typical_rate(np.sort(t))) is None:
        return stray
    far = np.zeros(len(t), bool)
    if (np.diff(t) < 0).any():
        from scipy.ndimage import median_filter  # slow to import

        size = min(2 * LONGEST_STRAY_RUN, len(t) // 4 * 2) + 1
        far = np.abs(t - median_filter(t, size, mode="nearest")) * rate > LATEST_ROW
    inner = t[1:-1][~far[1:-1]]
    reach = max(LONGEST_GAP / rate, np.ptp(inner)) if len(inner) else np.inf
    for end in (0, -1):
        far[end] = np.abs(t[end] - inner).min(initial=np.inf) > reach
    if 0 < far.sum() < len(t) / 4:
        others = np.sort(t[~far])
        place = np.searchsorted(others, t[far]).clip(1, len(others) - 1)
        room = np.minimum(t[far] - others[place - 1], others[place] - t[far]) * rate
        stray[np.flatnonzero(timed)[far]] = (room < 0.5) | (room > LONGEST_GAP)
    return stray


def time_order(t: Floats, lines: Ints, source: str) -> Ints:
    """The rows by time. Rows that came late are put in their place, but a clock that restarts is refused."""
    timed = np.isfinite(t)
    t = t[np.maximum.accumulate(np.where(timed, np.arange(len(t)), timed.argmax()))]
    back = np.flatnonzero(np.diff(t) < 0)
    if not len(back):
        return np.arange(len(t))
    order = np.argsort(t, kind="stable")
    clashes = (np.diff(t[order]) == 0) & (np.diff(order) > 2)
    if np.count_nonzero(clashes) > 4:
        raise InputError(
            f"{source}, line {lines[back[0] + 1]}: the time goes back over rows already read. Save each "
            "recording as a file of its own. If the clock was set back in one recording, as for daylight "
            'saving time, give `time="none"` and `rate`'
        )
    return order


def require_even(t: Floats, steps: Ints, rate: float, source: str) -> None:
    """Refuse rising times that do not lie on a grid. `steps` are the periods from each row to the next."""
    repeats = np.count_nonzero(steps == 0)
    if repeats > max(4, MOST_REPEATS * len(t)):
        raise UnevenSampling(
            f"{source}: {repeats:,} of {len(t):,} rows repeat the time of the row before, at {rate:.5g} "
            'samples/s. If the stamps are too coarse, give `time="none"` and `rate`. If the rows come from '
            "several devices, head the column that tells them apart 'ID'. If the step varies, export at a "
            "fixed step"
        )
    errors = (np.diff(t) * rate - steps)[(steps > 0) & (steps <= 5)]
    errors = errors[np.isfinite(errors)]
    if len(errors) > 20 and np.sqrt(np.mean(errors**2) / 2) > MOST_JITTER:
        raise UnevenSampling(
            f'{source} is not evenly sampled; export it at a fixed step, or give `time="none"` and `rate` '
            "if the rows are evenly spaced whatever their stamps say"
        )
