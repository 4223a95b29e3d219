"""The free-format records that raw and dyr files are made of."""

import re
from dataclasses import dataclass
from pathlib import Path

from powersim.support.errors import InputError, require_at_most

MAX_FILE_BYTES = 500_000_000
_LARGEST_NUMBER = 1e20
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[^\s,/'"]+|\S""")


@dataclass(frozen=True)
class Record:
    """Fields without their quotes. One that is empty or absent takes the format's default."""

    origin: str
    fields: list[str]

    def error(self, message: str) -> InputError:
        return InputError(f"{self.origin}: {message}")

    def text(self, index: int, default: str = "") -> str:
        return (self.fields[index] if index < len(self.fields) else "") or default

    def identifier(self, index: int) -> str:
        return self.text(index, "1").upper()

    def number(self, index: int, name: str, default: float | None = None) -> float:
        text = self.text(index)
        if not text:
            if default is None:
                raise self.error(f"{name} is missing")
            return default
        try:
            value = float(text.upper().replace("D", "E"))  # Fortran's exponent letter
        except ValueError:
            raise self.error(f"{name} must be a number, not {text[:40]!r}") from None
        if not abs(value) < _LARGEST_NUMBER:
            raise self.error(f"{name} must be finite and below {_LARGEST_NUMBER:g}, not {text[:40]!r}")
        return value if abs(value) > 1 / _LARGEST_NUMBER else 0.0

    def positive(self, index: int, name: str, default: float) -> float:
        """A number for which zero also means the default."""
        value = self.number(index, name, 0.0) or default
        if value <= 0:
            raise self.error(f"{name} must be positive, not {value:g}")
        return value

    def pair(self, index: int, real: str, imaginary: str) -> complex:
        return complex(self.number(index, real, 0.0), self.number(index + 1, imaginary, 0.0))

    def integer(self, index: int, name: str, default: int | None = None, among: range | None = None) -> int:
        value = self.number(index, name, default)
        if value != int(value):
            raise self.error(f"{name} must be a whole number, not {value:g}")
        if among is not None and int(value) not in among:
            raise self.error(f"{name} must be from {among[0]} to {among[-1]}, not {value:g}")
        return int(value)

    def in_service(self, index: int) -> bool:
        return self.integer(index, "the status", 1, range(2)) == 1


def read_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not an `@!` comment, after its place in the file."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    require_at_most(f"bytes in {path}", path.stat().st_size, MAX_FILE_BYTES)
    lines = path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\x1a\n").split("\n")
    return [
        (f"{path}, line {n}", line) for n, line in enumerate(lines, 1) if not line.lstrip().startswith("@!")
    ]


def split_fields(origin: str, line: str) -> tuple[list[str], bool]:
    """The fields of a line, parted by commas or blanks, and whether a slash ended them."""
    fields: list[str] = []
    after_comma = True
    for token in _TOKEN.findall(line):
        if token == "/":
            return fields, True
        if token in ("'", '"'):
            raise InputError(f"{origin}: a quotation mark is not closed")
        if token != ",":
            fields.append(token[1:-1].strip() if token[0] in "'\"" else token)
        elif after_comma:
            fields.append("")
        after_comma = token == ","
    return fields, False
