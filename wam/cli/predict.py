"""`wam predict`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powersim.support.errors import InputError
from powersim.support.files import check_output
from powersim.support.terminal import JsonOption, OverwriteOption, print_json
from wam.cli.ahead import compile_ahead
from wam.cli.reading import with_read_options
from wam.cli.shared import DataArgument, DelayOption, ModelArgument, loaded_monitor, show
from wam.recordings.options import ReadOptions
from wam.recordings.outputs import PREDICTIONS

if TYPE_CHECKING:
    from wam.monitor.prediction import Alarm


def _announce(alarm: "Alarm") -> None:
    print(f"alarm {alarm.t:.3f} s into the feed, nearest {alarm.nearest}", file=sys.stderr, flush=True)


@with_read_options
def predict(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadOptions,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="A CSV file, or a folder for several."),
    ] = None,
    delays: DelayOption = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE.h5", help="With -, keep what the feed learns here, and go on from it."),
    ] = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Predict, with intervals and alarms. With - as DATA, answer each row of standard input at once."""
    import wam
    from wam.evaluation.summary import alarm_table

    compile_ahead("detector", "monitor")
    if "-" in map(str, data):
        if len(data) > 1 or str(output or "-") != "-" or json:
            raise InputError("- answers in CSV on standard output, and takes no other DATA, -o or --json")
        wam.predict_feed(loaded_monitor(model, delays), sys.stdin, sys.stdout, reading, _announce, state)
        return
    if state is not None:
        raise InputError("`state` belongs to one feed; give - as DATA")
    if output is None or str(output) == "-":
        raise InputError(
            "give a file or folder to write with -o, or - as DATA to use standard input and output"
        )
    if output.is_file():
        check_output(output, PREDICTIONS, model, *data)
    alarms = wam.predict(loaded_monitor(model, delays), data, output, reading)
    if json:
        print_json({"output": str(output), "alarms": [asdict(alarm) for alarm in alarms]})
    else:
        show([alarm_table(alarms)] if alarms else [], [f"Wrote {output}."])
