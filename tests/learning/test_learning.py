import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wam.learning.adam import descend
from wam.learning.arx import Arx, tune_arx
from wam.learning.holdout import folds, split_by_record
from wam.learning.ridge import PENALTIES, fit_ridge
from wam.learning.series import ahead
from wam.learning.stopping import EarlyStopping
from wam.learning.whitening import whitening


def test_adam_finds_a_badly_scaled_minimum():
    weights, best, stiffness = np.zeros(3), np.array([1.0, -2.0, 0.5]), np.array([1e-3, 1.0, 1e3])
    assert list(descend(weights, lambda w: stiffness * (w - best), 500, 0.1))[-1] == 500
    assert weights == pytest.approx(best, abs=1e-3)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0, 0.8))
def test_ridge_leaves_missing_targets_out_exactly(seed, missing):
    rng = np.random.default_rng(seed)
    design, planted = rng.standard_normal((400, 5)), rng.standard_normal((5, 2, 3))
    targets = np.tensordot(design, planted, 1)
    targets[rng.random(targets.shape) < missing] = np.nan
    weights, learned = rng.random(400), np.arange(400) < 300
    found, sets = fit_ridge(
        design, targets, weights * learned, weights * ~learned, [np.arange(5), np.arange(2)]
    )
    np.testing.assert_allclose(found, planted, atol=100 * PENALTIES[1])
    assert sets == [0, 0]


@pytest.mark.parametrize("lags", [1, 2, 7, 40])
def test_arx_predicts_by_its_formula(lags):
    rng = np.random.default_rng(lags)
    values, centre, gain = rng.standard_normal((30, 3)), rng.standard_normal(3), rng.random(3)
    arx = Arx(centre, gain, rng.standard_normal((1 + 3 * lags, 2, 2)), np.array([lags, lags]))
    for t, predicted in enumerate(arx.predict(values)):
        steps = [(values[max(t - k, 0)] - values[max(t - k - 1, 0)]) * gain for k in range(lags - 1)]
        row = np.concatenate([[1.0], (values[t] - centre) * gain, *steps])
        np.testing.assert_allclose(
            predicted, values[t, :2] + np.tensordot(row, arx.coefficients, 1), atol=1e-12
        )


def test_arx_finds_a_long_lag_across_records():
    records = list(np.random.default_rng(0).standard_normal((4, 600, 2)))
    for values in records:
        values[35:, 0] = values[:-35, 1]
    changes = np.concatenate([ahead(values[:, :1], [1]) - values[:, None, :1] for values in records])
    settled = np.tile(np.arange(600) >= 40, 4) * 1.0
    training, validation = split_by_record([600] * 4, 0.25)
    arx = tune_arx(records, changes, training * settled, validation * settled, np.zeros(2), np.ones(2))
    assert arx.lags.tolist() == [40]
    np.testing.assert_allclose(arx.predict(records[2])[40:-1, 0, 0], records[2][41:, 0], atol=1e-4)


def test_whitening_gives_unit_covariance_and_ignores_an_empty_column():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 3)) @ rng.standard_normal((3, 3)) * [1e-3, 1, 1e3]
    x = np.column_stack([x, np.zeros(500)])
    white = x @ whitening(x.T @ x / 500)
    np.testing.assert_allclose(white.T @ white / 500, np.diag([0, 1, 1, 1]), atol=1e-9)


def test_early_stopping_keeps_the_best_and_counts_from_it():
    stopping = EarlyStopping("start", patience=2)
    stalled = [stopping.stalled(name, loss) for name, loss in zip("abcde", [3, 4, 2, np.nan, 2], strict=True)]
    assert (stalled, stopping.best) == ([False] * 4 + [True], "c")


def test_folds_are_stretches_unless_drawn():
    assert folds(6, 3).tolist() == [0, 0, 1, 1, 2, 2]
    assert np.bincount(folds(60, 3, np.random.default_rng(0))).tolist() == [20] * 3
