"""Cut a PSS/E raw file, version 32 to 35, into its sections and their entries."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from powersim.cases.records import Record, read_lines, split_fields
from powersim.support.errors import InputError

Entry = list[Record]

# Substations, which may follow, only describe the inside of buses.
_SECTIONS = (
    "bus",
    "load",
    "fixed shunt",
    "generator",
    "branch",
    "switching device",
    "transformer",
    "area",
    "two-terminal DC line",
    "VSC DC line",
    "impedance correction",
    "multi-terminal DC line",
    "multi-section line",
    "zone",
    "inter-area transfer",
    "owner",
    "FACTS device",
    "switched shunt",
    "GNE device",
    "induction machine",
)
_SOLVER_KEYWORDS = ("GENERAL", "GAUSS", "NEWTON", "ADJUST", "TYSL", "SOLVER", "RATING")


@dataclass(frozen=True)
class RawFile:
    header: Record
    version: int
    sections: dict[str, list[Entry]]


def _further_lines(section: str, first: Record) -> int:
    if section == "transformer":
        return 4 if first.integer(2, "K", 0) else 3
    if section in ("two-terminal DC line", "VSC DC line"):
        return 2
    if section == "multi-terminal DC line":
        return sum(
            first.integer(k, "a count of converters, buses or links", among=range(999)) for k in (1, 2, 3)
        )
    if section == "GNE device":
        terminals = first.integer(2, "NTERM", 1, range(99))
        counts = (first.integer(3 + terminals + k, "a count of values", 0, range(9999)) for k in range(3))
        return 1 + sum(-(-count // 10) for count in counts)
    return 0


def _table_goes_on(entry: Entry) -> bool:
    """From version 34 a correction table runs over full lines of six points, until a point of zeros."""
    last = entry[-1]
    count = len(last.fields)
    return count >= 18 and any(last.number(k, "a table value", 0.0) for k in range(count - 3, count))


def _entry(section: str, first: Record, records: Iterator[Record], version: int) -> Entry:
    entry = [first]
    length = 1 + _further_lines(section, first)
    is_open_ended = section == "impedance correction" and version >= 34
    while len(entry) < length or (is_open_ended and _table_goes_on(entry)):
        record = next(records, None)
        if record is None:
            raise entry[-1].error(f"the file ends inside a {section} record; it may be truncated")
        entry.append(record)
    return entry


def read_sections(path: Path) -> RawFile:
    lines = read_lines(path)
    start = next((k for k, (_, line) in enumerate(lines) if line.strip()), None)
    if start is None:
        raise InputError(f"{path}, line 1: the file is empty")
    header = Record(lines[start][0], split_fields(*lines[start])[0])
    header.integer(0, "IC, the first field of a raw file,", 0, range(2))
    version = header.integer(2, "the raw version", 33, range(32, 36))
    # Two lines of free text follow the header.
    parsed = (Record(origin, split_fields(origin, line)[0]) for origin, line in lines[start + 3 :])
    records = (record for record in parsed if any(record.fields))

    names = [name for name in _SECTIONS if version >= 34 or name != "switching device"]
    sections: dict[str, list[Entry]] = defaultdict(list)
    position = 0
    for record in records:
        first = record.text(0).upper()
        before_buses = not sections["bus"]
        if first == "Q":
            break
        if before_buses and version >= 34 and first in (*_SOLVER_KEYWORDS, "0"):
            continue
        # A DC line or FACTS device may be named "0", but then more fields follow.
        if first == "0" and (position < names.index("area") or not any(record.fields[1:])):
            position += 1
            if position == len(names):
                break
        else:
            sections[names[position]].append(_entry(names[position], record, records, version))
    else:
        if position <= names.index("switched shunt"):
            raise InputError(
                f"{lines[-1][0]}: the file ends in the {names[position]} data with no closing Q; "
                "it may be truncated"
            )
    if not sections["bus"]:
        raise header.error("the file has no buses")
    return RawFile(header, version, sections)
