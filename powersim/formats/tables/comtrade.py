"""COMTRADE (IEEE C37.111) files as tables. The comtrade package reads the configuration."""

import io
import logging
import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from powersim.formats.tables.layout import MAX_COLUMNS, TableLayout
from powersim.formats.tables.names import distinct_names
from powersim.formats.tables.options import TableOptions
from powersim.formats.tables.table import MAX_ROWS, Table
from powersim.support.arrays import Floats
from powersim.support.errors import InputError, require_at_most

MAX_COMTRADE_VALUES = 200_000_000
_SECTION = re.compile(rb"--- *file type: *(\w+)[^\r\n]*?---[ \t]*(?:\r\n|\r|\n)", re.IGNORECASE)
# Each form's analog value, and the one that stands for none.
_BINARY = {"BINARY": ("<i2", -(2**15)), "BINARY32": ("<i4", -(2**31)), "FLOAT32": ("<f4", np.nan)}
_NO_TEXT_VALUE, _NO_STAMP = 99999, 0xFFFFFFFF

log = logging.getLogger(__name__)


def _beside(path: Path, suffix: str) -> Path | None:
    names = (path.with_suffix(spelling) for spelling in (suffix, suffix.upper()))
    return next((name for name in names if name.is_file()), None)


def is_comtrade(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in (".cfg", ".cff") or (suffix == ".dat" and bool(_beside(path, ".cfg")))


def _contents(path: Path) -> tuple[bytes, bytes]:
    """The configuration and the data, from a pair of files or from the sections of one."""
    if path.suffix.lower() == ".cff":
        _, *parts = _SECTION.split(path.read_bytes())
        sections = dict(zip(map(bytes.upper, parts[::2]), parts[1::2], strict=True))
        if not {b"CFG", b"DAT"} <= set(sections):
            raise InputError(f"{path} is not a COMTRADE file: it lacks a line '--- file type: CFG' or 'DAT'")
        return sections[b"CFG"], sections[b"DAT"]
    cfg, dat = _beside(path, ".cfg"), _beside(path, ".dat")
    if cfg is None or dat is None:
        raise InputError(f"{path} needs its data file, {path.with_suffix('.dat').name}, beside it")
    return cfg.read_bytes(), dat.read_bytes()


def _configuration(text: str, path: Path) -> Any:
    import comtrade

    cfg, lines = comtrade.Cfg(ignore_warnings=True), io.StringIO(text, newline=None)
    # The package takes its memory by the counts that the file claims.
    counts = re.findall(r"\d+", "".join(lines.getvalue().split("\n", 2)[1:2]))
    require_at_most(f"channels in {path}", max(map(float, counts), default=0), MAX_COLUMNS)
    try:
        cfg.read(lines)
        if cfg.ft.upper() not in ("ASCII", *_BINARY):
            raise ValueError(f"its data are of the unknown form '{cfg.ft}'")
        samples = cfg.sample_rates[-1][1]
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        line = lines.getvalue().count("\n", 0, max(lines.tell() - 1, 0)) + 1
        raise InputError(
            f"{path} is damaged or is not a COMTRADE file, by line {line} of its configuration ({error})"
        ) from error
    require_at_most(f"samples in {path}", samples, MAX_ROWS)
    require_at_most(
        f"values in {path}", samples * (2 + cfg.analog_count + cfg.status_count), MAX_COMTRADE_VALUES
    )
    return cfg


def _text_samples(data: bytes, cfg: Any, path: Path) -> tuple[Floats, float]:
    width, declared = 2 + cfg.analog_count + cfg.status_count, max(cfg.sample_rates[-1][1], 0)
    try:
        lines = io.BytesIO(data.rstrip(b"\x1a"))
        rows = np.array(pd.read_csv(lines, header=None, nrows=declared, skipinitialspace=True), np.float64)
        if rows.shape[1] < width or not np.isnan(rows[:, width:]).all():
            raise ValueError(f"they have {rows.shape[1]}")
    except ValueError as error:
        raise InputError(
            f"{path}: each line of data needs {width} numbers between commas ({error})"
        ) from error
    is_cut = len(rows) < declared and not data.endswith((b"\n", b"\r"))
    return rows[: len(rows) - is_cut, :width], np.nan if cfg.rev_year == "1991" else _NO_TEXT_VALUE


def _binary_samples(data: bytes, cfg: Any) -> tuple[Floats, float]:
    form, missing = _BINARY[cfg.ft.upper()]
    status_bytes = 2 * -(-cfg.status_count // 16)
    row = np.dtype([("", "<u4", (2,)), ("", form, (cfg.analog_count,)), ("", "u1", (status_bytes,))])
    rows = np.frombuffer(data, row, min(len(data) // row.itemsize, max(cfg.sample_rates[-1][1], 0)))
    status = np.unpackbits(rows["f2"], axis=1, count=cfg.status_count, bitorder="little")
    is_old = cfg.rev_year == "1991" and form == "<i2"
    return np.hstack([rows["f0"], rows["f1"], status], dtype=np.float64), -1 if is_old else missing


def _times(samples: Floats, cfg: Any, path: Path, rate: float | None) -> Floats:
    """Seconds from the start, or NaN for samples at another rate.

    One rate for a file of several would make up samples or alias them, so the user chooses.
    """
    rates, ends = np.array(cfg.sample_rates, np.float64).T
    if cfg.timestamp_critical or not (rates > 0).all():
        return np.where(samples[:, 1] == _NO_STAMP, np.nan, samples[:, 1] * cfg.time_base * cfg.timemult)
    chosen = np.isclose(rates, rate or rates[0], rtol=1e-3) | (rates == rates[0]).all()
    if not (chosen.any() if rate else chosen.all()):
        listed = " and ".join(f"{each:g}" for each in np.unique(rates))
        raise InputError(f"{path} is sampled at {listed} samples/s in turn; choose one of them with `rate`")
    own = np.searchsorted(ends[:-1], samples[:, 0])
    last_times = np.cumsum(np.diff(ends, prepend=1) / rates)
    return np.where(chosen[own], last_times[own] + (samples[:, 0] - ends[own]) / rates[own], np.nan)


def read_comtrade(path: Path, options: TableOptions) -> Table:
    """A column of times, then the analog and the status channels, by their identifiers."""
    text, data = _contents(path)
    cfg = _configuration(text.decode(options.encoding, errors="replace"), path)
    samples, missing = (
        _text_samples(data, cfg, path) if cfg.ft.upper() == "ASCII" else _binary_samples(data, cfg)
    )
    if len(samples) < (declared := cfg.sample_rates[-1][1]):
        log.warning("%s was cut short: it has %d of its %d samples", path, len(samples), declared)
    samples[:, 1] = _times(samples, cfg, path, options.rate)
    rows = np.flatnonzero(np.abs(samples[:, 1]) < 1e9)
    if len(rows) < 2:
        raise InputError(f"{path} has no two samples with possible times")
    values = np.ascontiguousarray(samples[rows, 1:])
    for raw, channel in zip(values.T[1:], cfg.analog_channels, strict=False):
        raw[:] = np.where(raw == missing, np.nan, channel.a * raw + channel.b)
    start = cfg.start_timestamp if 1900 < cfg.start_timestamp.year < 2200 else datetime(1970, 1, 1)
    origin = start + timedelta(seconds=values[0, 0])
    values[:, 0] -= values[0, 0]

    analog = [(one.name, one.ph, one.uu) for one in cfg.analog_channels]
    cells = [tuple(filter(None, own)) for own in (*analog, *([one.name] for one in cfg.status_channels))]
    headers = (("timestamp",), *(own or (f"channel {k}",) for k, own in enumerate(cells, 1)))
    uses = Counter(own[0] for own in headers)
    names = distinct_names([own[:1] if uses[own[0]] == 1 else own for own in headers])
    layout = TableLayout(str(path), ",", ".", 0, names, headers, ("0",) * len(names), len(names), origin)
    return Table(layout, options, values, 1 + rows)
