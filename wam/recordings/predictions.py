"""Predictions as a table, with one row for each row that came in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np

from powersim.formats.tables.writer import number_lines, row_blocks, with_columns, write_table
from powersim.support.arrays import Bools, Floats
from powersim.support.files import Kind, PathLike
from wam.recordings.outputs import PREDICTIONS
from wam.recordings.recording import Recording, Rows, Wrap

STATES = ("ok", "blind", "unfamiliar")


def wrap_forecasts(
    values: Floats, names: Sequence[str], wraps: Mapping[str, Wrap], known: Mapping[str, Bools] | None = None
) -> Floats:
    """`values[row, column]` with the forecasts of angles in their source's range, in the rows where `known`.

    An interval moves with its forecast, so that its ends stay in order.
    """
    values = values.copy()
    for name, (lowest, turn) in wraps.items():
        if name in names:
            turns = np.floor((values[:, names.index(name)] - lowest) / turn) * (known[name] if known else 1)
            for own in {name, f"low_{name}", f"high_{name}"}.intersection(names):
                values[:, names.index(own)] -= turn * turns
    return values


def _state(code: float) -> str:
    return STATES[int(code)]


def _frequency(hz: float) -> str:
    return f"{hz:.4g}" if hz > 0 else ""


_LATER_COLUMNS = {"state": _state, "oscillation_hz": _frequency}


class PredictionFormat:
    """`t` is the time predicted for. Where the rows had dates, so is `timestamp`.

    That follows the numbers. Where `names` end in `state` or `oscillation_hz`, those follow it.
    """

    def __init__(self, names: Sequence[str], origin: datetime | None) -> None:
        self._origin, self._numbers = origin, len(names)
        while self._numbers > 1 and names[self._numbers - 1] in _LATER_COLUMNS:
            self._numbers -= 1
        numbers, later = names[: self._numbers], names[self._numbers :]
        self._spellings = [_LATER_COLUMNS[name] for name in later]
        self.header = ["t", *numbers, *(["timestamp"] if origin else []), *later]

    def rows(self, t: Floats, values: Floats) -> str:
        """The lines for these times and `values[row, column]`."""
        lines = number_lines(
            np.concatenate([t[:, None], values[:, : self._numbers]], axis=1), "nan", timed=True
        )
        texts = [map(self._stamp, t.tolist())] if self._origin else []
        texts += [map(spell, values[:, k].tolist()) for k, spell in enumerate(self._spellings, self._numbers)]
        return with_columns(lines, *texts)

    def _stamp(self, t: float) -> str:
        assert self._origin is not None
        try:
            return (self._origin + timedelta(seconds=t)).isoformat(timespec="microseconds")
        except (OverflowError, ValueError):  # no time yet, or one past the year 9999
            return ""


def _prediction_lines(
    recording: Recording,
    horizon: int,
    names: Sequence[str],
    blocks: Iterable[Floats],
    table: PredictionFormat,
) -> Iterator[str]:
    """A row is written once its sample has come, and a sample is kept until its last row is written."""
    rows = recording.rows or Rows(recording.t, np.arange(len(recording)))
    latest, earliest = np.maximum.accumulate(rows.sample), np.minimum.accumulate(rows.sample[::-1])[::-1]
    held: list[Floats] = []
    first = stop = written = 0
    for block in blocks:
        start, stop = stop, stop + len(block)
        if recording.wraps:
            block = wrap_forecasts(block, names, *recording.part(start, stop).wraps_of(names))
        held.append(block)
        if (ready := int(np.searchsorted(latest, stop))) == written:
            continue
        values = np.concatenate(held) if held[1:] else block
        t, samples = rows.t[written:ready] + horizon / recording.rate, rows.sample[written:ready] - first
        yield from (
            table.rows(t[span], values[samples[span]]) for span in row_blocks(len(t), len(table.header))
        )
        needed = min(int(earliest[ready]), stop) if ready < len(earliest) else stop
        held, first, written = [values[needed - first :].copy()] if needed < stop else [], needed, ready


def write_predictions(
    path: PathLike,
    recording: Recording,
    horizon: int,
    names: Sequence[str],
    values: Floats | Iterable[Floats],
    kind: Kind = PREDICTIONS,
) -> None:
    """Write `values[sample, column]`, which were made at each sample for `horizon` samples later.

    They may come as consecutive blocks, each a new array.
    """
    table = PredictionFormat(names, recording.rows.origin if recording.rows else None)
    blocks = [values] if isinstance(values, np.ndarray) else values
    write_table(path, kind, table.header, _prediction_lines(recording, horizon, names, blocks, table))
