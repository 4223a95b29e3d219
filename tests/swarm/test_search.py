import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from powersim import InputError
from wam.swarm import METHODS, PSOQI, minimize

BOX = [(-5, 5)] * 6
every_method = pytest.mark.parametrize("method", METHODS)


def sphere(x):
    return ((x - 1.5) ** 2).sum(axis=1)


class Logged:
    def __init__(self, objective=sphere):
        self.objective, self.batches = objective, []

    def __call__(self, x):
        self.batches.append(x.copy())
        return self.objective(x)


@every_method
def test_finds_a_shifted_optimum(method):
    assert minimize(sphere, BOX, method, iterations=300, rng=0).x == pytest.approx([1.5] * 6, abs=1e-3)


@every_method
def test_finds_an_optimum_just_inside_a_wall(method):
    result = minimize(sphere, [(-9, 1.6)] * 6, method, iterations=300, rng=0)
    assert result.x == pytest.approx([1.5] * 6, abs=1e-2)


@given(
    st.sampled_from([*METHODS, PSOQI(offspring=7, share=0.5, replaces="worst")]),
    st.integers(1, 12),
    st.integers(0, 60),
    st.integers(0, 99),
)
def test_counts_bounds_and_curves_are_exact(method, particles, more, seed):
    objective = Logged()
    result = minimize(
        objective, [(-1, 1), (2, 2)], method, particles=particles, evaluations=particles + more, rng=seed
    )
    points = np.concatenate(objective.batches)
    assert len(points) == result.nfev == result.curve_nfev[-1] == particles + more
    assert (abs(points[:, 0]) <= 1).all() and (points[:, 1] == 2).all()
    assert result.fun == sphere(result.x[None])[0]
    assert len(result.curve) == result.nit + 1
    assert np.array_equal(result.curve, np.minimum.accumulate(sphere(points))[result.curve_nfev - 1])


def test_offspring_count_as_evaluations_and_the_first_limit_ends_the_search():
    assert minimize(sphere, BOX, "pso", iterations=20).nfev == 630
    assert minimize(sphere, BOX, "pso-qi", iterations=20, evaluations=9999).nfev == 650
    assert minimize(sphere, BOX, "pso-qi", iterations=20, evaluations=100).nit == 3


def test_unconfined_particles_leave_the_bounds():
    assert minimize(sphere, [(-1, 1)] * 2, confine=False, iterations=200, rng=0).fun < 1e-6


@every_method
def test_x0_is_never_lost(method):
    assert minimize(sphere, BOX, method, x0=[1.5] * 6, iterations=3).fun == 0


@every_method
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_count_as_worst(method, bad):
    result = minimize(lambda x: np.where(x[:, 0] > 0, bad, sphere(x)), BOX, method, iterations=200, rng=1)
    assert result.x[0] <= 0
    assert result.fun == pytest.approx(2.25, abs=0.2)
    with pytest.raises(InputError, match="NaN or infinite at all"):
        minimize(lambda x: np.full(len(x), bad), BOX, method, iterations=5)


@every_method
def test_a_swarm_that_starts_all_nan_recovers(method):
    objective = Logged(lambda x: sphere(x) + (np.nan if len(objective.batches) == 1 else 0))
    assert minimize(objective, BOX, method, iterations=200, rng=0).fun < 1e-3


@pytest.mark.parametrize("objective", [lambda x: 1.0, lambda x: x, lambda x: x[:, :1], lambda x: x[0], print])
def test_a_wrong_shape_is_an_error_that_states_the_right_one(objective):
    with pytest.raises(InputError, match=r"expected shape \(30,\)"):
        minimize(objective, BOX)


@every_method
def test_a_seed_fixes_the_result_whatever_else_happens(method):
    def meddling(x):
        np.random.random()  # noqa: NPY002
        values = sphere(x)
        x[:] = 0
        return values

    first, again, other = (
        minimize(objective, BOX, method, iterations=9, rng=seed)
        for objective, seed in [(sphere, 3), (meddling, 3), (sphere, 4)]
    )
    assert np.array_equal(first.x, again.x)
    assert not np.array_equal(first.x, other.x)


def test_one_seed_gives_all_methods_the_same_initial_swarm():
    logs = [Logged() for _ in METHODS]
    for log, method in zip(logs, METHODS, strict=True):
        minimize(log, BOX, method, iterations=1, rng=5)
    assert all(np.array_equal(log.batches[0], logs[0].batches[0]) for log in logs)


def test_the_callback_sees_each_iteration_and_can_stop():
    seen = []
    result = minimize(sphere, BOX, callback=lambda so_far: seen.append(so_far.nit) or so_far.nit == 4)
    assert seen == [1, 2, 3, 4]
    assert (result.nit, result.nfev, len(result.curve)) == (4, 154, 5)


def test_memory_grows_only_by_the_curves():
    def peak(iterations):
        tracemalloc.start()
        minimize(sphere, BOX, particles=2000, iterations=iterations, rng=0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1000) < peak(10) + 100_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [0, 1]}, "pair per dimension"),
        ({"bounds": [(1, 0)]}, "low at most its high"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"method": "annealing"}, "choose from pso"),
        ({"particles": 0}, "particles"),
        ({"iterations": -1}, "iterations"),
        ({"evaluations": 5}, "initial swarm"),
        ({"x0": [1, 2]}, "x0"),
        ({"particles": 10**9}, "past the limit"),
        ({"iterations": 10**12}, "past the limit"),
        ({"method": PSOQI(offspring=10**9)}, "past the limit"),
        ({"particles": 10**5, "bounds": [(0, 1)] * 1000}, "past the limit"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        minimize(sphere, **{"bounds": BOX} | options)
