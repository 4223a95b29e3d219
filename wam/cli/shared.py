"""The arguments and the printing that the monitor's commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from powersim.support.errors import InputError
from powersim.support.terminal import print_table

if TYPE_CHECKING:
    from wam.monitor.model import Monitor
    from wam.report.page import ResultTable

DataArgument = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="An HDF5 dataset, or CSV files of one recording each.")
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL.h5", help="A model made by wam train.")]
HorizonOption = Annotated[int, typer.Option(min=1, metavar="SAMPLES", help="How far ahead to predict.")]
TargetsOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB",
        help="The channels to predict; may repeat.  [default: dw_*, or else speeds or frequencies]",
    ),
]
InputsOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB", help="Further channels to predict from, or none.  [default: dvref_*, where present]"
    ),
]
DelayOption = Annotated[
    list[str] | None,
    typer.Option(
        "--delay", metavar="GLOB=SECONDS", help="Channels that arrive late, to make up for; may repeat."
    ),
]


def parsed_delays(entries: list[str] | None) -> dict[str, float]:
    try:
        return {glob: float(seconds) for glob, seconds in (entry.rsplit("=", 1) for entry in entries or ())}
    except ValueError as error:
        raise InputError(f"`delays` takes GLOB=SECONDS, such as 'dw_*=0.02', not {entries}") from error


def loaded_monitor(model: Path, delays: list[str] | None) -> "Monitor":
    from wam.monitor.model import load_monitor  # the commands' help needs no compiler

    return load_monitor(model).with_delays(parsed_delays(delays)) if delays else load_monitor(model)


def channel_options(targets: list[str] | None, inputs: list[str] | None) -> dict[str, Any]:
    """The fields of `Settings` for --targets and --inputs."""
    named = None if inputs is None else [glob for glob in inputs if glob.casefold() not in ("", "none")]
    return {"inputs": named} | ({"targets": targets} if targets else {})


def show(tables: Iterable["ResultTable"], lines: Iterable[str] = ()) -> None:
    for table in tables:
        print_table(table.title, table.header, table.rows)
    for line in lines:
        print(line)


def records(table: "ResultTable") -> list[dict[str, object]]:
    """A table's rows for JSON."""
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]
