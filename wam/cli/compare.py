"""`wam compare`."""

import runpy
from pathlib import Path
from typing import Annotated, Any

import typer

from powersim.support.errors import InputError
from powersim.support.terminal import (
    JobsOption,
    JsonOption,
    OverwriteOption,
    SchedulerOption,
    SeedOption,
    print_json,
)
from wam.cli.ahead import compile_ahead
from wam.cli.damp import case_or_study
from wam.cli.reading import with_read_options
from wam.cli.shared import show
from wam.recordings.options import ReadOptions


def _own_rule(optimizer: str) -> Any:
    """The rule that FILE.py:NAME holds, or an instance of that class. Other names stay as they are."""
    path, _, name = optimizer.rpartition(":")
    if not path.endswith(".py"):
        return optimizer
    if (found := runpy.run_path(path).get(name)) is None:
        raise InputError(f"{path} defines no {name}")
    return found() if isinstance(found, type) else found


def _on_damping(case: str, as_json: bool, **given: Any) -> None:
    from wam.control.comparison import compare_damping

    options = {name: value for name, value in given.items() if value not in (None, [])}
    comparison = compare_damping(case_or_study(case, None, False), **options)
    if as_json:
        print_json(comparison.as_dict())
    else:
        show([comparison.table], [comparison.description])


@with_read_options
def compare(
    reading: ReadOptions,
    data: Annotated[
        list[Path] | None,
        typer.Argument(help="A dataset or tables. By default, the two-area system under PRBS."),
    ] = None,
    trials: Annotated[int, typer.Option(help="Paired trials of each optimiser.")] = 30,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For the report, JSON, CSV and LaTeX."),
    ] = None,
    optimizer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="pso, pso-qi, qpso, standard-pso, pooled-qi, adam, differential-evolution, or your own Rule "
            "as FILE.py:NAME. May repeat.",
        ),
    ] = None,
    recipe: Annotated[list[str] | None, typer.Option(metavar="paper|swarm", help="Both by default.")] = None,
    budget: Annotated[
        list[int] | None,
        typer.Option(
            metavar="EVALUATIONS", help="For the plot against the budget. May repeat; 0 leaves it out."
        ),
    ] = None,
    vary_records: Annotated[
        bool, typer.Option("--vary-records", help="Train each trial on other records.")
    ] = False,
    sweep: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of settings to sweep.")
    ] = None,
    particles: Annotated[int | None, typer.Option(help="In each swarm. The paper has 30.")] = None,
    iterations: Annotated[int | None, typer.Option(help="Of each swarm. The paper has 20.")] = None,
    offspring: Annotated[int | None, typer.Option(help="Of pso-qi, each iteration. The paper has 1.")] = None,
    targets: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="To predict; as for wam train.")
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Other inputs; dvref_* by default.")
    ] = None,
    training_records: Annotated[
        int, typer.Option(help="The first so many train; the next ten are unseen.")
    ] = 1,
    samples: Annotated[int, typer.Option(help="The most to train on. Longer records are thinned.")] = 2000,
    damp: Annotated[
        str | None,
        typer.Option(
            metavar="CASE", help="Compare on tuning a damping controller for this built-in case or study."
        ),
    ] = None,
    delay: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For --damp; 0.1 by default.")
    ] = None,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Compare the optimisers on the paper's network in both recipes, and judge each of the paper's claims."""
    compile_ahead("swarms")
    if damp is not None:
        others = (
            data,
            recipe,
            vary_records,
            sweep,
            particles,
            iterations,
            offspring,
            targets,
            inputs,
            scheduler,
        )
        if any(others) or len(budget or ()) > 1:
            raise InputError(
                "--damp goes with --delay, --trials, --optimizer, one --budget, --seed and --jobs"
            )
        chosen = {
            "delay": delay,
            "evaluations": budget and budget[0],
            "optimizers": optimizer and [*map(_own_rule, optimizer)],
        }
        return _on_damping(damp, json, trials=trials, output=output, seed=seed, jobs=jobs, **chosen)
    if delay is not None:
        raise InputError("--delay is a setting of --damp")
    from wam.comparison import run, tables

    given = {
        "optimizers": [*map(_own_rule, optimizer or ())],
        "recipes": recipe,
        "budgets": budget and tuple(filter(None, budget)),
        "targets": targets,
        "particles": particles,
        "iterations": iterations,
        "offspring": offspring,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value not in (None, [])}
    comparison = run.compare(
        data or None,
        trials=trials,
        vary_records=vary_records,
        sweep=sweep,
        output=output,
        inputs=inputs or None,
        training_records=training_records,
        samples=samples,
        reading=reading,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        **options,
    )
    if json:
        print_json(comparison.as_dict())
        return
    print(comparison.description, tables.LEGEND, sep="\n", end="\n\n")
    for experiment in comparison.experiments.values():
        shown = [*tables.tables_one(experiment, brief=True), *tables.summaries(experiment)]
        show(shown, [*(verdict.sentence for verdict in experiment.verdicts), ""])
    show(tables.by_budget(comparison), [experiment.finding for experiment in comparison.experiments.values()])
    if output:
        print(f"\nWrote {output / 'report.html'}, with the figures, JSON, CSV and LaTeX beside it.")
