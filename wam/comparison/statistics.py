"""Intervals and paired tests. The first axis of every sample is the trial."""

import numpy as np
from scipy import stats

from powersim.support.arrays import Floats

ALPHA = 0.05
_RESAMPLES = 2000
_LARGEST_EXACT_TEST = 50


def mean_interval(sample: Floats) -> Floats:
    """The mean, and the two ends of its 95% percentile bootstrap interval, along a new first axis."""
    trials = len(sample)
    # One fixed set of resamples for all columns: a single product, and the same data gives the same ends.
    weights = np.random.default_rng(0).multinomial(trials, np.full(trials, 1 / trials), _RESAMPLES) / trials
    ends = np.quantile(np.tensordot(weights, sample, 1), [ALPHA / 2, 1 - ALPHA / 2], axis=0)
    return np.stack([sample.mean(axis=0), *(ends if trials > 1 else ends * np.nan)])


def _signed_rank(differences: Floats) -> Floats:
    """Wilcoxon's two-sided p and the rank-biserial correlation, for each column. Ties are dropped."""
    by_size = np.take_along_axis(differences, np.argsort(-abs(differences), axis=0), axis=0)
    counts = np.count_nonzero(differences, axis=0)
    p, effect = np.ones(len(counts)), np.zeros(len(counts))
    for count in np.unique(counts[counts > 0]):
        columns = counts == count
        untied = by_size[:count, columns]
        p[columns] = stats.wilcoxon(
            untied, method="exact" if count <= _LARGEST_EXACT_TEST else "asymptotic"
        ).pvalue
        ranks = stats.rankdata(abs(untied), axis=0)
        effect[columns] = (np.sign(untied) * ranks).sum(axis=0) / ranks.sum(axis=0)
    return np.stack([p, effect])


def paired_ratio(sample: Floats, reference: Floats) -> Floats:
    """Along a new first axis: the geometric mean of sample / reference, its interval, p and the effect size.

    The effect size is -1 where the sample is lower in every trial, and 1 where it is higher.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.where(sample == reference, 1.0, sample / reference))
        ratio = np.exp(mean_interval(logs))
    tests = _signed_rank(np.nan_to_num(logs).reshape(len(logs), -1))
    return np.concatenate([ratio, tests.reshape(2, *logs.shape[1:])])


def holm(p: Floats) -> Floats:
    """A family's p-values with Holm's correction for multiple comparisons."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1.0)


def can_decide(trials: int, family: int) -> bool:
    """Whether even winning every trial would be significant in a family of this many tests."""
    return 2.0 ** (1 - trials) * family < ALPHA
