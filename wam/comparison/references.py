"""Optimisers from outside the family of swarms. They have the same first points and budget.

Adam starts from the best initial particle. Its peak rate was the best of 0.01, 0.03, 0.1 and 0.3 on one
training record. Differential evolution has SciPy's default strategy.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from powersim.support.arrays import Floats
from wam.learning.adam import descend
from wam.srn.fitness import Fitness, ReadoutFitness
from wam.swarm import Result
from wam.swarm.search import Objective, Seed, first_swarm

GRADIENT_COST = 3  # evaluations, since going back through a network takes twice the work of going forward
_ADAM_RATE = 0.1
_REACH = 20  # initial ranges; differential evolution needs bounds, and the swarms have none


class _Log:
    """The best point after each of `count` rounds, the first of which is the initial swarm."""

    def __init__(self, count: int, particles: int, cost: int) -> None:
        self.started, self.round, self.best, self.x = time.perf_counter(), 0, np.inf, np.empty(0)
        self.curve, self.seconds = np.empty((2, count))
        self.spent = particles + cost * np.arange(count)

    def note(self, point: Floats, fitness: float) -> None:
        if fitness < self.best:
            self.best, self.x = fitness, point.copy()
        self.curve[self.round :], self.seconds[self.round :] = self.best, time.perf_counter() - self.started
        self.round += 1

    def evaluate(self, objective: Objective, points: Floats) -> Floats:
        fitness = np.fmin(np.asarray(objective(points)), np.inf)  # NaN counts as worst
        self.note(points[fitness.argmin()], float(fitness.min()))
        return np.asarray(fitness)

    def result(self) -> Result:
        return Result(
            self.x, self.best, len(self.curve) - 1, int(self.spent[-1]), self.curve, self.spent, self.seconds
        )


def adam(
    objective: Fitness | ReadoutFitness,
    bounds: Floats,
    *,
    particles: int,
    evaluations: int,
    x0: Floats | None,
    rng: Seed,
    **_: Any,
) -> Result:
    """Gradient descent from the best point of the initial swarm, on all the samples."""
    steps, start = (evaluations - particles) // GRADIENT_COST, first_swarm(bounds, particles, x0, rng)
    log = _Log(steps + 1, particles, GRADIENT_COST)
    log.evaluate(objective, start)

    def gradient(weights: Floats) -> Floats:
        error, slope = objective.with_gradient(weights)
        log.note(weights, error)
        return slope

    for _step in descend(log.x.copy(), gradient, steps, _ADAM_RATE):
        pass
    return log.result()


def differential_evolution(
    objective: Objective,
    bounds: Floats,
    *,
    particles: int,
    evaluations: int,
    x0: Floats | None,
    rng: Seed,
    confine: bool = False,
    **_: Any,
) -> Result:
    """SciPy's, with its default strategy, on a population as large as the swarm."""
    from scipy import optimize

    generations, start = evaluations // particles - 1, first_swarm(bounds, particles, x0, rng)
    log, reach = _Log(generations + 1, particles, particles), max(_REACH * bounds.max(), np.abs(start).max())
    optimize.differential_evolution(
        lambda columns: log.evaluate(objective, columns.T),
        bounds if confine else [(-reach, reach)] * len(bounds),
        maxiter=generations,
        tol=0,
        rng=rng,
        polish=False,
        init=start,
        updating="deferred",
        vectorized=True,
    )
    return log.result()


REFERENCES: dict[str, Callable[..., Result]] = {
    "adam": adam,
    "differential-evolution": differential_evolution,
}
