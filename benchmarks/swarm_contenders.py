"""Our optimisers, pyswarms' and pygmo's behind one call, each with the settings that tuning may change.

A contender takes a `Task` and settings. With none it has its own defaults, or its library's tutorial's.
"""

import contextlib
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pygmo

from wam import swarm

# pyswarms writes a report.log into the working folder, and logs every run.
_log_folder = tempfile.TemporaryDirectory()
with contextlib.chdir(_log_folder.name):
    import pyswarms
logging.disable(logging.INFO)


@dataclass(frozen=True)
class Task:
    """A search that starts within plus or minus `radius`, and stays there if `confine`."""

    objective: Callable
    dimensions: int
    evaluations: int
    seed: int
    radius: float
    confine: bool

    @property
    def room(self):
        """pygmo always needs bounds. Thirty radii leave its particles as free as the others."""
        return 1 if self.confine else 30

    def bounds(self, radii=1):
        return np.outer((-radii, radii), np.full(self.dimensions, self.radius))

    def swarm(self, particles):
        return np.random.default_rng(self.seed).uniform(*self.bounds(), (particles, self.dimensions))

    def batches(self, particles):
        return -(-self.evaluations // particles)


def ours(rule, task, particles=30, **settings):
    for name in ("inertia", "beta"):
        if f"{name}_first" in settings:
            settings[name] = settings.pop(f"{name}_first"), settings.pop(f"{name}_last")
    options = {"particles": particles, "evaluations": task.evaluations, "confine": task.confine}
    swarm.minimize(task.objective, task.bounds().T, rule(**settings), rng=task.seed, **options)


def by_pyswarms(task, particles=30, max_velocity=None, topology="global", schedule=None, **options):
    np.random.seed(task.seed)  # noqa: NPY002 (pyswarms has no other way)
    kind = pyswarms.single.GlobalBestPSO if topology == "global" else pyswarms.single.LocalBestPSO
    with contextlib.chdir(_log_folder.name):
        optimizer = kind(
            particles,
            task.dimensions,
            {"w": 0.9, "c1": 0.5, "c2": 0.3, "k": min(3, particles), "p": 2} | options,
            bounds=tuple(task.bounds()) if task.confine else None,
            oh_strategy=schedule and {"w": schedule},
            velocity_clamp=max_velocity and tuple(task.bounds(2 * max_velocity)[:, 0]),
            init_pos=task.swarm(particles),
        )
    optimizer.optimize(task.objective, task.batches(particles), verbose=False)


class _Problem:
    def __init__(self, task):
        self.fitness = lambda x: task.objective(x[None])
        self.get_bounds = lambda: tuple(task.bounds(task.room))


def _evolve(algorithm, task, particles, **settings):
    population = pygmo.population(_Problem(task), seed=task.seed)
    for x in task.swarm(particles):
        population.push_back(x)
    pygmo.algorithm(algorithm(gen=task.batches(particles) - 1, seed=task.seed, **settings)).evolve(population)


def by_pygmo_pso(task, particles=30, max_velocity=0.5, **settings):
    _evolve(pygmo.pso, task, particles, max_vel=max_velocity / task.room, **settings)


def by_pygmo_cmaes(task, particles=30, sigma=0.5):
    _evolve(pygmo.cmaes, task, particles, sigma0=sigma / task.room, ftol=0, xtol=0, force_bounds=task.confine)


# A tuple is a range, searched on a log scale and rounded if it is of integers. A list holds choices.
_COMMON = {"radius": (0.1, 0.6), "particles": (2, 40)}
_PULLS = _COMMON | {"c1": (0.3, 3.0), "c2": (0.3, 3.0)}
_CLAMP = {"max_velocity": (0.02, 1.0)}
_PSO = _PULLS | _CLAMP | {"inertia_first": (0.3, 1.0), "inertia_last": (0.2, 1.0)}
_BETA = {"beta_first": (0.1, 3.0), "beta_last": (0.1, 3.0)}
_INFUSION = _BETA | {"offspring": (1, 30), "share": (0.02, 1.0), "replaces": ["gbest", "parent", "worst"]}
_POOLING = {"offspring": (3, 30), "beta": (0.05, 1.0), "reach": (0.01, 0.1), "momentum": (0.1, 0.9)}

CONTENDERS = {
    "pso": (partial(ours, swarm.PSO), _PSO),
    "qpso": (partial(ours, swarm.QPSO), _COMMON | _BETA),
    "standard-pso": (partial(ours, swarm.StandardPSO), _PULLS | {"constriction": (0.3, 1.0)}),
    "pso-qi": (partial(ours, swarm.PSOQI), _PSO | _INFUSION),
    "pooled-qi": (partial(ours, swarm.PooledQI, particles=2), _PSO | _POOLING),
    "pyswarms": (
        by_pyswarms,
        _PULLS
        | _CLAMP
        | {"w": (0.3, 1.0), "topology": ["global", "ring"], "schedule": [None, "lin_variation"]},
    ),
    "pygmo-pso": (
        by_pygmo_pso,
        _COMMON
        | _CLAMP
        | {
            "omega": (0.3, 1.0),
            "eta1": (0.3, 3.0),
            "eta2": (0.3, 3.0),
            "variant": [1, 5],
            "neighb_type": [1, 2],
        },
    ),
    "pygmo-cmaes": (by_pygmo_cmaes, _COMMON | {"particles": (10, 40), "sigma": (0.02, 0.3)}),
}


def best_found(name, objective, dimensions, evaluations, seed, radius=0.3, confine=False, **settings):
    """The lowest of the first `evaluations` values that a contender asks for, whatever it reports."""
    seen = []

    def logged(points):
        seen.append(objective(points))
        return seen[-1].copy()

    CONTENDERS[name][0](Task(logged, dimensions, evaluations, seed, radius, confine), **settings)
    values = np.concatenate(seen)
    assert len(values) >= evaluations, f"{name} stopped early"
    return float(np.nanmin(values[:evaluations]))


def settings_at(name, point):
    """A contender's settings for a point of the unit cube."""
    settings = {}
    for (key, span), share in zip(CONTENDERS[name][1].items(), point, strict=True):
        if isinstance(span, list):
            settings[key] = span[min(int(share * len(span)), len(span) - 1)]
        else:
            value = span[0] * (span[1] / span[0]) ** share
            settings[key] = round(value) if isinstance(span[0], int) else float(f"{value:.2g}")
    return settings
