"""The free-format records that raw and dyr files are made of."""

import gzip
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from powersim.support.errors import InputError, require_at_most

MAX_FILE_BYTES = 500_000_000
LARGEST_NUMBER = 1e20
_WHOLE = range(-(10**9), 10**9)
# A quote before a letter is an apostrophe, as in 'L'ISLE'.
_TOKEN = re.compile(r"""'(?:[^']|'(?=[^\W\d]))*+'|"[^"]*"|[^\s,/'"]+|\S""")
_TOKEN_UP_TO_COMMA = re.compile(r"""'[^,]*'(?=\s*(?:[,/]|$))|""" + _TOKEN.pattern)
_PLAIN_FIELD = r""" *+(?:[-+.0-9A-Za-z]++|'[^',]*+') *+"""
_PLAIN_LINE = re.compile(f"{_PLAIN_FIELD}(?:,{_PLAIN_FIELD})*+")


@dataclass(slots=True)
class Record:
    """Fields without their quotes, by position or by a name in `places`.

    One that is empty or absent takes the format's default. `name` is what a message calls a position.
    """

    origin: str
    fields: list[str]
    places: Mapping[str, int] = field(default_factory=dict)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.origin}: {message}")

    def text(self, key: int | str, default: str = "") -> str:
        try:
            return self.fields[key if isinstance(key, int) else self.places[key]] or default
        except LookupError:
            return default

    def identifier(self, key: int | str) -> str:
        return self.text(key, "1").upper()

    def number(self, key: int | str, default: float | None = None, name: str = "") -> float:
        try:  # the usual case first: this is most of the time that reading takes
            value = float(self.fields[key if isinstance(key, int) else self.places[key]])
        except (LookupError, ValueError):
            if not (text := self.text(key)):
                if default is None:
                    raise self.error(f"{name or key} is missing") from None
                return default
            try:
                value = float(text.upper().replace("D", "E"))  # Fortran's exponent letter
            except ValueError:
                raise self.error(f"{name or key} must be a number, not {text[:40]!r}") from None
        if not (size := abs(value)) < LARGEST_NUMBER:
            raise self.error(
                f"{name or key} must be finite and below {LARGEST_NUMBER:g}, not {self.text(key)[:40]!r}"
            )
        return value if size > 1 / LARGEST_NUMBER else 0.0

    def integer(
        self, key: int | str, default: int | None = None, among: range = _WHOLE, name: str = ""
    ) -> int:
        try:
            whole = int(self.fields[key if isinstance(key, int) else self.places[key]])
        except (LookupError, ValueError):
            if (whole := int(value := self.number(key, default, name))) != value:
                raise self.error(f"{name or key} must be a whole number, not {value:g}") from None
        if whole not in among:
            raise self.error(
                f"{name or key} must be from {among[0]} to {among[-1]}, not {self.text(key)[:40]}"
            )
        return whole


def read_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not an `@!` comment, after its place in the file, which may be gzipped."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    require_at_most(f"bytes in {path}", path.stat().st_size, MAX_FILE_BYTES)
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opened(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from None
    require_at_most(f"unpacked bytes in {path}", len(text), MAX_FILE_BYTES)
    place = f"{path}, line "
    lines = enumerate(text.rstrip("\x1a\n").split("\n"), 1)
    return [(f"{place}{n}", line) for n, line in lines if not line.lstrip().startswith("@!")]


def split_fields(origin: str, line: str) -> tuple[list[str], bool]:
    """The fields of a line, parted by commas or blanks, and whether a slash ended them."""
    if _PLAIN_LINE.fullmatch(line):  # as programs write them, and several times faster to cut
        return list(map(str.strip, line.replace("'", "").split(","))), False
    for pattern in (_TOKEN, _TOKEN_UP_TO_COMMA):
        fields: list[str] = []
        after_comma = True
        for token in pattern.findall(line):
            if token == "/":
                return fields, True
            if token in ("'", '"'):
                break
            if token != ",":
                fields.append(token[1:-1].strip() if token[0] in "'\"" else token)
            elif after_comma:
                fields.append("")
            after_comma = token == ","
        else:
            return fields, False
    raise InputError(f"{origin}: a quotation mark is not closed")
