"""`wam evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from powersim.support.errors import InputError
from powersim.support.files import check_output
from powersim.support.terminal import JsonOption, OverwriteOption, print_json
from wam.cli.ahead import compile_ahead
from wam.cli.reading import with_read_options
from wam.cli.shared import DataArgument, DelayOption, ModelArgument, loaded_monitor, show
from wam.recordings.options import ReadOptions
from wam.report.page import REPORT


@with_read_options
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadOptions,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write tables and figures.")
    ] = None,
    overwrite: OverwriteOption = False,
    forecasts: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PATH",
            help="Also score a model, or forecasts as wam predict writes them. May repeat.",
        ),
    ] = None,
    delays: DelayOption = None,
    json: JsonOption = False,
) -> None:
    """Errors per generator, beside simple baselines, a tuned ARX model and anyone's own forecasts."""
    import wam
    from wam.evaluation import summary

    compile_ahead("monitor")
    entrants: dict[str, str] = {}
    for entry in forecasts or ():
        name, _, path = entry.partition("=")
        if not path or name in entrants:
            raise InputError(f"`forecasts` takes NAME=PATH, with a new name each time, not {entry!r}")
        entrants[name] = str(Path(path).expanduser())
    if report is not None:
        check_output(report, REPORT, model, *data, *entrants.values())
    result = wam.evaluate(loaded_monitor(model, delays), data, reading, forecasts=entrants)
    if report is not None:
        wam.write_evaluation(result, report)
    if json:
        print_json(summary.as_json(result))
    else:
        show(summary.tables(result), summary.sentences(result))
