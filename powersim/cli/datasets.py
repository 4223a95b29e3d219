"""The commands that make and show datasets: generate, info, plot and export."""

from pathlib import Path
from typing import Annotated

import typer

import powersim
from powersim.cli.options import omitted, report
from powersim.support.errors import InputError
from powersim.support.figures import check_figure
from powersim.support.files import check_output
from powersim.support.terminal import (
    JobsOption,
    JsonOption,
    OverwriteOption,
    SchedulerOption,
    print_json,
    print_table,
)

DataArgument = Annotated[Path, typer.Argument(metavar="DATA", help="A dataset.")]
ScenarioOption = Annotated[int, typer.Option(metavar="K", min=0, help="The scenario, counted from 0.")]


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _scenario(dataset: "powersim.Dataset", index: int) -> "powersim.Scenario":
    try:
        return dataset[index]
    except IndexError as error:
        raise InputError(f"--scenario: {error}") from None


def generate(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A built-in name, or a TOML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The dataset, an .h5 file.")],
    count: Annotated[int | None, typer.Option(help="Scenarios. The study's own by default.")] = None,
    seed: Annotated[
        int | None, typer.Option(help="Fixes every random choice. The study's own by default.")
    ] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Make a dataset. After an interruption, the same command goes on where it stopped."""
    made = powersim.generate(study, output, count=count, seed=seed, jobs=jobs, scheduler=scheduler)
    report("skipped", made.skipped)
    report("notice", made.notices)
    if as_json:
        print_json(vars(made) | {"path": str(made.path)})
    else:
        kept = f" {made.resumed} were kept from an interrupted run." if made.resumed else ""
        remarks = kept + omitted(made.left_out)
        scenarios = "1 scenario" if made.count == 1 else f"{made.count} scenarios"
        print(f"Wrote {scenarios} to {made.path}: {_counts(made.statuses)}.{remarks}")


def info(data: DataArgument, as_json: JsonOption = False) -> None:
    """Say what a dataset holds."""
    with powersim.open_dataset(data) as dataset:
        summary = dataset.summary()
    if as_json:
        print_json(summary)
        return
    signals = {f"{name} ({about['units']})": about["channels"] for name, about in summary["signals"].items()}
    measured = (
        f"{summary['measured_rate']:g} samples/s" if summary["measured_rate"] else "no measurement model"
    )
    rows = {
        "case": summary["case"],
        "scenarios": summary["count"],
        "samples": f"{summary['samples']} over {summary['duration']:g} s, at {summary['rate']:g} a second",
        "channels": _counts(signals),
        "measured": measured,
        "events": _counts(summary["kinds"]),
        "outcomes": _counts(summary["statuses"]),
        "left out": "; ".join(summary["left_out"]) or "nothing",
        "seed": summary["seed"],
        "labels": ", ".join(summary["labels"]),
    }
    print_table(str(data), ("item", "value"), rows.items())


def plot(
    data: DataArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default DATA's name with .png.")
    ] = None,
    scenario: Annotated[
        list[int] | None,
        typer.Option(metavar="K", min=0, help="May repeat. By default one of each kind of event."),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Draw some of a dataset's scenarios."""
    output = check_figure(output or data.with_suffix(".png"), data)
    with powersim.open_dataset(data) as dataset:
        for index in scenario or ():
            _scenario(dataset, index)
        powersim.plot_dataset(dataset, output, scenario)
    if as_json:
        print_json({"output": str(output)})
    else:
        print(f"Wrote {output}.")


def export(
    data: DataArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A CSV file.")],
    scenario: ScenarioOption = 0,
    measured: Annotated[
        bool, typer.Option("--measured", help="What was measured, in place of the truth.")
    ] = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write one scenario as CSV."""
    from powersim.datasets.export import SIMULATED_TABLE

    check_output(output, SIMULATED_TABLE, data)
    with powersim.open_dataset(data) as dataset:
        chosen = _scenario(dataset, scenario)
    powersim.write_csv(chosen.measured if measured else chosen.truth, output)
    if as_json:
        print_json({"output": str(output), "scenario": scenario, "labels": chosen.labels})
    else:
        print(f"Wrote scenario {scenario} ({chosen.description}) to {output}.")
