"""COMTRADE (IEEE C37.111) files as tables, through the comtrade package."""

import logging
import struct
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from powersim.formats.tables.layout import TableLayout
from powersim.formats.tables.names import distinct_names
from powersim.formats.tables.options import TableOptions
from powersim.formats.tables.table import MAX_ROWS, MAX_VALUES, Table
from powersim.support.arrays import Bools
from powersim.support.errors import InputError, require_at_most

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, struct.error)

log = logging.getLogger(__name__)


def _beside(path: Path, suffix: str) -> Path | None:
    names = (path.with_suffix(spelling) for spelling in (suffix, suffix.upper()))
    return next((name for name in names if name.is_file()), None)


def is_comtrade(path: Path) -> bool:
    suffix = path.suffix.lower()
    return path.is_file() and (
        suffix in (".cfg", ".cff") or (suffix == ".dat" and bool(_beside(path, ".cfg")))
    )


def _load(path: Path, encoding: str) -> Any:
    import comtrade

    is_whole = path.suffix.lower() == ".cff"
    cfg, dat = (path, path) if is_whole else (_beside(path, ".cfg"), _beside(path, ".dat"))
    if cfg is None or dat is None:
        raise InputError(f"{path} needs its data file, {path.with_suffix('.dat').name}, beside it")
    record = comtrade.Comtrade(use_numpy_arrays=True, use_double_precision=True, ignore_warnings=True)
    try:
        with cfg.open(encoding=encoding, errors="replace") as file:
            text = "".join(file.readlines(10_000_000)[is_whole:])
        # The package takes its memory by the counts that the file claims.
        require_at_most(
            f"channels in {path}",
            sum(int(n.strip(" AaDd")) for n in text.split("\n")[1].split(",")[1:3]),
            50_000,
        )
        record.cfg.read(text)
        samples = record.cfg.sample_rates[-1][1]
        require_at_most(f"samples in {path}", samples, MAX_ROWS)
        values = samples * (1 + record.cfg.analog_count + record.cfg.status_count)
        require_at_most(f"values in {path}", values, MAX_VALUES)
        if is_whole:
            return record.load(str(path))
        data = dat.read_bytes()
        # Only whole lines of text count, so a cut file ends at its last whole sample.
        is_whole_text = data.count(b"\n") + 1 >= samples
        record.read(
            text, data if record.ft.upper() != "ASCII" or is_whole_text else data.rpartition(b"\n")[0]
        )
    except InputError:
        raise
    except (*_MALFORMED, comtrade.ComtradeError) as error:
        raise InputError(f"{path} is damaged or is not a COMTRADE file ({error})") from error
    return record


def _at_one_rate(stretches: list[tuple[float, int]], path: Path, rate: float | None) -> Bools:
    """Which samples to read. One rate for all would make up samples or alias them, so the user chooses."""
    rates, ends = np.array(stretches).T
    chosen = np.isclose(rates, rate or rates[0], rtol=1e-3) | (rates == rates[0]).all()
    if not (chosen.any() if rate else chosen.all()):
        listed = " and ".join(f"{each:g}" for each in np.unique(rates))
        raise InputError(f"{path} is sampled at {listed} samples/s in turn; choose one of them with `rate`")
    return np.asarray(chosen[np.searchsorted(np.maximum.accumulate(ends), 1 + np.arange(ends[-1]))])


def read_comtrade(path: Path, options: TableOptions) -> Table:
    """A column of times, then the analog and the status channels, by their identifiers."""
    record = _load(path, options.encoding)
    t = np.asarray(record.time)
    count = len(np.trim_zeros(t[1:], "b")) + 1  # the package fills what a cut file lacks with zeros
    rows = np.flatnonzero(_at_one_rate(record.cfg.sample_rates, path, options.rate)[:count])
    if len(rows) < 2 or not np.abs(t).max() < 1e9:
        raise InputError(f"{path} has no two samples with possible times")
    if count < len(t):
        log.warning("%s was cut short: it has %d of its %d samples", path, count, len(t))
    start = record.start_timestamp if 1900 < record.start_timestamp.year < 2200 else datetime(1970, 1, 1)
    analog = [(one.name, one.ph, one.uu) for one in record.cfg.analog_channels]
    cells = [tuple(filter(None, map(str.strip, own))) for own in (*analog, *zip(record.status_channel_ids))]
    headers = (("timestamp",), *(own or (f"channel {k}",) for k, own in enumerate(cells, 1)))
    uses = Counter(own[0] for own in headers)
    names = distinct_names([own[:1] if uses[own[0]] == 1 else own for own in headers])
    values = np.empty((len(rows), len(names)))
    for column, own in enumerate((t - t[rows[0]], *record.analog, *record.status)):
        values[:, column] = own[rows]
    origin = start + timedelta(seconds=t[rows[0]])
    layout = TableLayout(str(path), ",", ".", 0, names, headers, ("0",) * len(names), len(names), origin)
    return Table(layout, options, values, 1 + rows)
