"""Data frames, to and from rows of numbers in volts, amperes, radians, Hz and Hz/s."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powersim.compiler.kernels import compiled, entry_point, inlined
from powersim.formats.c37118.channels import station_channels
from powersim.formats.c37118.configuration import Configuration, Format, Station
from powersim.formats.c37118.frames import HEAD, FrameType, make_frame
from powersim.formats.tables.names import distinct_names
from powersim.support.arrays import Floats, Ints

# Bits of a station's STAT word. Without time, magnitudes and frequency are still good, but angles are not.
DATA_ERROR = 0xC000
UNTIMED = 0x3000
_CONFIGURATION_CHANGE = 0x0400

_WORD, _INTEGER, _FLOAT = range(3)
_NUMBER, _POLAR_MAGNITUDE, _POLAR_ANGLE, _MAGNITUDE, _ANGLE = range(5)
_ABSENT = 0x8000
# Where a channel's bytes and its station's STAT are, how they are read, and what is then done to the number.
_FIELD = np.dtype(
    [*((name, "i4") for name in ("at", "stat_at", "encoding", "part")), ("scale", "f8"), ("shift", "f8")]
)

_STAT = np.dtype(np.uint16)


@dataclass(slots=True)
class Samples:
    """Seconds since 1970, `values[frame, channel]` with NaN for bad data, and `stats[frame, station]`."""

    t: Floats
    values: Floats
    stats: NDArray[np.uint16]


@inlined
def _word(data: bytes, at: int) -> int:
    return int(data[at]) << 8 | int(data[at + 1])


@inlined
def _number(data: bytes, at: int, encoding: int) -> float:
    word = _word(data, at)
    if encoding == _FLOAT:
        return float(np.uint32(word << 16 | _word(data, at + 2)).view(np.float32))
    if encoding == _WORD:
        return float(word)
    return math.nan if word == _ABSENT else float(np.int16(word))


@inlined
def _channel(data: bytes, start: int, field: Any) -> float:
    at = start + field.at
    value = _number(data, at, field.encoding)
    if field.part != _NUMBER:
        second = _number(data, at + (4 if field.encoding == _FLOAT else 2), field.encoding)
        if field.part == _POLAR_MAGNITUDE and field.encoding == _INTEGER:
            value = _word(data, at) + 0 * second  # unsigned, and absent if its angle is
        elif field.part == _MAGNITUDE:
            value = math.sqrt(value * value + second * second)
        elif field.part != _POLAR_MAGNITUDE:
            value = second if field.part == _POLAR_ANGLE else math.atan2(second, value)
    value = value * field.scale + field.shift
    is_angle = field.part in (_POLAR_ANGLE, _ANGLE)
    if is_angle and field.shift:
        value = (value + math.pi) % math.tau - math.pi
    is_bad = _word(data, start + field.stat_at) & (DATA_ERROR | UNTIMED * is_angle)
    return math.nan if is_bad or math.isinf(value) else float(value)


@compiled("synchrophasor decoder")
def _decode(
    data: bytes,
    fields: NDArray[Any],
    stats_at: Ints,
    time_base: int,
    t: Floats,
    values: Floats,
    stats: NDArray[np.uint16],
) -> None:
    for row in range(len(t)):
        start = row * (len(data) // len(t))
        fraction = (_word(data, start + 10) & 0xFF) << 16 | _word(data, start + 12)
        t[row] = (_word(data, start + 6) << 16 | _word(data, start + 8)) + fraction / time_base
        for k in range(len(fields)):
            values[row, k] = _channel(data, start, fields[k])
        for k in range(len(stats_at)):
            stats[row, k] = _word(data, start + stats_at[k])


def _station_fields(station: Station) -> Iterator[tuple[int, int, int, float, float]]:
    """Each channel's encoding and part, the numbers that it uses up, and its scale and shift."""
    phasors, analogs, frequency = (
        _FLOAT if station.format & flag else _INTEGER
        for flag in (Format.FLOAT_PHASORS, Format.FLOAT_ANALOGS, Format.FLOAT_FREQUENCY)
    )
    is_polar = station.format & Format.POLAR
    for phasor in station.phasors:
        yield phasors, _POLAR_MAGNITUDE if is_polar else _MAGNITUDE, 0, phasor.scale, 0
        radians = 1e-4 if is_polar and phasors == _INTEGER else 1
        yield phasors, _POLAR_ANGLE if is_polar else _ANGLE, 2, radians, -phasor.angle_offset
    for scale, shift in ((1, 0), (1, 0)) if frequency == _FLOAT else ((1e-3, station.nominal_hz), (1e-2, 0)):
        yield frequency, _NUMBER, 1, scale, shift
    for analog in station.analogs:
        yield analogs, _NUMBER, 1, analog.scale, analog.offset
    for _ in range(station.digital_words):
        yield _WORD, _NUMBER, 1, 1, 0


class DataLayout:
    """The data frames of one configuration. Each has `size` bytes."""

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.channels = distinct_names(
            [[name] for one in configuration.stations for name in station_channels(one)]
        )
        fields, stats_at, at = [], [], HEAD.size
        for station in configuration.stations:
            stats_at.append(at)
            at += 2
            for encoding, part, numbers, scale, shift in _station_fields(station):
                fields.append((at, stats_at[-1], encoding, part, scale, shift))
                at += numbers * (4 if encoding == _FLOAT else 2)
        self.size, self._stat_bytes = at + 2, stats_at
        self._fields, self._stats_at = np.array(fields, _FIELD), np.array(stats_at, np.int64)
        self._kernel: Callable[..., None] | None = None

    def announces_change(self, frame: bytes) -> bool:
        """Whether any station flags a change of its configuration."""
        return any(frame[at] & _CONFIGURATION_CHANGE >> 8 for at in self._stat_bytes)

    def decode(self, frames: Sequence[bytes]) -> Samples:
        count, data = len(frames), b"".join(frames)
        if len(data) != count * self.size:
            raise ValueError(f"data frames of this configuration have {self.size} bytes")
        t, values = np.empty(count), np.empty((count, len(self._fields)))
        stats = np.empty((count, len(self._stats_at)), _STAT)
        arguments = data, self._fields, self._stats_at, self.configuration.time_base, t, values, stats
        self._kernel = self._kernel or entry_point(_decode, *arguments)
        self._kernel(*arguments)
        return Samples(t, values, stats)

    def encode(self, t: float, values: Floats) -> bytes:
        """One frame, for stations whose phasors are polar floats."""
        fields, frame = self._fields, np.zeros(self.size // 2, ">u2")
        words, is_float = (
            fields["at"] // 2 + 2 * (fields["part"] == _POLAR_ANGLE),
            fields["encoding"] == _FLOAT,
        )
        sent = (values - fields["shift"]) / fields["scale"]
        frame[words[is_float, None] + np.arange(2)] = sent[is_float].astype(">f4").view(">u2").reshape(-1, 2)
        whole = np.nan_to_num(np.rint(sent[~is_float]).clip(1 - _ABSENT, _ABSENT - 1), nan=-_ABSENT)
        frame[words[~is_float]] = whole.astype(np.int16).view(np.uint16)
        return make_frame(FrameType.DATA, self.configuration.idcode, t, frame[HEAD.size // 2 : -1].tobytes())
