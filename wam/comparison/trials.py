"""Paired trials: trial k of every optimiser starts from the same swarms, on the same records."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from powersim.support.arrays import Floats, Ints
from powersim.support.progress import task as progress
from powersim.support.workers import ordered_map
from wam.comparison.forecasting import ForecastTask
from wam.comparison.plan import Arm
from wam.srn.network import ElmanNetwork
from wam.srn.two_step import Recipe, train_two_step

RECORDS = ("training", "unseen")
STAGES = ("step1", "step2", "floor")
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Trials:
    """The trials of one arm.

    scores: `[trial, records, stage, metric, target]`, in the order of RECORDS, STAGES and METRICS.
    curves, seconds: the best fitness over the last sample's, and the time spent, as `[trial, step, point]`.
    floors: each trial's floor, in the same unit.
    evaluations: what one swarm had spent at each point.
    networks: the first trial's, after each step.
    """

    scores: Floats
    curves: Floats
    seconds: Floats
    floors: Floats
    evaluations: Ints
    networks: tuple[ElmanNetwork, ...]


def _run_one(item: tuple[ForecastTask, Recipe, int, int]) -> Trials:
    task, recipe, seed, trial = item
    rng, training = np.random.SeedSequence(seed, spawn_key=(trial,)), task.training
    weighed = training.inputs * training.weights, training.wanted * training.weights
    trained = train_two_step(*weighed, recipe, rng=rng, jobs=1)
    scores = []
    for records in (task.unseen, training):
        hidden = trained.step1.hidden(records.inputs)
        forecasts = [records.forecast(getattr(trained, stage).read_out(hidden)) for stage in STAGES]
        scores.append(list(map(records.score, forecasts)))
    points = np.unique(np.linspace(0, trained.search1.nit, _CURVE_POINTS).round().astype(int))
    seconds = [trained.search1.curve_seconds, np.sum([s.curve_seconds for s in trained.search2], axis=0)]
    last = training.fitness(training.baselines["last sample"])
    return Trials(
        np.array([scores[::-1]]),
        np.array([[trained.curve1, trained.curve2]])[..., points] / last,
        np.array([seconds])[..., points],
        np.array([training.fitness(forecasts[-1]) / last]),
        trained.curve_evaluations[points],
        () if trial else (trained.step1, trained.step2),
    )


def run_trials(
    tasks: Sequence[ForecastTask],
    arms: Sequence[Arm],
    trials: int,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
) -> dict[Hashable, Trials]:
    """By `Arm.key`. The trials take the tasks in turn.

    Trial k depends on its task, the seed and k alone: not on the count, the other arms or the workers.
    """
    recipes = {arm.key: arm.recipe for arm in arms}
    # Arms take turns, so that a busy spell of the machine slows them all alike.
    items = [(tasks[k % len(tasks)], recipe, seed, k) for k in range(trials) for recipe in recipes.values()]
    done = []
    with progress("Training", len(items)) as advance:
        for run in ordered_map(_run_one, items, jobs, scheduler):
            done.append(run)
            advance(1)
    runs = {}
    for first, key in enumerate(recipes):
        each = done[first :: len(recipes)]
        by_trial = ("scores", "curves", "seconds", "floors")
        stacked: dict[str, Any] = {
            name: np.concatenate([getattr(run, name) for run in each]) for name in by_trial
        }
        runs[key] = replace(each[0], **stacked)
    return runs
