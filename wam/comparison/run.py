"""`wam.compare`."""

import os
from collections.abc import Sequence
from typing import Any, get_args

from powersim import InputError
from powersim.support.errors import require_at_most, require_choice, require_whole
from powersim.support.files import PathLike
from powersim.support.progress import task
from powersim.support.workers import ordered_map
from wam.comparison.forecasting import (
    UNSEEN_RECORDS,
    ForecastTask,
    RecipeName,
    TaskSource,
    simulated_recordings,
)
from wam.comparison.outputs import check_outputs, write_outputs
from wam.comparison.plan import Arm, Optimizers, arms, ladder, read_sweep
from wam.comparison.result import Comparison, Experiment
from wam.comparison.trials import run_trials
from wam.monitor.samples import Data
from wam.monitor.settings import Settings
from wam.recordings import ReadOptions, load_recordings
from wam.srn.conditioning import Smoothing

MAX_TRIALS = 10_000
MAX_TRAININGS = 100_000
MAX_TRAINING_RECORDS = 1_000
MAX_SCORES = 2_000_000
MAX_TABLE_ROWS = 50_000
BUDGETS = (150, 630, 2400)
_MOST_DRAWS = 100
_LADDER_TRIALS, _LADDER_THINNING = 10, 8

Draws = list[dict[RecipeName, ForecastTask]]


def _draws(
    source: TaskSource, samples: int, count: int, jobs: int | None, smoothing: Smoothing | None = None
) -> Draws:
    """The first draw has to work. A later one that lacks a channel, as after a trip, is passed over."""

    def tasks(draw: int) -> Draws:
        try:
            return [source.tasks(samples, draw, smoothing)]
        except InputError:
            if draw == 0:
                raise
            return []

    with task("Preparing the records"):
        return [each for some in ordered_map(tasks, range(min(count, source.draws)), jobs) for each in some]


def _require_room(first: ForecastTask, compared: Sequence[Arm], trainings: int) -> None:
    targets = len(first.targets)
    require_at_most("scores (trainings times targets)", trainings * targets, MAX_SCORES)
    require_at_most(
        "table rows (optimisers, budgets, sweep points and targets)", len(compared) * targets, MAX_TABLE_ROWS
    )
    for arm in compared:
        arm.recipe.architecture(first.training.inputs.shape[1], targets)


def compare(
    data: Data | None = None,
    *,
    trials: int = 30,
    optimizers: Optimizers | None = None,
    recipes: Sequence[RecipeName] = get_args(RecipeName),
    budgets: Sequence[int] | None = None,
    vary_records: bool = False,
    sweep: PathLike | None = None,
    output: PathLike | None = None,
    targets: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    training_records: int = 1,
    samples: int = 2000,
    reading: ReadOptions | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Comparison:
    """Train the paper's network with each optimiser, in paired trials, at equal iterations and evaluations.

    data: datasets, tables or recordings. With none, the two-area system is simulated under PRBS.
    optimizers: names or `Rule`s, or a mapping from labels to them. Each is tested against pso or, without it,
        against the first.
    budgets: the evaluations at which the first two optimisers, and any `Rule`, are also compared, on
        varied and thinned records. By default they are `BUDGETS`, in ten trials.
    vary_records: each trial trains on other records, as far as the data goes.
    sweep: a TOML file of settings. They can also be given here, as in `particles=[10, 30], offspring=5`.
    output: a folder for the JSON, CSV and LaTeX files, the HTML report and its figures.
    samples: the most to train on. Longer records are thinned evenly.
    """
    require_whole("trials", trials, 1, MAX_TRIALS)
    require_whole("training_records", training_records, 1, MAX_TRAINING_RECORDS)
    require_whole("samples", samples, 100)
    wanted = [recipes] if isinstance(recipes, str) else recipes
    for recipe in wanted or [""]:
        require_choice("recipes", recipe, get_args(RecipeName))
    chosen = [recipe for recipe in get_args(RecipeName) if recipe in wanted]
    channels, swept = Settings(targets=targets, inputs=inputs, seed=seed), read_sweep(sweep, settings)
    # Every optimiser in both recipes would take half as long again, so by default the second has only a few.
    compared = {recipe: arms(optimizers, swept, everyone=recipe == chosen[0]) for recipe in chosen}
    rungs = ladder(optimizers, swept, BUDGETS if budgets is None else budgets)
    climbs = (min(trials, _LADDER_TRIALS) if budgets is None else trials) * bool(rungs)
    trainings = sum(
        trials * len({arm.key for arm in each}) + climbs * len(rungs) for each in compared.values()
    )
    require_at_most("trainings (trials times recipes)", trainings, MAX_TRAININGS)
    if output is not None:
        sources: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
        check_outputs(output, [path for path in (*sources, sweep) if isinstance(path, str | os.PathLike)])
    counts = min(trials, _MOST_DRAWS) if vary_records else 1, min(climbs, _MOST_DRAWS)
    recordings = (
        simulated_recordings(max(counts) * training_records + UNSEEN_RECORDS, seed)
        if data is None
        else load_recordings(data, reading).stable()
    )
    source = TaskSource(recordings, chosen, training_records, channels)
    whole = _draws(source, samples, counts[0], jobs)
    _require_room(whole[0][chosen[0]], compared[chosen[0]], trainings)
    # Only training errors are taken from these, so one choice of smoothing can serve them all.
    thinned = _draws(
        source, max(samples // _LADDER_THINNING, 100), counts[1], jobs, whole[0][chosen[-1]].smoothing
    )

    def experiment(recipe: RecipeName, draws: Draws, arms: Sequence[Arm], count: int) -> Experiment:
        tasks = [draw[recipe] for draw in draws]
        return Experiment(recipe, tasks, arms, run_trials(tasks, arms, count, seed, jobs, scheduler))

    comparison = Comparison(
        {recipe: experiment(recipe, whole, compared[recipe], trials) for recipe in chosen},
        {recipe: experiment(recipe, thinned, rungs, climbs) for recipe in chosen if rungs},
        trials,
        seed,
    )
    if output is not None:
        write_outputs(comparison, output)
    return comparison
