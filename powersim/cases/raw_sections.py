"""Find a PSS/E raw file's version, and cut it into its sections and their entries."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from powersim.cases.raw_format import VERSIONS, Layout, Row, layout, sections_of
from powersim.cases.records import Record, read_lines, split_fields
from powersim.support.errors import InputError

Entry = list[Row]
Fields = tuple[str, list[str]]  # after their place in the file

_HEADER = layout("IC SBASE REV XFRRAT NXFRAT BASFRQ", VERSIONS[-1])
_OTHER_FORMATS = {
    r"\x00": "a binary file, such as a .sav, or UTF-16 text",
    r"\bmpc\b|\A\s*(%|function\b)": "a MATPOWER case",
    r"\A\s*\{": "JSON, such as a .rawx",
    r"\A\s*<": "XML",
    r"\A\s*\d+[\s,]+'\s*[A-Za-z]": "a dyr file, which goes in `dyr`",
}
_FIRST_DATA = re.compile(
    r"""\s*(\d+[\s,]+('.*'|".*"|[^\s,]*\s*(?=,))[\s,]+[\d.]+[\s,]+[1-4]\s*([\s,]|$)|GENERAL\s*,.*=)"""
)


@dataclass(frozen=True)
class RawFile:
    """`settings` are the solver's, such as VARLIM, which a file holds from version 34."""

    header: Row
    version: int
    settings: Row
    sections: dict[str, list[Entry]]

    def rows(self, section: str) -> list[Row]:
        return [entry[0] for entry in self.sections[section]]


def _records(lines: list[tuple[str, str]]) -> Iterator[Fields]:
    for origin, line in lines:
        fields = split_fields(origin, line)[0]
        while fields and not fields[-1]:  # a spreadsheet pads every line with commas
            fields.pop()
        if fields:
            yield origin, fields


def _header(origin: str, line: str) -> Row:
    if not re.match(r"\s*([01]\b|,)[^'\"/]*(/|$)", line):
        kind = next((name for pattern, name in _OTHER_FORMATS.items() if re.search(pattern, line)), None)
        cause = f"it looks like {kind}" if kind else f"it starts with {line.strip()[:40]!r}"
        raise InputError(f"{origin}: a PSS/E raw file starts with a line such as 0, 100.0, 33, but {cause}")
    return Row(origin, split_fields(origin, line)[0], _HEADER)


def _system_wide(header: Row, records: Iterator[Fields]) -> tuple[Row, Record]:
    """The settings that come before the buses, and the first bus."""
    settings: dict[str, str] = {}
    for origin, fields in records:
        if fields[0] in ("Q", "q"):
            break
        if header.integer("REV", 0) < 34 or not (fields[0].isalpha() or fields[0] == "0"):
            names = layout(" ".join(settings), VERSIONS[-1])
            return Row(header.origin, list(settings.values()), names), Record(origin, fields)
        settings.update(re.findall(r"(\w+) ?= ?(\S+)", " ".join(fields).upper()))
    raise header.error("the file has no buses")


def _version(header: Row, header_line: str, first_bus: Record) -> int:
    """Before version 31 only a comment gives the version. Without one, the shape of a bus record tells."""
    named = re.search(r"(?i)/.*PSS.{0,4}E[- ](\d\d)\b", header_line)
    version = header.integer("REV", 0) or (int(named[1]) if named else 0)
    if not version:
        count = len(first_bus.fields)
        if (
            count in (10, 11, 12)
            and first_bus.text(1).isdigit()
            and not re.fullmatch(r"[-+.\d]+", first_bus.text(9))
        ):
            version = 23  # the type comes second, and the name tenth
        elif count in (10, 11) and first_bus.text(10, "1").isdigit():
            version = 30  # it ends with an owner, where later ones have a voltage limit
    if version and version not in VERSIONS:
        raise header.error(
            f"this is a raw file of version {version}; save it as one of {VERSIONS[0]} to {VERSIONS[-1]}"
        )
    return version or 33


def _further_lines(section: str, first: Row) -> int:
    if section == "transformer":
        return 4 if first.integer("K", 0) else 3
    if section in ("two-terminal DC line", "VSC DC line"):
        return 2
    if section == "multi-terminal DC line":
        return sum(first.integer(name, among=range(999)) for name in ("NCONV", "NDCBS", "NDCLN"))
    if section == "GNE device":
        start = 3 + first.integer("NTERM", 1, range(99))
        counts = (first.integer(start + k, 0, range(9999), "a count of values") for k in range(3))
        return 1 + sum(-(-count // 10) for count in counts)
    return 0


def _table_goes_on(last: Record) -> bool:
    """From version 34 a correction table runs over full lines of six points, until a point of zeros."""
    count = len(last.fields)
    return count >= 18 and any(last.number(k, 0.0, "a table value") for k in range(count - 3, count))


def _entry(section: str, first: Row, records: Iterator[Fields], version: int) -> Entry:
    entry = [first]
    length = 1 + _further_lines(section, first)
    is_open_ended = section == "impedance correction" and version >= 34
    while len(entry) < length or (is_open_ended and _table_goes_on(entry[-1])):
        record = next(records, None)
        if record is None:
            raise entry[-1].error(f"the file ends inside a {section} record; it may be truncated")
        layouts = sections_of(version)[section]
        entry.append(Row(*record, layouts[min(len(entry), len(layouts) - 1)]))
    return entry


def _refuse_decimal_commas(entries: list[Entry]) -> None:
    """A decimal comma makes a line longer than its format allows, or one field longer than its like."""
    alike: dict[tuple[Layout, int], list[Row]] = defaultdict(list)
    for entry in entries:
        for row in entry:
            alike[row.layout, len(entry)].append(row)
    for (form, _), rows in alike.items():
        lengths, longest = Counter(len(row.fields) for row in rows), len(form.places)
        # Lines that stop among the real numbers were cut short by hand, so their lengths say nothing.
        whole = max(form.reals, default=longest) + 1
        odd = {n for n in lengths if n > longest or (whole < n < longest and lengths[n] <= lengths[n - 1])}
        for row in rows if odd else ():
            if len(row.fields) in odd and (number := row.split_number()):
                raise row.error(
                    f"this line has {len(row.fields)} fields, more than expected. If {number} is one number, "
                    "write it with a decimal point. If not, give all its real numbers decimal points"
                )


def _sections(records: Iterator[Fields], version: int, last_origin: str) -> dict[str, list[Entry]]:
    layouts = sections_of(version)
    sections: dict[str, list[Entry]] = defaultdict(list)
    for section, (first_line, *_) in layouts.items():
        for origin, fields in records:
            if fields[0] in ("Q", "q"):
                return sections
            # A DC line or FACTS device may be named "0", but then more fields follow.
            if fields[0] == "0" and not (first_line.places.get("NAME") == 0 and any(fields[1:])):
                break
            sections[section].append(_entry(section, Row(origin, fields, first_line), records, version))
        else:
            if section in ("GNE device", "induction machine"):  # many programs stop before these
                break
            raise InputError(
                f"{last_origin}: the file ends in the {section} data with no closing Q; it may be truncated"
            )
    return sections


def read_sections(path: Path) -> RawFile:
    lines = read_lines(path)
    start = next((k for k, (_, line) in enumerate(lines) if line.strip(" \t,")), None)
    if start is None:
        raise InputError(f"{path}, line 1: the file is empty")
    header = _header(*lines[start])
    # Two lines of free text follow the header, unless an editor or a script dropped them.
    titles = next(
        (k for k, (_, line) in enumerate(lines[start + 1 : start + 3]) if _FIRST_DATA.match(line)), 2
    )
    records = _records(lines[start + 1 + titles :])

    settings, first_bus = _system_wide(header, records)
    version = _version(header, lines[start][1], first_bus)
    sections = _sections(chain([(first_bus.origin, first_bus.fields)], records), version, lines[-1][0])
    for entries in sections.values():
        _refuse_decimal_commas(entries)
    return RawFile(header, version, settings, sections)
