"""Synchronous units in whole runs. test_diagrams.py checks their equations."""

import re
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

import powersim
from powersim.cases.case import Device
from powersim.models import MODELS
from tests.simulator.comparisons import linear_error, relative_rms
from tests.simulator.diagrams import CHECKS, TYPICAL

SLOTS = ("machine", "exciter", "stabilizer", "governor", "compensator")
SYNCHRONOUS = [name for name in TYPICAL if MODELS[name].slot in SLOTS]


def parameters(model, **changes):
    return TYPICAL[model] | changes


def device(model, values):
    return {MODELS[model].slot: Device(model, tuple(values.values()))}


def fitted(case, model, values):
    """The case with this model on its last unit."""
    return split(case, [device(model, values)])


def split(case, fittings):
    """The case with its last unit cut into equal ones, one for each set of changes to its devices."""
    *others, whole = case.generators
    share = {"power": whole.power / len(fittings), "base_mva": whole.base_mva / len(fittings)}
    units = (
        replace(whole, id=str(k), devices={**whole.devices, **own}, **share)
        for k, own in enumerate(fittings, 1)
    )
    return replace(case, generators=(*others, *units))


def times(model):
    return [name for name in TYPICAL[model] if name.startswith("T") and name not in ("THETAP", "TRATE")]


def with_every_model(case, changes):
    """A unit for each exciter, and the other models in turn. `changes(model)` are to its typical values."""
    by_slot = [
        [name for name in SYNCHRONOUS if MODELS[name].slot == slot and name != "GENCLS"] for slot in SLOTS
    ]
    fittings = [{} for _ in max(by_slot, key=len)]
    for names in by_slot:
        for own, name in zip(fittings, cycle(names)):
            own |= device(name, parameters(name, **changes(name)))
    return split(case, [*fittings, device("GENCLS", TYPICAL["GENCLS"])])


def test_every_model_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text()
    assert set(SYNCHRONOUS) <= set(re.findall(r"\w+", manual))


@pytest.mark.parametrize("model", SYNCHRONOUS)
def test_at_rest_with_any_time_constant_zero(model):
    check = next(check for check in CHECKS if check.model == model)
    for zeroed in (*([name] for name in times(model)), times(model)):
        blocks = check.rig(replace(check, values=check.values | dict.fromkeys(zeroed, 0.0))).elements[0].s
        rates = [np.abs(getattr(state.rate, "initial", 0)).max() for state in blocks.states.values()]
        assert not blocks.problems and np.max(rates) < 1e-9, zeroed


def regulator_times(model):
    """All but those of windings, water and gates, which no data set leaves out."""
    is_plant = MODELS[model].slot == "machine"
    return {name: 0.0 for name in times(model) if not is_plant and name not in ("TE", "TW", "TG")}


@pytest.mark.parametrize("changes", [lambda model: {}, regulator_times])
def test_flat_and_as_scipy_through_a_fault(valley, changes):
    case, events = with_every_model(valley, changes), [powersim.Fault(4, 0.1, 0.2, 0.01)]
    assert np.abs(powersim.simulate(case, duration=1).traces.values).max() < 1e-9
    fast, exact = (powersim.simulate(case, events, duration=1, solver=s).traces for s in ("fast", "DOP853"))
    assert max(relative_rms(fast[name], exact[name]) for name in fast.channels) < 2e-3


def test_every_switch_rides_through_a_solid_fault(valley):
    """Each variant of the diagram tests, but for infinite buses and second shafts."""
    fittings = [
        device(check.model, check.values)
        for check in CHECKS
        if check.model in SYNCHRONOUS and check.values.get("H") != 0 and not check.values.get("JBUS")
    ]
    run = powersim.simulate(split(valley, fittings), [powersim.Fault(4, 1, 1.08)], duration=4)
    assert np.abs(run.traces.values[:100]).max() < 1e-9
    assert run.status == "ok" and np.abs(run.traces.values).max() < 0.03


def test_a_shut_gate_leaves_a_finite_head(valley):
    case = fitted(valley, "HYGOV", parameters("HYGOV", R=0.001, r=0.1, TR=0.5, VELM=1.0, GMIN=0.0, QNL=0.0))
    run = powersim.simulate(
        case, [powersim.LoadStep(5, -160, 0, 0.1)], duration=10, signals=["governor.gate", "pm"]
    )
    assert run.traces["governor.gate_2_1"].min() < 1e-3 and abs(run.traces["pm_2_1"]).min() < 1


def test_the_linear_model_predicts_a_small_disturbance(valley):
    """Only backlash, which has no linear model, is taken out."""
    case = with_every_model(valley, lambda model: {"DB2": 0.0, "DB1": 0.0} if model == "WSIEG1" else {})
    assert linear_error(case, ["dw", "efd", "pm"], by_channel=True) < 2e-3


@pytest.mark.parametrize("tiny", [1e-3, 1e-4, 1e-7])
@pytest.mark.parametrize(("model", "name"), [("EXST1", "TA"), ("EXST1", "TR"), ("GENROU", "Td02")])
def test_very_small_time_constants(valley, model, name, tiny):
    events = [powersim.Fault(4, 0.1, 0.2, 0.05)]
    small, zero = (fitted(valley, model, parameters(model, **{name: value})) for value in (tiny, 0.0))
    fast, limit = (powersim.simulate(case, events, duration=2).traces.values for case in (small, zero))
    assert relative_rms(fast, limit) < 0.001 + 20 * tiny


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("TGOV1", {"R": 0.0}, "droop R is zero"),
        ("TGOV1", {"T1": -1.0}, "negative"),
        ("GENROU", {"Xd1": 0.16}, "must differ from Xl"),
    ],
)
def test_data_that_cannot_start_names_the_device(valley, model, changes, message):
    with pytest.raises(powersim.InputError, match=message):
        powersim.simulate(fitted(valley, model, parameters(model, **changes)))


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("SEXS", {"EMAX": 1.0}, "SEXS of generator 2_1.*above its limit EMAX = 1, which moves to 1.346"),
        ("TGOV1", {"VMIN": 0.9}, "TGOV1 of generator 2_1.*below its limit VMIN = 0.9, which moves to 0.65"),
        ("GAST", {"AT": 0.5}, "limit AT"),
        ("EXST1", {"VIMAX": 1e-4}, "VIMAX"),
        ("EXST1", {"VRMAX": 1.0}, "Vt VRMAX"),
    ],
)
def test_a_limit_moves_to_a_start_outside_it(valley, model, changes, message):
    case = fitted(valley, model, parameters(model, **changes))
    run = powersim.simulate(case)
    assert np.abs(run.traces.values).max() < 1e-9
    assert len(run.notices) == 1 and re.search(message, run.notices[0])
    assert powersim.find_modes(case).notices == run.notices


def test_a_moved_limit_still_holds(valley):
    case = fitted(valley, "TGOV1", parameters("TGOV1", VMAX=0.6, DT=0))
    up, down = (
        powersim.simulate(case, [powersim.LoadStep(5, mw, 0, 1)], signals=["pm"]).traces["pm_2_1"]
        for mw in (30, -30)
    )
    assert up.max() == pytest.approx(up[0], abs=0.05) and down[-1] < down[0] - 3


def test_limits_do_not_wind_up(valley):
    case = fitted(valley, "SEXS", parameters("SEXS", TA_TB=1.0, EMAX=2.0))
    steps = [powersim.ReferenceStep(2, "1", 0.5, 0.1), powersim.ReferenceStep(2, "1", -0.7, 3)]
    efd = powersim.simulate(case, steps, duration=4, signals=["efd"]).traces["efd_2_1"]
    assert efd.max() == efd[299] == 2.0 and efd[301] < 1.5


def test_divergence_is_an_error_not_a_trace(valley):
    case = fitted(valley, "GENCLS", {"H": 0.5, "D": -2000.0})
    with pytest.raises(powersim.SimulationError, match="cannot follow"):
        powersim.simulate(case, [powersim.Fault(4, 0.1, 0.2)])


@pytest.mark.parametrize("code", [2, 4, 5, 6])
def test_stabilizer_inputs_act(valley, code):
    values = parameters("IEEEST", ICS=code, IB1=5, KS=0.01 if code == 6 else 1)
    events = [powersim.LoadStep(5, 20, 10, 0.5)]
    on, off = (
        powersim.simulate(fitted(valley, "IEEEST", v), events, duration=2, signals=["efd"]).traces["efd_2_1"]
        for v in (values, values | {"KS": 0})
    )
    assert np.ptp(on[:50]) < 1e-9 and np.abs(on - off).max() > 1e-3


def test_step_up_transformer_in_the_generator_record(valley):
    """The hydro unit moved to its high-voltage bus, with the transformer folded into its record."""
    unit, transformer, flow = valley.generators[-1], valley.branches[-1], powersim.power_flow(valley)
    v = dict(zip(flow.buses, flow.vm * np.exp(1j * flow.va), strict=True))
    delivered = v[4] / transformer.tap * np.conj((v[2] - v[4] / transformer.tap) / transformer.impedance)
    moved = replace(
        unit, bus=4, regulated_bus=None, power=delivered, step_up_impedance=0.002 + 0.12j, step_up_ratio=1.025
    )
    buses = tuple(bus for bus in valley.buses if bus.number != 2)
    folded = replace(
        valley, buses=buses, branches=valley.branches[:-1], generators=(*valley.generators[:-1], moved)
    )
    first, second = (
        powersim.simulate(c, [powersim.Fault(5, 1, 1.1)]).traces.values for c in (valley, folded)
    )
    assert relative_rms(second, first) < 1e-5


def test_the_manuals_new_model_runs(valley, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text()
    monkeypatch.setitem(MODELS, "EXAC4", None)  # is removed again afterwards
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    values = dict(enumerate((0.02, 0.2, -0.2, 1, 4, 150, 0.02, 6, -5, 0.05)))
    step = [powersim.ReferenceStep(2, "1", 0.01, 1)]
    added = powersim.simulate(fitted(valley, "EXAC4", values), step).traces.select("dw_*").values
    assert relative_rms(added, powersim.simulate(valley, step).traces.select("dw_*").values) < 1e-3


def test_falling_saturation_is_turned_round(valley):
    events = [powersim.ReferenceStep(2, "1", 0.1, 0.1)]
    falling, rising = (
        powersim.simulate(fitted(valley, "IEEET1", parameters("IEEET1", SE1=first, SE2=second)), events)
        for first, second in ((0.3, 0.1), (0.1, 0.3))
    )
    assert np.array_equal(falling.traces.values, rising.traces.values) and not rising.notices
    assert "0.3 and 0.1 change places" in falling.notices[0]


@pytest.mark.parametrize(("model", "is_damped"), [("GENCLS", False), ("GENROU", True)])
def test_psse_takes_a_power_at_every_shaft_but_the_classical(valley, model, is_damped):
    """P / (1 + dw) acts as a damping D equal to the loading, which adds P / 4H to each swing's decay."""
    values = parameters(model, D=0.0)
    units = [replace(unit, devices=device("GENCLS", {"H": 0, "D": 0})) for unit in valley.generators[:-1]]
    hydro = replace(valley.generators[-1], devices=device(model, values))
    case = replace(valley, generators=(*units, hydro))
    psse, textbook = (
        powersim.find_modes(replace(case, strict_psse=s)).modes[0].eigenvalue for s in (True, False)
    )
    loading = hydro.power.real * case.base_mva / hydro.base_mva
    assert (textbook - psse).real == pytest.approx(
        is_damped * loading / (4 * values["H"]), rel=0.05, abs=1e-9
    )


def test_a_dc_exciter_without_vrmax_has_its_ceiling_at_e2(valley):
    case = fitted(valley, "IEEET1", parameters("IEEET1", VRMAX=0.0))
    psse, textbook = (
        powersim.simulate(
            replace(case, strict_psse=s), [powersim.ReferenceStep(2, "1", 1, 0)], signals=["efd"]
        )
        for s in (True, False)
    )
    assert psse.traces["efd_2_1"][-1] == pytest.approx(TYPICAL["IEEET1"]["E2"], abs=1e-4)
    assert textbook.traces["efd_2_1"][-1] > 5


@pytest.mark.parametrize(
    ("strict_psse", "partner", "gains"), [(True, 0, (0.6, 0)), (False, 0, (1, 0)), (True, 2, (0.6, 0.2))]
)
def test_ieeeg1s_fractions_scale_its_gain(valley, strict_psse, partner, gains):
    """Two units at one bus, of which the second has no governor but may be the first's other shaft."""
    fractions = dict.fromkeys(("K4", "K5", "K6", "K7", "K8"), 0.0) | {"K1": 0.25, "K2": 0.2, "K3": 0.35}
    values = parameters("IEEEG1", JBUS=partner, M="2", PMAX=2.0, **fractions)
    *others, first, second = split(valley, [device("IEEEG1", values), {}]).generators
    second = replace(second, devices={slot: second.devices[slot] for slot in ("machine", "exciter")})
    case = replace(valley, generators=(*others, first, second), strict_psse=strict_psse)
    traces = powersim.simulate(
        case, [powersim.LoadStep(5, 5, 0, 1)], duration=90, signals=["dw", "pm"]
    ).traces
    found = [np.diff(traces[f"pm_2_{k}"][[0, -1]])[0] / first.base_mva / traces["dw_2_1"][-1] for k in "12"]
    assert found == pytest.approx([-values["K"] * gain for gain in gains], rel=1e-3, abs=1e-9)
