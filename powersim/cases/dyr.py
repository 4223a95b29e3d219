"""Read a PSS/E dyr file and attach its models to a case's generators and loads."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from powersim.cases.case import MAIN_SLOTS, Case, Device, Load, Omission
from powersim.cases.records import Record, read_lines, split_fields
from powersim.support.errors import InputError

UnitName = tuple[int, str]

# What a load model's first field numbers, by the end of its name. Later ones take precedence.
_LOAD_SCOPES = {"AL": None, "AR": "area", "ZN": "zone", "OW": "owner", "BL": "bus"}
_RECORD_START = re.compile(r"""\s*\d+[\s,]+['"][A-Za-z]\w{3,}\s*['"]""")
_RECORD_IN_COMMENT = re.compile(r"""/\s*(\d+)[\s,]+['"]\s*(\w+)\s*['"][\s,]+\S+[\s,]+[-+.\d][^/]*/""")


class Layout(Protocol):
    """What the reader needs to know of a model."""

    @property
    def slot(self) -> str: ...
    @property
    def parameters(self) -> tuple[str, ...]: ...
    @property
    def texts(self) -> frozenset[str]: ...
    @property
    def optional(self) -> int: ...


def _records(path: Path, notices: list[str]) -> Iterator[Record]:
    record = None
    for origin, line in read_lines(path):
        fields, ended = split_fields(origin, line)
        if ended and (fields or record) and (hidden := _RECORD_IN_COMMENT.search(line)):
            raise InputError(
                f"{origin}: the {hidden[2]} record of bus {hidden[1]} stands after a slash, where it is "
                "only a comment; give it a line of its own, or delete it"
            )
        if record is not None and _RECORD_START.match(line):
            notices.append(
                f"{record.origin}: the record has no closing slash, and ends where the next begins"
            )
            yield record
            record = None
        if fields and record is None:
            record = Record(origin, [])
        if record is not None:
            # A comma at the start of a line only continues the line before.
            record.fields.extend(fields[1:] if record.fields and fields[:1] == [""] else fields)
            if ended:
                yield record
                record = None
    if record is not None:
        raise record.error("the record has no closing slash; the file may be truncated")


def _model_name(record: Record) -> str:
    name = record.text(1).upper()
    if not name[:1].isalpha():
        raise record.error("a record must start with a bus number and a model name")
    if name.startswith("USR"):  # those for a machine or a load have its ID before their own name
        return f"{record.text(3 if name in ('USRMDL', 'USRLOD') else 2).upper()} (user model)"
    return name


def _device(record: Record, name: str, layout: Layout) -> Device:
    given = len(record.fields) - 3
    if not len(layout.parameters) - layout.optional <= given <= len(layout.parameters):
        raise record.error(
            f"{name} takes {len(layout.parameters)} values after its ID, but has {max(given, 0)}"
        )
    values = (
        record.identifier(k) if label in layout.texts else record.number(k, 0.0, f"{name}'s {label}")
        for k, label in enumerate(layout.parameters, 3)
    )
    return Device(name, tuple(values), record.origin)


def _with_load_models(loads: tuple[Load, ...], records: list[tuple[Record, Device]]) -> tuple[Load, ...]:
    """An ID of * is any load, and a model whose name has none of the usual endings goes by bus."""
    chosen: dict[str | None, dict[tuple[int, str], Device]] = {scope: {} for scope in _LOAD_SCOPES.values()}
    for record, device in records:
        scope = _LOAD_SCOPES.get(device.model[-2:], "bus")
        chosen[scope][record.integer(0, name="the first field") if scope else 0, record.identifier(2)] = (
            device
        )

    def fitted(load: Load) -> Load:
        for scope, devices in reversed(chosen.items()):
            for load_id in (load.id, "*"):
                if device := devices.get((getattr(load, scope) if scope else 0, load_id)):
                    return replace(load, device=device)
        return load

    return tuple(map(fitted, loads)) if records else loads


def attach_dynamics(
    case: Case,
    path: Path,
    models: Mapping[str, Layout],
    known_units: Collection[UnitName],
    skip_unknown: bool,
) -> Case:
    """`known_units` includes those out of service, whose records are passed over whatever they hold."""
    devices: dict[UnitName, dict[str, Device]] = {(unit.bus, unit.id): {} for unit in case.generators}
    of_loads: list[tuple[Record, Device]] = []
    unknown: dict[str, list[str]] = defaultdict(list)
    omissions, notices = list(case.omissions), list(case.notices)
    for record in _records(path, notices):
        name = _model_name(record)
        if name == "TOGGLE":
            notices.append(
                f"{record.origin}: Toggle of {record.text(2)} is an event of ANDES's, and is passed over"
            )
            continue
        if name in models and models[name].slot == "load":
            of_loads.append((record, _device(record, name, models[name])))
            continue
        is_numbered = name in models or record.text(0).isdecimal()
        unit = record.integer(0, name="the bus number") if is_numbered else 0, record.identifier(2)
        if unit in known_units and unit not in devices:
            continue
        if name not in models:
            unknown[name].append(record.origin)
            text = f"{name} at bus {record.text(0)} is left out ({record.origin})"
            omissions.append(Omission(name, text, f"{unit[0]}_{unit[1]}" if unit in devices else ""))
        elif unit not in devices:
            problem = f"{name} is for generator {unit[1]} at bus {unit[0]}, which the raw file lacks"
            if not skip_unknown:
                raise record.error(f"{problem}; correct it, or leave it out with `skip_unknown=True`")
            omissions.append(
                Omission("record with no generator", f"{problem}, and is left out ({record.origin})")
            )
        else:
            slot = models[name].slot
            for rival in devices[unit].keys() & (MAIN_SLOTS if slot in MAIN_SLOTS else [slot]):
                raise record.error(
                    f"this generator already has its {rival}, from {devices[unit][rival].origin}"
                )
            devices[unit][slot] = _device(record, name, models[name])
    if unknown and not skip_unknown:
        commonest = sorted(unknown.items(), key=lambda item: -len(item[1]))
        raise InputError(
            f"{path} uses models that the simulator lacks:\n  "
            + "\n  ".join(f"{name} x {len(origins)} (first at {origins[0]})" for name, origins in commonest)
            + "\nRun without them with `skip_unknown=True`, or add your own with `models`"
        )
    generators = tuple(replace(unit, devices=devices[unit.bus, unit.id]) for unit in case.generators)
    bare = [unit.name for unit in generators if not unit.main_slot]
    if bare and not skip_unknown:
        raise InputError(
            f"{path} has no machine model for generators {', '.join(bare)}; "
            "add them, or turn those units into negative loads with `skip_unknown=True`"
        )
    for name in bare:
        text = f"generator {name} has no known machine model and acts as a negative load"
        omissions.append(Omission("unit made a negative load", text, name))
    loads = _with_load_models(case.loads, of_loads)
    return replace(
        case, generators=generators, loads=loads, omissions=tuple(omissions), notices=tuple(notices)
    )
