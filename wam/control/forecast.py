"""Is the monitor's forecast a better answer to delay than a lead-lag that is tuned for it?

Here the controller is sampled, and its measurements are noisy and truly late, with no Padé sections.

One controller is tuned for the delay. Another is tuned for none, and gets a monitor's forecast over the age
of the newest sample. That monitor is trained on other runs, of the undelayed loop.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from powersim.engine.prepared import nominal_limits, nominal_system
from powersim.engine.simulation import LANES
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError
from powersim.support.progress import task
from wam.comparison.statistics import paired_ratio
from wam.control.plants import Compensators
from wam.control.problem import Problem
from wam.control.runs import Swings, relative
from wam.control.scenarios import Scenarios, draw_scenarios
from wam.monitor.settings import MAX_HORIZONS
from wam.recordings.recording import Recording
from wam.report.page import ResultTable

if TYPE_CHECKING:
    from wam.monitor.model import Monitor

RATE = 50.0
_HOLD = 0.5 / RATE  # the delay that holding the output adds
_NOISE = 1e-5  # p.u. of frequency
_DITHER, _DITHER_SAMPLES = 0.005, 10  # p.u. on the references in training, so that their effect shows
_TRAINING_SCENARIOS = 48
TUNED, FORECAST, LATE = "lead-lag tuned for it", "forecast", "late measurement"

# From the samples so far, as [scenario, sample, channel], and each scenario's newest to have arrived.
Estimator = Callable[[Floats, Ints], Floats]


def _newest(samples: Floats, arrived: Ints) -> Floats:
    return np.asarray(samples[np.arange(len(samples)), arrived])


class _Forecaster:
    """Feeds each scenario's samples as they arrive, and forecasts over the age of the newest."""

    def __init__(self, monitor: "Monitor", count: int) -> None:
        self._horizons, self._streams = (
            np.array(monitor.scored_horizons),
            [monitor.stream() for _ in range(count)],
        )
        self._fed, self._ahead = (
            np.zeros(count, int),
            np.zeros((count, len(self._horizons), len(monitor.targets))),
        )

    def __call__(self, samples: Floats, arrived: Ints) -> Floats:
        for k in np.flatnonzero(arrived >= self._fed).tolist():
            self._ahead[k] = self._streams[k].feed_all_horizons(samples[k, self._fed[k] : arrived[k] + 1])[1][
                -1
            ]
        self._fed, ages = arrived + 1, samples.shape[1] - 1 - arrived
        forecasts = self._ahead[np.arange(len(ages)), np.abs(ages[:, None] - self._horizons).argmin(axis=1)]
        return np.where(ages[:, None] > 0, forecasts, samples[:, -1, : forecasts.shape[1]])


class _SampledLoop:
    """A sample has each distinct frequency difference, and then each loop's output over the step before."""

    def __init__(self, problem: Problem) -> None:
        self._problem, grid, sites = problem, problem.factory.grid, problem.designs.sites
        self._features = problem.factory.features._replace(signals=("dw", "freq"))
        self._limits = nominal_limits(nominal_system(grid, self._features), LANES)
        self._pairs = list(dict.fromkeys(site.buses for site in sites))
        self._pair_of = [self._pairs.index(site.buses) for site in sites]
        self._driven = (
            np.array([[unit.name in site.machines for unit in grid.case.machines] for site in sites]) * 1.0
        )
        self.channels = (
            *(f"df_{a}_{b}" for a, b in self._pairs),
            *(f"dvref_{site.machines[0]}" for site in sites),
        )
        self.t = np.arange(round(problem.factory.study.duration * RATE) + 1) / RATE

    def run(
        self,
        point: Floats,
        scenarios: Scenarios,
        ages: Ints,
        estimate: Estimator = _newest,
        dither: float = 0.0,
    ) -> tuple[Swings, Floats]:
        """`ages[scenario, sample]` say how many samples old the newest one is. Also returns the samples."""
        from scipy.signal import cont2discrete

        problem, count, pairs = self._problem, len(scenarios), len(self._pairs)
        loops = Compensators.of(problem.designs.settings(point[None]), 0.0)
        a, b, c, d, _ = cont2discrete(tuple(part[0] for part in loops), 1 / RATE, "bilinear")
        simulation = scenarios.conditions.simulation(problem.factory.grid, self._features, self._limits)
        simulation.stop_when_lost()
        first, second = (
            [simulation.channels.index(f"freq_{bus}") for bus in buses] for buses in np.transpose(self._pairs)
        )
        rng, machines = np.random.default_rng(problem.factory.study.seed), self._driven.shape[1]
        samples, speeds = (
            np.zeros((count, len(self.t), len(self.channels))),
            np.zeros((count, len(self.t), machines)),
        )
        samples[..., :pairs] = rng.normal(0, _NOISE, (count, len(self.t), pairs))
        probes = rng.choice([-dither, dither], (len(self.t), count, len(c)))
        turning = [k for k, name in enumerate(simulation.channels) if name.startswith("dw_")]
        states, arrived = np.zeros((count, len(a))), np.zeros(count, np.int64)
        for k in range(len(self.t) - 1):
            arrived = np.maximum(arrived, k - ages[:, k])
            measured = np.nan_to_num(estimate(samples[:, : k + 1], arrived))[:, self._pair_of]
            wanted, states = states @ c.T + measured @ d.T, states @ a.T + measured @ b.T
            output = (
                np.clip(wanted, -problem.wanted.limit, problem.wanted.limit) + probes[k // _DITHER_SAMPLES]
            )
            values = simulation.advance(1 / RATE, output @ self._driven)
            samples[:, k + 1, :pairs] += (values[:, first] - values[:, second]) / problem.case.frequency
            samples[:, k + 1, pairs:], speeds[:, k + 1, : len(turning)] = output, values[:, turning]
        speeds = speeds[None, ..., : len(turning)]
        return Swings(self.t, speeds, simulation.in_synchronism[None], scenarios.onsets), samples

    def monitor(self, point: Floats, horizons: list[int], steps: int | None) -> "Monitor":
        """Trained on the loop as it would run with no delay, which is what its forecast is to restore."""
        from wam.monitor.fit.training import train

        scenarios = draw_scenarios(self._problem.factory, _TRAINING_SCENARIOS, 0, 0, unseen=False)
        swings, samples = self.run(
            point, scenarios, np.zeros((len(scenarios), len(self.t)), np.int64), dither=_DITHER
        )
        recordings = []
        for k in np.flatnonzero(swings.in_synchronism[0]).tolist():
            instants = [
                getattr(e, name, np.inf) for e in scenarios.conditions.stories[k] for name in ("time", "end")
            ]
            switchings = np.unique([time for time in instants if time < np.inf])
            recordings.append(
                Recording(f"scenario {k}", RATE, self.t, self.channels, samples[k], None, switchings)
            )
        seed = self._problem.factory.study.seed
        return train(
            recordings, targets="df_*", horizon=horizons[-1], also_horizons=horizons, steps=steps, seed=seed
        )


@dataclass(frozen=True)
class ForecastTrial:
    """`swings[delay][design]` are shares of those with no controller, by unseen scenario."""

    swings: dict[str, dict[str, Floats]]

    def ratio(self, delay: str) -> Floats:
        """The forecast's swing over the tuned lead-lag's, its 95% interval, and Wilcoxon's p."""
        forecast, tuned = (np.clip(self.swings[delay][name], 1e-3, 1e3) for name in (FORECAST, TUNED))
        return paired_ratio(forecast, tuned)[:4]

    @property
    def verdicts(self) -> list[str]:
        said = []
        for delay in self.swings:
            ratio, low, high, _ = self.ratio(delay)
            verdict = "beats" if high < 1 else "loses to" if low > 1 else "cannot be told from"
            said.append(
                f"With a {delay} delay the forecast {verdict} a lead-lag tuned for it: its swings are "
                f"{ratio:.2f} times as large (95% interval {low:.2f} to {high:.2f})."
            )
        return said

    @property
    def table(self) -> ResultTable:
        rows = [
            [delay, name, f"{np.median(shares):.3f}", f"{shares.max():.3f}"]
            for delay, designs in self.swings.items()
            for name, shares in designs.items()
        ]
        title = "Sampled loops: the forecast and the late measurement feed a controller tuned for no delay"
        return ResultTable(title, ("delay", "design", "median swing", "worst swing"), rows)


def check_delay(delay: float) -> None:
    if round(delay * RATE) < 1:
        raise InputError(f"`forecast` needs a `delay` of at least one sample, {1 / RATE:g} s")


def try_forecast(
    problem: Problem, tune: Callable[[Problem], Floats], steps: int | None = None
) -> ForecastTrial:
    """The varying delay swings by the problem's jitter about its own, with a period of 1 to 4 s."""
    wanted, unseen, loop = problem.wanted, problem.unseen, _SampledLoop(problem)
    rng, late = np.random.default_rng(problem.factory.study.seed), round(wanted.delay * RATE)
    periods, phases = rng.uniform([1, 0], [4, 1], (len(unseen), 2)).T[..., None]
    wave = np.sin(2 * np.pi * (loop.t / periods + phases))

    def tuned_for(delay: float, jitter: float) -> Floats:
        return tune(
            problem.changed(replace(wanted, delay=delay + _HOLD, jitter=jitter * delay / (delay + _HOLD)))
        )

    prompt = tuned_for(0, 0)
    ages = {
        (name, jitter): np.rint(late * (1 + jitter * wave)).astype(np.int64)
        for name, jitter in (("fixed", 0.0), ("varying", wanted.jitter))
    }
    spread = np.linspace(late * (1 - wanted.jitter), late * (1 + wanted.jitter), MAX_HORIZONS - 1)
    monitor = loop.monitor(prompt, sorted({max(round(age), 1) for age in spread.tolist()}), steps)
    uncontrolled = loop.run(problem.idle, unseen, 0 * ages["fixed", 0.0])[0].sizes[0]
    swings = {}
    for (name, jitter), own in ages.items():
        designs: dict[str, tuple[Floats, Estimator]] = {
            TUNED: (tuned_for(late / RATE, jitter), _newest),
            FORECAST: (prompt, _Forecaster(monitor, len(unseen))),
            LATE: (prompt, _newest),
        }
        with task(f"Sampled loops with a {name} delay"):
            runs = {
                key: loop.run(point, unseen, own, estimate)[0] for key, (point, estimate) in designs.items()
            }
        swings[name] = {key: relative(run.sizes[0], uncontrolled) for key, run in runs.items()}
    return ForecastTrial(swings)
