"""Pair voltages, currents and powers into terminals, by the names that exports and datasets give them.

- `pe_1_1`, `qe_1_1`, `p_7_8_1`, `im_7_8_1`, `vm_7`, `va_7` and `dw_1_1` go by their bus numbers.
- `VM`, `VA`, `IM` and `IA` go by a header cell that they share. `Gen`, `Unit` or `G1` marks a generator.
- `North_V_ang` and `North_Line2_I_mag` go by the start that they share.
- `1431|PALOVRD2 20.0|1401|PALOVRDE 500.|1`, in files named `BusVolMag`, `LinCurAng` and so on, goes by its
  first bus. One of up to 30 kV is a generator.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from operator import eq

from powersim import InputError
from powersim.formats.tables.names import locate, words
from wam.oscillations.terminals import Terminal
from wam.recordings.recording import Recording

HIGHEST_GENERATOR_KV = 30.0

_SIMULATED = re.compile(r"(vm|va|im|ia|p|q|pe|qe|dw|freq)_(\d+(?:_[^_\s]+)*)", re.IGNORECASE)
_SIMULATED_PARTS = {"pe": "p", "qe": "q", "dw": "frequency", "freq": "frequency"}
# A simulator's branch, as in "1431|PALOVRD2 20.0|1401|PALOVRDE 500.|1".
_BRANCH = re.compile(r"(\d+\|[^|]*?([\d.]*))\|(\d+\|[^|]*?([\d.]*))\|.*")
_EQUIPMENT = re.compile(r"[\s:_.-]+(?:ln|line|gen|generator|unit|tr|xfmr|feeder)(?![a-z]).*", re.IGNORECASE)
_GENERATOR = re.compile(r"(?<![a-z])(?:gen|generator|unit|g(?=\s?\d))(?![a-z])", re.IGNORECASE)

_VOLTAGE = {"v", "u", "vm", "va", "kv", "vol", "volt", "volts", "voltage", "vmag", "vang", "vphm", "vpha"}
_CURRENT = {"i", "im", "ia", "ka", "amp", "amps", "cur", "curr", "current", "imag", "iang", "iphm", "ipha"}
_MAGNITUDE = {"mag", "magnitude", "vm", "im", "kv", "ka", "amp", "amps", "vmag", "imag", "vphm", "iphm"}
_ANGLE = {"ang", "angle", "deg", "degrees", "rad", "radians", "vang", "iang", "vpha", "ipha"}
_REACTIVE = {"q", "mvar", "kvar", "reactive"}
_ACTIVE = {"p", "mw", "kw", "active", "real", "power"}
_FREQUENCY = {"f", "freq", "frequency", "hz", "speed"}
_TELLING = _VOLTAGE | _CURRENT | _MAGNITUDE | _ANGLE | _REACTIVE | _ACTIVE | _FREQUENCY
_FILLERS = {"bus", "lin", "line", "pu", "in", "a", "case", "phasor", "electrical"}


def _part_named(own: set[str]) -> str | None:
    for known, part in ((_REACTIVE, "q"), (_ACTIVE, "p"), (_FREQUENCY, "frequency")):
        if own & known and not own & _ANGLE:
            return part
    is_angle = bool(own & _ANGLE or (own & {"va", "ia"} and not own & _MAGNITUDE))
    if own & _CURRENT:
        return "ia" if is_angle else "im"
    return "va" if is_angle else "vm" if own & _VOLTAGE else None


def _place_and_part(cells: Sequence[str]) -> tuple[str, str | None]:
    """Header cells such as "VM" or "BusVolMag" say what is measured, and the others where."""
    telling = [
        cell for cell in cells if _TELLING & set(words(cell)) and set(words(cell)) <= _TELLING | _FILLERS
    ]
    if len(telling) < len(cells) and (part := _part_named(set(words(" ".join(telling))))):
        rest = [cell for cell in cells if cell not in telling]
        place = " ".join(cell for k, cell in enumerate(rest) if cell not in " ".join(rest[:k]))
        return " ".join(place.split()), part
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", re.sub(r"(?i)\bp\.u\.", "", " ".join(cells)))
    place = re.sub(
        r"[^\W\d_]+", lambda word: "" if word[0].casefold() in _TELLING | {"pu"} else word[0], name
    )
    return " ".join(re.sub(r"[(\[]\W*[)\]]", "", place).split()).strip("_:.- "), _part_named(set(words(name)))


def _simulated(recording: Recording) -> list[Terminal]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    machines = set()
    for name, cells in zip(recording.channels, recording.headers or zip(recording.channels), strict=True):
        if match := next(filter(None, map(_SIMULATED.fullmatch, cells)), None):
            signal = match[1].lower()
            found[match[2]][_SIMULATED_PARTS.get(signal, signal)] = name
            machines |= {match[2]} if signal == "pe" else set()
    terminals = []
    for place, own in found.items():
        bus, *rest = place.split("_")
        parts = found.get(bus, {}) | own
        if place in machines:
            terminals.append(
                Terminal(name=f"generator {place}", bus=bus, generator=True, angles="rad", **parts)
            )
        elif len(rest) > 1:
            terminals.append(
                Terminal(name=f"branch {place}", bus=bus, to=rest[0], generator=False, angles="rad", **parts)
            )
    return terminals


def _tokens(place: str) -> list[str]:
    """Without the V or I that starts the name of a phasor, as VB and IB are one phase's."""
    return [re.sub(r"^[vi](?=[abc+]$)", "", token) for token in re.findall(r"[^\W_]+|\+", place.casefold())]


def _voltage_for(place: str, voltages: dict[str, list[str]]) -> str | None:
    """The place whose name starts this one's, or else the only one that it starts like, or the only one."""
    own = _tokens(place)
    shared = {other: sum(takewhile(bool, map(eq, own, tokens))) for other, tokens in voltages.items()}
    whole = [other for other, count in shared.items() if count == len(voltages[other])]
    best = [other for other, count in shared.items() if count == max(shared.values())]
    if whole:
        return max(whole, key=shared.__getitem__)
    return best[0] if len(best) == 1 and not _BRANCH.fullmatch(place) else None


def _exported(recording: Recording) -> list[Terminal]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, cells in zip(recording.channels, recording.headers or zip(recording.channels), strict=True):
        place, part = _place_and_part(cells)
        if part:
            found[place].setdefault(part, name)
    voltages = {place: _tokens(place) for place, own in found.items() if own.keys() & {"va", "frequency"}}
    by_first = defaultdict[str, dict[str, list[str]]](dict)
    for place, tokens in voltages.items():
        by_first["".join(tokens[:1])][place] = tokens
    terminals = []
    for place, own in found.items():
        if not own.keys() & {"p", "im"}:
            continue
        near = voltages if len(voltages) == 1 else by_first["".join(_tokens(place)[:1])]
        at = place if "va" in own else _voltage_for(place, near)
        parts = {
            part: name
            for part, name in found.get(at or place, {}).items()
            if part not in ("p", "q", "im", "ia")
        }
        terminal = Terminal(
            name=place or "the terminal", generator=bool(_GENERATOR.search(place)), angles=None, **parts | own
        )
        if branch := _BRANCH.fullmatch(place):
            kv, far_kv = (float(branch[k]) if re.fullmatch(r"\d+\.?\d*", branch[k]) else 0 for k in (2, 4))
            is_unit = 0 < kv <= HIGHEST_GENERATOR_KV < far_kv
            terminal = replace(
                terminal, name=branch[1] if is_unit else place, bus=branch[1], to=branch[3], generator=is_unit
            )
        else:
            terminal = replace(terminal, bus=_EQUIPMENT.sub("", at or place) or None)
        terminals.append(terminal)
    return terminals


def find_terminals(recording: Recording, mapped: Sequence[Terminal] = ()) -> list[Terminal]:
    """The `mapped` terminals, and those that the names of the other flows show."""
    terminals = []
    for terminal in mapped:
        if not terminal.is_whole:
            raise InputError(
                f"terminal '{terminal.name}' needs va or frequency, and either p or all of vm, va, im and ia"
            )
        columns = locate(
            recording.channels, list(terminal.channels.values()), recording.name, recording.headers
        )
        own = {part: recording.channels[k] for part, k in zip(terminal.channels, columns, strict=True)}
        terminals.append(replace(terminal, **own))  # type: ignore[arg-type]
    taken = {name for terminal in terminals for name in (terminal.p, terminal.im) if name}
    named = _simulated(recording) or _exported(recording)
    return terminals + [one for one in named if one.is_whole and taken.isdisjoint((one.p, one.im))]
