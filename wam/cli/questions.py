"""`wam delay` and `wam local`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powersim.support.figures import check_figure
from powersim.support.terminal import JsonOption, OverwriteOption, SeedOption, print_json
from wam.cli.ahead import compile_ahead
from wam.cli.reading import with_read_options
from wam.cli.shared import (
    DataArgument,
    HorizonOption,
    InputsOption,
    TargetsOption,
    channel_options,
    records,
    show,
)
from wam.monitor.settings import Settings
from wam.recordings.options import ReadOptions

if TYPE_CHECKING:
    from wam.evaluation.questions import Finding

PlotOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the answer, as PNG, SVG or PDF.")]


def _present(answer: "Finding", plot: Path | None, json: bool) -> None:
    from powersim.support.figures import save_figure

    if json:
        print_json({"results": records(answer.table)})
    else:
        show([answer.table])
    if plot is not None:
        save_figure(answer.figure, plot)


@with_read_options
def delay(
    data: DataArgument,
    reading: ReadOptions,
    plot: PlotOption = None,
    ms: Annotated[
        list[float] | None, typer.Option(min=0, help="A delay to try; may repeat.  [default: 0 to 500]")
    ] = None,
    horizon: HorizonOption = 1,
    targets: TargetsOption = None,
    inputs: InputsOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """How the error grows with communication delay."""
    from wam.evaluation.questions import DELAYS, error_against_delay

    if plot is not None:
        check_figure(plot, *data)
    compile_ahead("swarms", "monitor")
    settings = Settings(horizon=horizon, seed=seed, **channel_options(targets, inputs))
    delays = [value / 1000 for value in ms] if ms else DELAYS
    _present(error_against_delay(data, delays, settings, reading), plot, json)


@with_read_options
def local(
    data: DataArgument,
    reading: ReadOptions,
    plot: PlotOption = None,
    horizon: HorizonOption = 1,
    targets: TargetsOption = None,
    inputs: InputsOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """One wide-area monitor against a local monitor per generator."""
    from wam.evaluation.questions import wide_against_local

    if plot is not None:
        check_figure(plot, *data)
    compile_ahead("swarms", "monitor")
    settings = Settings(horizon=horizon, seed=seed, **channel_options(targets, inputs))
    _present(wide_against_local(data, settings, reading), plot, json)
