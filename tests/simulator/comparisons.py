"""Comparisons with the results of ANDES and PSS/E, which the validation page's figures come from too."""

import csv
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.linalg import expm

import powersim
from powersim.cases.case import Device
from powersim.engine.workspace import RightHandSide

# The faulted bus, the fault's reactance, and the tripped line.
ANDES_CASES = {
    "kundur_manual": (8, 0.001, (8, 9)),
    "kundur_tgr": (8, 0.001, (8, 9)),
    "kundur_pss": (8, 0.001, (8, 9)),
    "ieee39": (16, 0.01, (16, 17)),
    "wecc179_gencls": (75, 0.01, (75, 81)),
    "wecc179": (75, 0.01, (75, 81)),
}
_LEAD = 200**0.5
# The dyr file beside this trace holds an EXST1. The test that made the trace puts this in its place.
_ESST1A = (1, 1, 0.01, 5, -5, _LEAD, 20, _LEAD, 20, 200, 0.1, 6.3, 2.1, 6, 0, 0.5, 0.01, 0.01, 0.01, 2.8)


class Trace(NamedTuple):
    """A run of PSS/E: its files by pattern, its columns after time, and what is done to the case."""

    folder: str
    columns: str  # "1+" goes before a speed around 1
    event: object
    csv: str = "*"
    dyr: str = "*"
    change: Callable = lambda case: case


def _stepped_to(reference, gain):
    """The step of the voltage reference that takes it to `reference`, behind a SEXS of that gain."""

    def event(case):
        efd = powersim.simulate(case, duration=0.01, signals=["efd"]).traces["efd_1_1"][0]
        return powersim.ReferenceStep(1, "1", reference - 1 - efd / gain, 1)

    return event


def _as_pss2b(case):
    added = (1, 1, 0.00035, -0.00055, 0.915, 0.895)
    return with_device(
        case, "stabilizer", lambda old: Device("PSS2B", (*old.parameters[:-2], *added, *old.parameters[-2:]))
    )


def _with_loads(shares):
    return lambda case: replace(case, load_p=shares, load_q=shares)


_THREE_BUS, _FOUR_BUS = powersim.LineTrip(101, 102, "1", 1), powersim.LineTrip(1, 4, "1", 1)
_LOADS, _VOLTAGES = "vm_102 va_102 vm_103 va_103", "vm_1 vm_2 vm_3 vm_4 dw_2_1"
PSSE_TRACES = {
    "GENCLS": Trace("Test01", "delta_102_1", _THREE_BUS),
    "GENROU": Trace("GENROU", "delta_102_1", _THREE_BUS, "*GENROU", "*GENROU"),
    "GENROU, no saturation": Trace("GENROU", "delta_102_1", _THREE_BUS, "*SAT", "*SAT"),
    "GENROE": Trace("GENROE", "delta_102_1", _THREE_BUS),
    "GENSAL": Trace("GENSAL", "delta_102_1", _THREE_BUS),
    "GENSAE": Trace("GENSAE", "delta_102_1", _THREE_BUS),
    "SEXS": Trace("SEXS", "vm_102 p_101_103_1 q_101_103_1 p_103_101_1 q_103_101_1 efd_102_1", _THREE_BUS),
    "ESAC1A": Trace("AC1A", "delta_102_1 vm_102", _THREE_BUS),
    "EXAC1": Trace("EXAC1", f"{_VOLTAGES} exciter.alternator-voltage_2_1", _FOUR_BUS),
    "EXST1": Trace("EXST1", f"{_VOLTAGES} efd_2_1", _FOUR_BUS),
    "ESST1A": Trace(
        "ESST1A",
        "vm_2 vm_3 1+dw_2_1 efd_2_1",
        _FOUR_BUS,
        change=lambda case: with_device(case, "exciter", lambda _: Device("ESST1A", _ESST1A)),
    ),
    "IEEEST": Trace("IEEEST", "efd_102_1 vm_102", _THREE_BUS),
    # The trace's own angles and speeds say 60 Hz, though the raw file says 50.
    "STAB1": Trace(
        "STAB1", "vm_1 dw_1_1 delta_1_1", _stepped_to(1.0472, 130), change=partial(replace, frequency=60)
    ),
    "PSS2A": Trace("PSS2A", "pe_1_1 vm_1 1+dw_1_1", _stepped_to(1.04691, 120), "*PSSe"),
    "PSS2B": Trace("PSS2A", "pe_1_1 vm_1 1+dw_1_1", _stepped_to(1.04691, 120), "*2B", change=_as_pss2b),
    "TGOV1": Trace("TGOV1", "delta_102_1 efd_102_1", _THREE_BUS),
    "GAST": Trace("GAST", "delta_102_1 efd_102_1", _THREE_BUS),
    "HYGOV": Trace("HYGOV", "vm_102 delta_102_1 dw_102_1", _THREE_BUS),
    "Constant-current load": Trace("LOAD", _LOADS, _THREE_BUS, "*current", change=_with_loads((0, 1, 0))),
    "Constant-power load": Trace("LOAD", _LOADS, _THREE_BUS, "*power", change=_with_loads((0, 0, 1))),
}
# Rows picked from runs through a bolted fault: when it is cleared, and the third column after time.
PSSE_CHECKPOINTS = {"SCRX": (2.151, "efd"), "ESST4B": (2.15, "efd"), "GGOV1": (2.15, "pm")}
# Traces whose difference from ours is the error of PSS/E's integration.
STEPPED_AS_PSSE = ("GENCLS", "SEXS")
# What each signal's error is listed as, and what brings it to the references' unit.
_KINDS = {
    **dict.fromkeys(("delta", "va"), ("angle", 180 / np.pi)),
    **dict.fromkeys(("pe", "pm"), ("power", 0.01)),
    **dict.fromkeys(("p", "q"), ("power", 1)),
    **dict.fromkeys(("efd", "exciter.alternator-voltage"), ("field", 1)),
    "vm": ("voltage", 1),
    "dw": ("speed", 1),
}


def relative_rms(values, reference):
    return float((((values - reference) ** 2).mean() / (reference**2).mean()) ** 0.5)


def table(path):
    with path.open() as file:
        rows = list(csv.reader(file))
    return dict(
        zip(
            rows[0],
            np.array([[cell.replace("_", "") for cell in row] for row in rows[1:]], float).T,
            strict=True,
        )
    )


def with_device(case, slot, change):
    """`change` maps a unit's device in `slot` to another."""
    units = (
        replace(unit, devices={**unit.devices, slot: change(unit.devices[slot])})
        if slot in unit.devices
        else unit
        for unit in case.generators
    )
    return replace(case, generators=tuple(units))


def andes_case(data, name, strict_psse=False):
    return powersim.load_case(
        *(data / "andes" / name / f"{name}.{suffix}" for suffix in ("raw", "dyr")), strict_psse=strict_psse
    )


def without_output_limit(case):
    """ANDES does not apply EXST1's output limit."""
    return with_device(
        case, "exciter", lambda e: replace(e, parameters=(*e.parameters[:7], 99, -99, *e.parameters[9:]))
    )


def speed_error(case, path, **options):
    """Relative RMS error against a file of speeds, whose name says what happened."""
    reference = table(path)
    bus, reactance, line = ANDES_CASES[path.parent.name]
    events = {"fault": [powersim.Fault(bus, 1, 1.08, reactance)], "trip": [powersim.LineTrip(*line, "1", 1)]}
    vref = None if path.stem in events else powersim.read_vref(path)
    times = reference["t"]
    options |= {"duration": times[-1], "rate": 1 / times[1], "vref": vref, "signals": ["dw"]}
    traces = powersim.simulate(case, events.get(path.stem, ()), **options).traces
    return relative_rms(traces.values, np.column_stack([reference[name] for name in traces.channels]))


def static_errors(data, name):
    """The largest differences in bus voltage (p.u.), bus angle (degrees) and rotor modes (relative)."""
    case, folder = andes_case(data, name), data / "andes" / name
    flow, buses, modes = (
        powersim.power_flow(case),
        table(folder / "powerflow.csv"),
        table(folder / "modes.csv"),
    )
    found = np.array([mode.eigenvalue for mode in powersim.find_modes(case).modes])
    expected = np.sort_complex(modes["imag"] - 1j * modes["real"]) * 1j
    return (
        np.abs(flow.vm - buses["v_pu"]).max(),
        np.abs(np.degrees(flow.va) - buses["angle_deg"]).max(),
        np.abs(found / expected - 1).max(),
    )


def _adams_bashforth(work, scenario, method, changes, tape, stable_step):
    """PSS/E's own method, at the traces' step.

    At the event it takes the mean of the rates before and after, as the first rows of each trace show.
    """
    equations, last = RightHandSide(work, scenario, tape), 0.0
    equations.accept(0.0, equations.x.copy(), changes)
    for start, end in pairwise(tape.times):
        rate = equations(equations.x.copy())[0] * (0.5 if start == 1 else 1)
        equations.accept(end, equations.x + (end - start) * (1.5 * rate - 0.5 * last), changes)
        last = rate


def errors_by_psses_method(data, name):
    """What is left of `psse_errors` when our equations are integrated as PSS/E integrates its own."""
    with mock.patch("powersim.engine.scipy_solvers.run_scipy", _adams_bashforth):
        return psse_errors(data, name, solver="RK23")


def _largest_errors(case, event, columns, reference, rate, solver):
    names = [column.removeprefix("1+") for column in columns]
    signals = [name.split("_")[0] for name in names]
    samples = np.rint(reference[:, 0] * rate).astype(int)
    traces = powersim.simulate(
        case,
        [event],
        duration=samples.max() / rate,
        rate=rate,
        signals=list(dict.fromkeys(signals)),
        solver=solver,
    ).traces
    errors = {}
    for column, name, signal, expected in zip(columns, names, signals, reference.T[1:], strict=False):
        kind, scale = _KINDS[signal]
        error = np.abs(traces[name][samples] * scale + (column != name) - expected).max()
        errors[kind] = max(errors.get(kind, 0), error / (case.base_mva if signal in ("p", "q") else 1))
    return errors


def psse_errors(data, name, strict_psse=None, solver="fast"):
    """The largest difference of each kind that the reference holds: degrees for an angle, and else p.u."""
    if name in PSSE_CHECKPOINTS:
        folder, (cleared, third) = data / "psse_checkpoints" / name, PSSE_CHECKPOINTS[name]
        case = powersim.load_case(
            folder / "smib.raw", folder / f"{name}.dyr", load_p=(0, 1, 0), strict_psse=strict_psse
        )
        columns = ("delta_1_1", "pe_1_1", f"{third}_1_1", "dw_1_1", "vm_1", "vm_2")
        reference = np.loadtxt(folder / "checkpoints.csv", delimiter=",", skiprows=1)
        return _largest_errors(case, powersim.Fault(22, 2, cleared, 1e-8), columns, reference, 1000, solver)
    trace = PSSE_TRACES[name]
    raw, dyr, rows = (
        next((data / "psse" / trace.folder).glob(p))
        for p in ("*.raw", f"{trace.dyr}.dyr", f"{trace.csv}.csv")
    )
    case = trace.change(powersim.load_case(raw, dyr, strict_psse=strict_psse))
    reference = np.loadtxt(rows, delimiter=",")
    reference = reference[np.abs(reference[:, 0] - 1) > 1e-3]  # the event's instant has two rows
    event = trace.event(case) if callable(trace.event) else trace.event
    return _largest_errors(case, event, trace.columns.split(), reference, 200, solver)


def linear_error(case, signals=("dw",), size=1e-5, seconds=3, seed=0, by_channel=False):
    """The worst signal's relative RMS error of the linear model, after a small step of every reference."""
    linear = powersim.state_space(case, ["dvref"], signals)
    step = size * np.random.default_rng(seed).uniform(-1, 1, len(linear.inputs))
    vref = powersim.Traces(np.zeros(1), linear.inputs, step[None])
    options = {"duration": seconds, "rate": 20, "signals": signals}
    moved, rest = (
        powersim.simulate(case, vref=vref, **options).traces,
        powersim.simulate(case, **options).traces,
    )
    n = len(linear.states)
    advance = expm(np.block([[linear.A, (linear.B @ step)[:, None]], [np.zeros(n + 1)]]) / 20)
    x = np.array(list(accumulate(moved.t[1:], lambda x, _: advance @ x, initial=np.eye(n + 1)[n])))
    predicted = powersim.Traces(moved.t, moved.channels, x[:, :n] @ linear.C.T + linear.D @ step)
    actual = replace(moved, values=moved.values - rest.values)
    if by_channel:
        return max(
            relative_rms(predicted[name], actual[name]) for name in actual.channels if actual[name].any()
        )
    return max(
        relative_rms(*(one.select(f"{name}_*").values for one in (predicted, actual))) for name in signals
    )
