"""Write one run, as CSV or as a dataset of one scenario."""

import json
import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from powersim.formats.tables.writer import series_lines, text_line, write_table
from powersim.support.errors import InputError
from powersim.support.files import Kind, PathLike, check_output, head_of
from powersim.traces import Traces, signal_of

if TYPE_CHECKING:
    from powersim.engine.single_run import Run

_LONGEST_TYPED_TABLE = 50


def _is_simulated_table(path: Path) -> bool:
    """CSV has no room for a mark, and a recording may have a run's column names. Its numbers tell it apart.

    A run starts at a time spelled 0, and its values are constant or have 12 or 13 significant digits.
    Instruments and people write fewer, and other programs write all 17.
    """
    header, *lines = head_of(path, 1 << 22).split(b"\n")[:-1] or [b""]
    if not (re.fullmatch(rb"t(,[^,\r]+_[^,\r]+)+", header) and lines and lines[0].startswith(b"0,")):
        return False
    rows = {line.partition(b",")[2] for line in lines[:: 1 + len(lines) // 500]}
    if len(rows) == 1 or (len(lines) > _LONGEST_TYPED_TABLE and re.fullmatch(rb"t(,dvref_[^,]+)+", header)):
        return True
    cells = (cell for row in rows for cell in row.split(b","))
    # Below 1e-9 a rounded number may still be spelled long.
    numbers = [cell.partition(b"e")[0] for cell in cells if not re.search(rb"e-[1-9]\d", cell)]
    digits = max((len(number.replace(b".", b"").lstrip(b"-0")) for number in numbers), default=0)
    return digits in (12, 13) or not digits


SIMULATED_TABLE = Kind("a simulated run", _is_simulated_table)


def print_csv(traces: Traces, file: TextIO) -> None:
    file.write(text_line(["t", *traces.channels]))
    file.writelines(series_lines(traces.t, traces.values))


def write_csv(traces: Traces, path: PathLike) -> None:
    """Column `t`, then the channels, to 13 significant digits. A missing value is an empty cell."""
    write_table(path, SIMULATED_TABLE, ["t", *traces.channels], series_lines(traces.t, traces.values))


def _write_hdf5(run: "Run", path: PathLike) -> None:
    from powersim.datasets.labels import event_labels, outcome_labels
    from powersim.datasets.layout import DATASET, SINGLE_RUN, Block, Header, lay_out
    from powersim.datasets.topology import Topology
    from powersim.engine.prepared import grid_of

    grid, traces = grid_of(run.case), run.traces
    columns = defaultdict(list)
    for k, name in enumerate(traces.channels):
        columns[signal_of(name)].append(k)
    channels = {signal: [traces.channels[k] for k in own] for signal, own in columns.items()}
    # A slice takes no memory, which counts in a long run.
    places = (slice(own[0], own[-1] + 1) if own[-1] - own[0] < len(own) else own for own in columns.values())
    parts = (traces.values[None, :, place] for place in places)
    incidents = [[event] for event in sorted(run.events, key=lambda event: event.time)]
    most, machines_out = max(len(incidents), 1), np.zeros((len(run.case.machines), 1), bool)
    labels = event_labels(grid, [incidents], machines_out, {}, most, 2 * most) | outcome_labels(
        run.outcomes, run.extremes
    )
    block = Block(dict(zip(channels, parts, strict=True)), None, labels)
    events = [{"event": type(event).__name__, **asdict(event)} for event in run.events]
    conventions = {name: getattr(run.case, name) for name in ("load_p", "load_q", "strict_psse")}
    settings = {"case": run.case.name, **conventions, "events": events}
    study = json.dumps(settings | run.settings, default=lambda value: value.item())
    header = Header(
        run.case.name,
        study,
        run.settings["seed"],
        run.settings["rate"],
        traces.t,
        channels,
        list(grid.machine_index),
        Topology.of(grid.network),
        run.case.left_out,
    )
    with DATASET.create(path, SINGLE_RUN) as file:
        lay_out(file, header, block, 1)
        for name, values in block.arrays():
            file[name][:] = values


def _is_hdf5(path: PathLike) -> bool:
    """Whether an output's name asks for HDF5 rather than CSV."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".h5", ".hdf5"):
        raise InputError(f"{path}: the output's name must end in .csv or .h5")
    return suffix != ".csv"


def check_run_output(path: PathLike, *inputs: PathLike) -> None:
    """`check_output` for a run."""
    if _is_hdf5(path):
        from powersim.datasets.layout import SINGLE_RUN

        check_output(path, SINGLE_RUN, *inputs)
    else:
        check_output(path, SIMULATED_TABLE, *inputs)


def save_run(run: "Run", path: PathLike) -> None:
    """Write a run to a `.csv` or `.h5` file."""
    if _is_hdf5(path):
        _write_hdf5(run, path)
    else:
        write_csv(run.traces, path)
