"""Train the default monitor's network in two steps.

Step 1 finds the weights that all outputs share, by a swarm and then by gradient. Step 2 gives each output a
swarm of its own, which blends the network with the linear paths on the validation samples.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from powersim.support.arrays import Floats, Ints, Singles
from powersim.support.progress import task
from wam.learning.adam import descend
from wam.learning.ridge import moments, solve
from wam.learning.series import column_mean
from wam.learning.stopping import EarlyStopping
from wam.monitor.fit.examples import Examples, collect
from wam.monitor.fit.gated import HUBER, GatedNetwork, huber, sampler
from wam.monitor.fit.linear import Lesson
from wam.monitor.fit.supply import Supply
from wam.monitor.runtime.constants import Constants
from wam.monitor.runtime.layout import feature_shapes, size_of
from wam.monitor.runtime.parameters import Correction, Parameters, no_correction
from wam.monitor.samples import TrainingSet
from wam.monitor.settings import Settings
from wam.srn import Architecture, Fitness
from wam.swarm import minimize

HIDDEN, RECURRENCES, ITERATIONS, STEPS = 30, 2, 10, 4000
HIDDEN_WITH_PLENTY, _MOST_GROWTH = 62, 6  # of the steps, with more data
LEAST_GAIN = 0.02
_MOST_EXAMPLES = 400_000
_BATCH, _RATE, _DECAY = 512, 0.01, 0.02
_CHECKS, _PATIENCE = 10, 4
_SWARM_EXAMPLES = 1024
_BLEND_PRIOR = 0.05
_TIME_SHARE = 0.9  # of what is left

Batches = Callable[[], list[Singles]]


@dataclass(frozen=True)
class Outcome:
    """`gain` is the share of the linear paths' validation loss that the network removes."""

    correction: Correction
    gain: float
    curve: Floats


def architecture(settings: Settings, plentiful: bool = False) -> Architecture:
    """The SRN's sizes. Those past the limits are refused."""
    horizons = len(settings.horizons)
    return Architecture(
        size_of(feature_shapes(Constants(), horizons)),
        settings.hidden or (HIDDEN_WITH_PLENTY if plentiful else HIDDEN),
        horizons,
        settings.recurrences or RECURRENCES,
    )


class _Rows:
    """Examples as rows for one target each, with the errors of each horizon scaled alike."""

    def __init__(self, examples: Examples, unit: Floats) -> None:
        targets, horizons = examples.errors.shape[1:]
        self.x = examples.features.reshape(-1, examples.features.shape[2])
        errors = (examples.errors.reshape(-1, horizons) / unit).astype(np.float32)
        self.y, self.known = np.nan_to_num(errors), np.isfinite(errors)
        self.weights = np.repeat(examples.weights, targets) * self.known.any(axis=1)

    def batches(self, rng: np.random.Generator) -> Batches:
        """Rows are drawn by the root of their weight, and count by the other root."""
        chance = np.sqrt(self.weights)
        draw, shares = (
            sampler(chance, rng),
            (self.known * (chance / chance.mean())[:, None]).astype(np.float32),
        )

        def batch() -> list[Singles]:
            rows = draw(_BATCH)
            return [values.take(rows, axis=0) for values in (self.x, self.y, shares)]

        return batch

    def loss(self, outputs: Singles | Floats) -> Floats:
        """For each horizon."""
        losses = huber((outputs - self.y).astype(np.float32)) * self.known
        return np.asarray(self.weights @ losses / self.weights.sum())


def _start(network: GatedNetwork, data: _Rows, settings: Settings, rng: np.random.Generator) -> Singles:
    """Random weights, with A and B from the swarm."""
    weights = network.random_weights(rng)
    A, _, _, B, _ = network.split(weights)
    if "swarm" in settings.without:
        return weights
    rows = sampler(data.weights, rng)(_SWARM_EXAMPLES)
    shape = Architecture(network.inputs, network.hidden, network.outputs, network.recurrences)
    targets = np.where(data.known[rows], np.clip(data.y[rows], -HUBER, HUBER), np.nan)
    found = minimize(
        Fitness(shape, data.x[rows].astype(np.float64), targets.astype(np.float64), jobs=1),
        np.tile([-1.0, 1.0], (shape.weight_count, 1)) / network.inputs**0.5,
        settings.optimizer,
        iterations=ITERATIONS if settings.iterations is None else settings.iterations,
        rng=rng,
    )
    plain = shape.network(found.x)
    A[:], B[:] = plain.A, plain.B
    return weights


def _solve_readout(network: GatedNetwork, weights: Singles, data: _Rows, rows: Ints) -> None:
    """Set C and the direct path to their least-squares values."""
    *_, direct, _, C = network.split(weights)
    x = data.x[rows]
    design, targets = np.hstack([network.passed(weights, x), x]), np.clip(data.y[rows], -HUBER, HUBER)
    readout = solve(*moments(design, targets.astype(np.float64), np.ones(len(x)), np.arange(len(x))), 0.01).T
    C[:], direct[:] = readout[:, : network.hidden], readout[:, network.hidden :]


def _refine(
    network: GatedNetwork,
    weights: Singles,
    batches: Iterator[Batches],
    validation: _Rows,
    steps: int,
    clock: Callable[[], float],
) -> tuple[Singles, Floats]:
    """The weights that validate best, and the steps and relative validation loss at each check."""
    uncorrected = validation.loss(np.zeros_like(validation.y)) + 1e-30
    stopping, curve, step = EarlyStopping(weights.copy(), _PATIENCE), {}, 0

    def stalled() -> bool:
        curve[step] = float(np.mean(validation.loss(network.predict(weights, validation.x)) / uncorrected))
        # A network that helps goes on, since it gains most as the step size falls.
        return stopping.stalled(weights.copy(), curve[step]) and stopping.least > 0.8

    def gradient(weights: Singles) -> Singles:
        return network.gradient(weights, *next(batches)())

    with task("Refining the network", steps) as advance:
        for step in descend(weights, gradient, steps, _RATE, _DECAY, clock):
            advance(1)
            if (steps - step) % max(steps // _CHECKS, 1) == 0 and stalled():
                break
    if step not in curve:  # the time ran out
        stalled()
    return stopping.best, np.array(list(curve.items()))


def _blend(terms: Floats, data: _Rows, prior: Floats, settings: Settings, rng: np.random.Generator) -> Floats:
    """Step 2. The weights `[term, horizon, target]` of `terms[sample, target, horizon, term]`."""
    samples, targets, horizons, count = terms.shape
    blend = np.tile(prior[:, None, None], (1, horizons, targets))
    if "blend" in settings.without:
        return blend
    y, known = data.y.reshape(terms.shape[:3]), data.known.reshape(terms.shape[:3])
    weights = known * data.weights.reshape(samples, targets, 1)
    weights = weights * HUBER / np.maximum(np.abs(y - terms @ prior), HUBER)
    columns = np.concatenate([terms, -y[..., None]], axis=3).transpose(1, 2, 0, 3)
    grams = (columns * weights.transpose(1, 2, 0)[..., None]).swapaxes(2, 3) @ columns

    def loss(gram: Floats, points: Floats) -> Floats:
        extended, base = np.column_stack([points, np.ones(len(points))]), np.append(prior, 1.0)
        pull = _BLEND_PRIOR * (base @ gram @ base) * ((points - prior) ** 2).sum(axis=1)
        return np.asarray(np.vecdot(extended @ gram, extended) + pull)

    for target, horizon in np.ndindex(targets, horizons):
        objective = partial(loss, grams[target, horizon])
        iterations = ITERATIONS if settings.iterations is None else settings.iterations
        found = minimize(
            objective, [(0, 1.2)] * count, settings.optimizer, iterations=iterations, x0=prior, rng=rng
        )
        blend[:, horizon, target] = found.x
    return blend


def train_correction(
    samples: TrainingSet,
    parameters: Parameters,
    lesson: Lesson,
    settings: Settings,
    supply: Supply,
    rng: np.random.Generator,
) -> Outcome:
    """The network, or the linear paths alone where it does not improve on them in validation."""
    horizons, targets = len(samples.horizons), samples.target_count
    learned, checked = collect(samples, parameters, lesson(samples), _MOST_EXAMPLES, rng)
    typical = sampler(np.sqrt(learned.weights), rng)(1 + 20_000 // targets)
    squares = learned.errors[typical].astype(np.float64).reshape(-1, horizons) ** 2
    unit = np.sqrt(np.fmax(column_mean(squares), 1e-12))
    training, validation = _Rows(learned, unit), _Rows(checked, unit)
    others = checked.others / unit[:, None]

    def prepare(more: TrainingSet, rng: np.random.Generator) -> Batches | None:
        rows = _Rows(collect(more, parameters, lesson(more), _MOST_EXAMPLES // 4, rng)[0], unit)
        return rows.batches(rng) if rows.weights.any() else None

    def blended(terms: Floats, prior: list[float]) -> tuple[Floats, float]:
        blend = _blend(terms, validation, np.array(prior), settings, rng)
        outputs = np.einsum("sthk,kht->sth", terms, blend).reshape(-1, horizons)
        return blend, float(validation.loss(outputs)[samples.horizons.index(settings.horizon)])

    linear_blend, linear_loss = blended(others, [0.5, 0.0])
    linear = no_correction(parameters.constants, horizons, targets)
    linear.blend[1:] = linear_blend
    if "network" in settings.without:
        return Outcome(linear, 0.0, np.zeros((0, 2)))

    shape = architecture(settings, supply.is_plentiful)
    network = GatedNetwork(
        shape.inputs, shape.hidden, horizons, shape.recurrences, "gate" not in settings.without
    )
    weights, curve = _start(network, training, settings, rng), np.zeros((0, 2))
    if "refinement" in settings.without:
        _solve_readout(network, weights, training, sampler(training.weights, rng)(50_000))
    else:
        steps = min(STEPS, 200 + 20 * len(training.x) // _BATCH)
        steps = settings.steps or round(steps * min(1 + supply.growth / 2, _MOST_GROWTH))
        batches = supply.for_steps(steps, 1.0, training.batches(rng), prepare, rng)
        weights, curve = _refine(network, weights, batches, validation, steps, supply.clock(_TIME_SHARE))

    outputs = network.predict(weights, validation.x).reshape(-1, targets, horizons, 1)
    blend, loss = blended(np.concatenate([outputs, others], axis=3), [1.0, 0.0, 0.0])
    gain = 1 - loss / linear_loss if linear_loss > 0 else 0.0
    if not gain > LEAST_GAIN:
        return Outcome(linear, gain, curve)
    A, gate, direct, B, C = (matrix.astype(np.float64) for matrix in network.split(weights))
    unit = unit[:, None]
    return Outcome(Correction(A, B, C * unit, gate, direct * unit, blend, shape.recurrences), gain, curve)
