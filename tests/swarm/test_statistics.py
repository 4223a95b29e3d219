import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wam.comparison.statistics import can_decide, holm, mean_interval, paired_ratio


def test_the_interval_is_scipys_percentile_bootstrap():
    sample = np.random.default_rng(1).lognormal(size=(30, 3))
    expected = stats.bootstrap([sample], np.mean, method="percentile", rng=0).confidence_interval
    np.testing.assert_allclose(mean_interval(sample), [sample.mean(axis=0), *expected], rtol=0.04)


@given(st.integers(1, 70), st.integers(0, 999))
def test_each_column_gets_its_own_signed_rank_test(trials, seed):
    rng = np.random.default_rng(seed)
    reference = rng.lognormal(size=(trials, 4))
    logs = rng.normal(-0.3, 1, (trials, 4)) * (rng.random((trials, 4)) < [1, 1, 0.6, 0])
    ratio, _, _, p, effect = paired_ratio(reference * np.exp(logs), reference)
    assert ratio == pytest.approx(np.exp(logs.mean(axis=0)))
    assert p == pytest.approx([stats.wilcoxon(d[d != 0]).pvalue if d.any() else 1 for d in logs.T])
    assert effect[3] == 0


def test_the_effect_is_the_balance_of_signed_ranks():
    assert paired_ratio(np.exp([[-3.0], [-2], [1], [-4]]), np.ones((4, 1)))[4] == pytest.approx(
        [(1 - 9) / 10]
    )


def test_equal_optimisers_are_told_apart_one_time_in_twenty():
    first, second = np.random.default_rng(0).lognormal(size=(2, 30, 1000))
    _, low, high, p, _ = paired_ratio(first, second)
    assert 0.03 < np.mean(p < 0.05) < 0.07
    assert 0.91 < np.mean((low < 1) & (high > 1)) < 0.97


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert can_decide(10, 16) and not can_decide(9, 16)
