"""The physics in docs/results.md: python -m benchmarks.validation DATA

DATA holds the folders andes/, psse/ and psse_checkpoints/.

The PSS/E traces are 20 s after a line trip, or a reference step for STAB1, PSS2A and PSS2B. Those of SCRX,
ESST4B and GGOV1 are 21 to 25 rows of runs through a bolted fault, and SCRX's clearing time was inferred. The
files for those and for PSS2A and PSS2B were retyped from their sources' numbers.

The runs beside ANDES avoid what it does differently: EXAC2's TR, its start unless KL = KH, ESST4B's limits,
and a compensator that starts away from the terminal voltage.

These limits act in a reference run. The block diagrams' tests alone cover the others.

- VRMAX of EXST1, ESST1A, EXAC1 and the DC exciters, though not EXDC2's fall with the voltage.
- VIMAX of EXST1 and ESST3A, ESST3A's VMMAX, SCRX's EMAX, EXAC2's VLR and ESAC1A's VAMAX.
- ST2CUT's output limits, PSS2B's input limits and GAST's AT. Only stabilizer inputs 1 and 3 have a trace.
- Of the plants, all but REGCA1's KHV and IOLIM; REECB1's PFFLAG and limits on power; REECA1's THLD, THLD2 and
  tables; REPCA1's metered branch, VFRZ and droop; REGFMA1's EMAX, EMIN, PMIN and QMIN; and CSVGN1's limits.
"""

import re
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import powersim
from powersim.models import MODELS
from tests.simulator import plant_comparisons as plants
from tests.simulator.comparisons import (
    ANDES_CASES,
    PSSE_CHECKPOINTS,
    PSSE_TRACES,
    STEPPED_AS_PSSE,
    andes_case,
    errors_by_psses_method,
    psse_errors,
    relative_rms,
    speed_error,
    static_errors,
    with_device,
    without_output_limit,
)

_KINDS = ("angle", "voltage", "power", "speed", "field")
_LIMIT = re.compile("MAX|MIN|LIM$|GAST AT| (U[OC]|VELM|ROPEN|RCLOSE|VR[12]|[VI]LR|LDREF|ASET|VC[UL])$")
_MACHINE = "'GENROU' 1 8 0.03 0.4 0.05 6.5 {} 1.8 1.7 0.3 0.55 0.25 0.2 0.0392 0.2227 /"
# Models with no stored trace, which ANDES runs here at bus 102 of the three-bus grid.
LIVE_MODELS = {
    "IEEET1": "0.02 60 0.05 6 -6 1 0.5 0.06 1 0 2 0.1 3 0.3",
    "EXDC2": "0.02 20 0.02 2 1 5.2 -4.16 1 0.83 0.0754 1.246 0 2 0.1 3 0.3",
    # ANDES starts at rest only where KL = KH, ignores TR, and may limit the amplifier by VRMAX and VRMIN.
    "EXAC2": "0 0.5 0.2 200 0.03 20 -18 5 20 -18 0.7 0.6 0.6 0.03 0.9 0.2 0.4 1 9 3 0.03 4 0.1",
    "ESST3A": "0.02 0.2 -0.2 8 1 5 100 0.02 10 -10 0.9 4 0.5 5.5 0.1 0.08 3.8 20 0.4 1 0",
    # ANDES's integrals track their limits where ours stop, so these limits are out of reach.
    "ESST4B": "0.02 4 3 9 -9 0.02 0.9 0.6 9 -9 0.1 6 0.5 7.5 0.1 0.08 20",
    # ANDES starts at rest only where the compensator starts at the terminal voltage.
    "IEEEVC": "-0.008089225 -0.1 /\n102 'IEEET1' 1 0.02 60 0.05 6 -6 1 0.5 0.06 1 0 2 0.1 3 0.3",
    "IEESGO": "0.1 0.05 0.15 0.3 8 0.4 20 0.7 0.43 1.2 0",
    # Cross-compound, with the fractions that the power flow has.
    "IEEEG1": "101 1 20 0.2 0.05 0.15 1 -1 3 0 0.3 0.29473 0 7 0.1 0.30527 0.5 0 0.3 0 0 0",
}


def _join_shafts(system):
    """ANDES's reader drops the second machine, and its turbine's base would be that of both together."""
    if system.IEEEG1.n:
        system.IEEEG1.syn2.v[0], system.IEEEG1.Tn.v[0] = system.GENROU.idx.v[0], 100.0


def live_error(data, model):
    from benchmarks.grids import andes_run

    raw = data / "psse/GENROU/ThreeBusMulti.raw"
    with tempfile.TemporaryDirectory() as folder:
        dyr = Path(folder) / "case.dyr"
        dyr.write_text(
            f"101 {_MACHINE.format(20)}\n102 {_MACHINE.format(0)}\n102 '{model}' 1 {LIVE_MODELS[model]} /"
        )
        case = powersim.load_case(raw, dyr, strict_psse=False)
        traces = powersim.simulate(case, [powersim.Fault(103, 1, 1.08, 0.01)], duration=4).traces
        return relative_rms(traces.values, andes_run(raw, dyr, 103, 0.001, traces.t, _join_shafts)[1])


def _lifted(case, model, limit):
    layout, lifted = MODELS[model], -99.0 if re.search("MIN|^UC|CLOSE|^VR2|^VCL", limit) else 99.0
    place = layout.parameters.index(limit)

    def change(device):
        values = (*device.parameters[:place], lifted, *device.parameters[place + 1 :])
        return replace(device, parameters=values) if device.model == model else device

    return with_device(case, layout.slot, change)


@contextmanager
def noting_limits(reached):
    """Repeat each run with each limit lifted in turn, and note by model those that made a difference."""
    simulate = powersim.simulate

    def noting(case, *events, **options):
        run = simulate(case, *events, **options)
        for model in case.model_names:
            limits = {name for name in MODELS[model].parameters if _LIMIT.search(f"{model} {name}")}
            for limit in limits - reached[model]:
                free = simulate(_lifted(case, model, limit), *events, **options).traces.values
                if np.abs(free - run.traces.values).max() > 2e-3 * np.ptp(free, axis=0).max() > 0:
                    reached[model].add(limit)
        return run

    with mock.patch("powersim.simulate", noting):
        yield


def row(*cells):
    print("|", " | ".join("" if c is None else f"{c:.1e}" if isinstance(c, float) else c for c in cells), "|")


def andes_table(data, reached):
    for name in ANDES_CASES:
        paths = [data / "andes" / name / f"{kind}.csv" for kind in ("fault", "trip", "prbs")]
        with noting_limits(reached):
            errors = [f"{speed_error(andes_case(data, name), p):.3%}" if p.exists() else "" for p in paths]
        strict = speed_error(andes_case(data, name, strict_psse=True), paths[0])
        row(name, *errors, *static_errors(data, name), f"{strict:.0%}")
    folder = data / "andes/kundur_pss"
    lifted = speed_error(without_output_limit(andes_case(data, "kundur_pss")), folder / "fault.csv")
    print(f"kundur_pss fault without EXST1's output limit: {lifted:.3%}")
    for solver in ("fast", "DOP853"):
        error = speed_error(powersim.load_case("kundur"), folder / "prbs_bookloads.csv", solver=solver)
        print(f"built-in kundur, {solver}: {error:.3%}")


def psse_table(data, reached):
    for name in (*PSSE_TRACES, *PSSE_CHECKPOINTS):
        with noting_limits(reached):
            errors = psse_errors(data, name)
        row(name, *map(errors.get, _KINDS), psse_errors(data, name, strict_psse=False).get("angle"))
    for name in STEPPED_AS_PSSE:
        row(f"{name} by PSS/E's method", *map(errors_by_psses_method(data, name).get, _KINDS))


def live_table(data, reached):
    for model in LIVE_MODELS:
        with noting_limits(reached):
            row(model, f"{live_error(data, model):.3%}")


def plants_table(data):
    errors = {name: plants.plant_errors(data, name) for name in plants.PLANT_TRACES}
    errors |= {"two plants": plants.two_plants_errors(data), "CSVGN1": plants.svc_errors(data)}
    for name in plants.GRID_FORMING_EVENTS:
        errors[name], errors[f"{name}, away from switchings"] = plants.grid_forming_errors(data, name)
    for name, own in errors.items():
        row(name, *map(own.get, (*_KINDS[:4], "plants' power")))


def main(data):
    plants_table(data)
    for table in (andes_table, psse_table, live_table):
        table(data, reached := defaultdict(set))
        print("Limits reached:", {model: sorted(limits) for model, limits in reached.items() if limits})


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
