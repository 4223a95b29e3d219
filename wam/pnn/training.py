"""The paper's recipe and the default one, for each of the three methods.

- The paper's regression has linear neurons: m for PSO-LM, and 25 for BFE-LM (in ten Haar functions) and BPNN.
  Its classification gives BFE-LM 5 tanh neurons and BPNN 15. With several channels BPNN sees only the latest
  sample of each, since Table 1 gives it five inputs for five detectors. The swarm's bounds and Adam's rate,
  which the paper leaves open, were chosen by training error.
- The default averages five networks of tanh neurons. For each, a short swarm search picks k, m and a start,
  and back-propagation refines it, stopping early on its own eighth of the samples. Classification compresses
  heavy-tailed inputs with asinh, and uses cross-entropy and dropout. Regression first solves one linear
  process neuron exactly, and adds a network only if that clearly lowers the validation error.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from powersim import InputError
from powersim.support.arrays import Bools, Floats
from powersim.support.errors import require_at_most
from powersim.support.progress import task
from wam.learning.holdout import folds
from wam.learning.stopping import EarlyStopping
from wam.pnn.backprop import Backprop, Expansion, Gaussians, Schedule, WeightFunctions
from wam.pnn.functions import Mixtures, haar_basis, quadrature
from wam.pnn.linear import fit_linear
from wam.pnn.network import Layers, ProcessNetwork, Scaling
from wam.pnn.search import MixtureFitness, Space
from wam.pnn.settings import FEWEST_SAMPLES, MAX_INPUTS, MAX_OUTPUTS, MAX_VALUES, Settings
from wam.swarm import minimize

MAX_GAUSSIAN_VALUES = 50_000_000
HAAR_FUNCTIONS = 10
PAPER_ORDER, PAPER_HIDDEN, PAPER_PARTICLES, PAPER_ITERATIONS, PAPER_STEPS = 5, 20, 50, 1000, 1000
PAPER_RATE = 0.08
# Tables 1 and 2: the hidden neurons of the two comparisons, by whether they classify.
PAPER_NEURONS = {("bfe-lm", False): 25, ("bpnn", False): 25, ("bfe-lm", True): 5, ("bpnn", True): 15}

HIDDEN, PARTICLES, ITERATIONS, STEPS, MEMBERS = 32, 20, 30, 2000, 5
RATE, DECAY, DROPOUT = 0.02, 0.02, 0.1
SWARM_ROWS, VALIDATION_ROWS, FOLDS, PATIENCE = 2048, 10_000, 8, 12


@dataclass(frozen=True)
class ScaledSamples:
    """Scaled inputs `x[sample, channel, time]` and targets `y[sample, output]`."""

    x: Floats
    y: Floats
    t: Floats
    classify: bool
    squash: bool

    def rows(self, rows: Bools | slice) -> "ScaledSamples":
        return replace(self, x=self.x[rows], y=self.y[rows])

    def at_most(self, count: int) -> "ScaledSamples":
        return self.rows(slice(None, None, -(-len(self.x) // count)))

    def losses(self, layers: Layers) -> Floats:
        """Each sample's cross-entropy or squared error."""
        z = layers(self.x, self.t, self.squash)
        losses: Floats = np.nansum(
            np.logaddexp(0, z) - self.y * z if self.classify else (z - self.y) ** 2, axis=1
        )
        return losses

    def space(self, order: tuple[int, int], hidden: tuple[int, int], settings: Settings) -> Space:
        order = (settings.order, settings.order) if settings.order else order
        hidden = (settings.hidden, settings.hidden) if settings.hidden else hidden
        size = order[1] * hidden[1] * self.x[0].size
        require_at_most("Gaussian values (order times neurons times inputs)", size, MAX_GAUSSIAN_VALUES)
        return Space(self.t, self.x.shape[1], self.y.shape[1], order, hidden, self.squash)

    def no_neurons(self) -> Layers:
        outputs = self.y.shape[1]
        return Layers(
            np.zeros((0, *self.x.shape[1:])), np.zeros(0), np.zeros((outputs, 0)), np.zeros(outputs)
        )


def _swarm(
    problem: ScaledSamples,
    space: Space,
    bounds: Floats,
    particles: int,
    iterations: int,
    rng: np.random.Generator,
) -> Layers:
    fitness = MixtureFitness(space, problem.x, problem.y, problem.classify)
    with task("Searching with the swarm", iterations) as advance:
        found = minimize(
            fitness,
            bounds,
            "standard-pso",
            particles=particles,
            iterations=iterations,
            rng=rng,
            callback=lambda _: advance(1),
        )
    return space.layers(found.x)


def _expansion(
    problem: ScaledSamples, settings: Settings, hidden: int, rng: np.random.Generator
) -> tuple[WeightFunctions, Layers]:
    """The start of BFE-LM or BPNN."""
    t, channels, outputs = problem.t, problem.x.shape[1], problem.y.shape[1]
    basis = haar_basis(t, HAAR_FUNCTIONS) if settings.method == "bfe-lm" else np.diag(1 / quadrature(t))
    if (settings.method, settings.recipe) == ("bpnn", "paper") and channels > 1:
        basis = basis[-1:]  # Table 1 gives the plain network one input for each detector
    readout = rng.normal(0, 0.5 / math.sqrt(hidden), (outputs, hidden))
    start = replace(problem.no_neurons(), thresholds=np.zeros(hidden), readout=readout)
    return Expansion(basis, t, hidden, channels, rng), start


def _by_the_paper(problem: ScaledSamples, settings: Settings, rng: np.random.Generator) -> Layers:
    if settings.method == "pso-lm":
        space = problem.space((1, PAPER_ORDER), (1, PAPER_HIDDEN), settings)
        iterations = PAPER_ITERATIONS if settings.iterations is None else settings.iterations
        return _swarm(problem, space, space.bounds(), PAPER_PARTICLES, iterations, rng)
    hidden = settings.hidden or PAPER_NEURONS[settings.method, problem.classify]
    trainer = Backprop(*_expansion(problem, settings, hidden, rng), problem.squash, problem.classify)
    *_, last = trainer.run(problem.x, problem.y, Schedule(settings.steps or PAPER_STEPS, PAPER_RATE), rng)
    return last


def _member(
    problem: ScaledSamples, validating: Bools, settings: Settings, rng: np.random.Generator
) -> Layers | None:
    """One network, stopped early. A regression's is None unless it clearly adds to the linear neurons."""
    training, validation = problem.rows(~validating), problem.rows(validating).at_most(VALIDATION_ROWS)
    functions: WeightFunctions
    if settings.method == "pso-lm":
        # Many channels get fewer Gaussians each, so that a step's cost stays bounded.
        order = int(np.clip(min(len(problem.t) // 2, 2000 // problem.x[0].size), 2, 24))
        space = problem.space((order // 2, order), (HIDDEN // 2, HIDDEN), settings)
        iterations = ITERATIONS if settings.iterations is None else settings.iterations
        start = _swarm(training.at_most(SWARM_ROWS), space, space.bounds(rng), PARTICLES, iterations, rng)
        assert start.mixtures is not None
        functions = Gaussians(start.mixtures, problem.t)
    else:
        functions, start = _expansion(problem, settings, settings.hidden or HIDDEN, rng)
    trainer = Backprop(functions, start, True, problem.classify)
    schedule = Schedule(settings.steps or STEPS, RATE, DECAY, DROPOUT * problem.classify, entropy=True)
    stopping = EarlyStopping(start, PATIENCE)
    for layers in trainer.run(training.x, training.y, schedule, rng):
        if stopping.stalled(layers, validation.losses(layers).mean()):
            break
    best = stopping.best
    if problem.classify:
        return best
    gains = validation.losses(problem.no_neurons()) - validation.losses(best)
    return best if gains.mean() > 2 * gains.std() / math.sqrt(len(gains)) else None


def _averaged(members: list[Layers], count: int) -> Layers:
    """The mean of `count` networks, of which those not among `members` are zero, as one wider network."""
    mixtures = [member.mixtures for member in members if member.mixtures]
    order = max((part.means.shape[2] for part in mixtures), default=0)

    def joined(name: str, filler: float) -> Floats:
        arrays = [getattr(part, name) for part in mixtures]
        widths = [((0, 0), (0, 0), (0, order - array.shape[2])) for array in arrays]
        return np.concatenate(
            [np.pad(a, w, constant_values=filler) for a, w in zip(arrays, widths, strict=True)]
        )

    return Layers(
        np.concatenate([member.weights for member in members]),
        np.concatenate([member.thresholds for member in members]),
        np.hstack([member.readout for member in members]) / count,
        np.sum([member.bias for member in members], axis=0) / count,
        Mixtures(joined("coefficients", 0), joined("means", 0.5), joined("widths", 1)) if mixtures else None,
    )


def _ensemble(problem: ScaledSamples, settings: Settings, in_order: bool, rng: np.random.Generator) -> Layers:
    """Each member validates on another part of the samples: a stretch of them, if they are `in_order`."""
    count = settings.members or MEMBERS
    fold = folds(len(problem.x), FOLDS, None if in_order else rng)
    members = []
    with task("Training networks", count) as advance:
        for k in range(count):
            if member := _member(problem, fold == (-1 - 3 * k) % FOLDS, settings, rng):
                members.append(member)
            advance(1)
            if k and not members:
                break
    return _averaged(members, count) if members else problem.no_neurons()


def _check(x: Floats, y: Floats) -> None:
    require_at_most("inputs (channels times sample times)", x[:1].size, MAX_INPUTS)
    require_at_most("input values", x.size, MAX_VALUES)
    require_at_most("outputs or classes", y.shape[1], MAX_OUTPUTS)
    if len(x) < FEWEST_SAMPLES:
        raise InputError(f"too little data: {len(x)} whole samples, and {FEWEST_SAMPLES} are needed")


def _spread(y: Floats) -> Floats:
    """Each column's root mean square, or 1 where that is zero."""
    size = np.sqrt(np.nansum(y**2, axis=0) / np.maximum(np.isfinite(y).sum(axis=0), 1))
    return np.where(size > 0, size, 1.0)


def train(
    x: Floats, y: Floats, t: Floats, settings: Settings, classify: bool, in_order: bool = False
) -> ProcessNetwork:
    """Fit `x[sample, channel, time]` to `y[sample, output]`: numbers, or 0 and 1. NaN is not learned."""
    settings.check()
    _check(x, y)
    rng, paper = np.random.default_rng(settings.seed), settings.recipe == "paper"
    scaling = Scaling.of(x, by_time=not paper, compress=classify and not paper)
    x, direct = scaling(x), np.zeros((y.shape[1], *x.shape[1:]))
    centre, size = np.zeros(y.shape[1]), np.ones(y.shape[1])
    exact = False
    if not classify:
        centre = np.nansum(y, axis=0) / np.maximum(np.isfinite(y).sum(axis=0), 1)
        y = y - centre
        if not paper:
            direct, whole = fit_linear(x, y, t), _spread(y)
            y = y - x.reshape(len(x), -1) @ (direct * quadrature(t)).reshape(len(direct), -1).T
            exact = not np.any(np.abs(y) > 1e-6 * whole)
        size = _spread(y)
    problem = ScaledSamples(x, y / size, t, classify, not paper or (classify and settings.method != "pso-lm"))
    if paper:
        layers = _by_the_paper(problem, settings, rng)
    else:
        layers = problem.no_neurons() if exact else _ensemble(problem, settings, in_order, rng)
    layers = replace(layers, readout=layers.readout * size[:, None], bias=layers.bias * size + centre)
    return ProcessNetwork(t, scaling, layers, direct, problem.squash)
