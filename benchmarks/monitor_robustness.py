"""The default monitor where things are not as in training: python -m benchmarks.monitor_robustness [PART...]

The parts are scores, changes, dropouts, phases, scarce and two that need --data: trips, on the grids of
monitor_accuracy, and wide, on those of oscillation_data.
"""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import wam
from benchmarks.monitor_accuracy import GRID, NO_EVENTS, SEEN, all_horizons, generated, score
from benchmarks.monitor_tables import header, row
from benchmarks.oscillation_data import CASES
from benchmarks.parts import run_parts

FAULTS = {"none": None, "line_trip": None, "load_step": None}
# The adaptation was tuned on other seeds of all but the last two.
CHANGES = {
    "None": {},
    "Load 0.55 to 0.7, tie flow reversed": {
        "operating_point": {"load_level": [0.55, 0.7], "tie_flow": {"area": 1, "mw": [-300, -100]}}
    },
    "Inertia times 0.6 to 0.7": {"parameters": {"machine": {"H": [0.6, 0.7]}}},
    "Every speed 20 ms late, untold": {"measurement": {"delay": 0.02}},
    "Delays of 0 to 50 ms, untold": {"measurement": {"delay": [0, 0.05]}},
    "Five times the noise": {"measurement": {"noise": {"dw": 1e-4}}},
    "Inertia times 1.3 to 1.5, and 1% ambient load noise": {
        "parameters": {"machine": {"H": [1.3, 1.5]}},
        "ambient": {"deviation": 0.01},
    },
    "A PRBS of 0.03 p.u. held for 0.13 s": {"prbs": {"amplitude": 0.03, "hold": 0.13}},
    "Exciter gain times 0.5 to 0.6": {"parameters": {"exciter": {"KA": [0.5, 0.6]}}},
    "Stabilizer gain times 1.5 to 2, and twice the noise": {
        "parameters": {"stabilizer": {"KS": [1.5, 2.0]}},
        "measurement": {"noise": {"dw": 4e-5}},
    },
}


@cache
def trained():
    records = generated(count=SEEN + 400, seed=31)
    return wam.train(records[:SEEN], horizon=10), records[SEEN:]


def scores(_):
    monitor, records = trained()
    records = [monitor.targets_first(record) for record in records]
    header("Predictor", "MSE, 1 step", "10 steps", "All samples, 1", "10")
    row("Default monitor", *score(all_horizons(monitor), records, 4))
    row("ARX", *score(lambda record: monitor.arx.predict(record.values), records, 4))


def changes(_):
    monitor = trained()[0]
    header(
        "Change", "MSE / ARX's, 1 step", "10 steps", "Coverage", "False alarms in 1 h", "Faults", "Unfamiliar"
    )
    for name, change in CHANGES.items():
        calm = generated(count=12, seed=33, duration=300, events=NO_EVENTS, **change)
        result = wam.evaluate(monitor, calm)
        faults = wam.evaluate(monitor, generated(count=200, seed=39, events=FAULTS, **change))
        shares = [result.mse("monitor", h) / result.mse("ARX", h) for h in (1, 10)]
        unfamiliar = np.mean([monitor.predict(r.part(0, 6000)).state == "unfamiliar" for r in calm])
        row(name, *shares, result.coverage, result.false_alarms, faults.detected("fault"), unfamiliar)


def dropouts(_):
    """Every channel is lost. The alarm counts if it comes within 100 ms of data that follows the onset."""
    monitor, records = trained()
    faults, calm = ([r for r in records if r.labels["kind"] == kind][:60] for kind in ("fault", "none"))

    def alarmed(record, start, length, onset):
        values = record.values[: max(start + length, onset) + 10].copy()
        values[max(start, 0) : start + length] = np.nan
        return monitor.predict(values).alarm[onset:].any()

    onsets = [int(np.searchsorted(r.t, r.switch_times[0], side="right")) for r in faults]
    header(
        "Dropout, ms", "Ends 30 ms before the fault", "Ends 20 ms into it", "Begins with it", "Calm, alarmed"
    )
    for length in (3, 11, 20, 30, 50, 100):
        shares = [
            np.mean([alarmed(r, k + shift, length, k) for r, k in zip(faults, onsets, strict=True)])
            for shift in (-3 - length, 2 - length, 0)
        ]
        false = [alarmed(r, start, length, 0) for r in calm for start in (150, 240, 333, 707)]
        row(10 * length, *shares, f"{sum(false)} of {len(false)}")


def phases(_):
    monitor, records = trained()
    calm, after = [], []
    for record in records:
        forecast, later = monitor.predict(record), monitor.targets_first(record).values[10:, :4]
        inside = ((forecast.low[:-10] <= later) & (later <= forecast.high[:-10])).mean(axis=1)
        event = np.searchsorted(record.t, record.switch_times.min(initial=10.0), side="right")
        calm += list(inside[40 : (event - 11) // 20 * 20].reshape(-1, 20))
        after += list(inside[event : event + 20])
    header(
        "Coverage 10 steps ahead, at the worst phase of the bit", "At the best", "In the 0.2 s after an event"
    )
    row(np.mean(calm, axis=0).min(), np.mean(calm, axis=0).max(), np.mean(after))


def scarce(_):
    records, rng = generated(count=340, seed=5), np.random.default_rng(0)
    header("Records", "MSE / ARX's, median of 20 draws, 1 and 10 steps", "", "Worst", "")
    for count in (3, 6, 12):
        draws = [[records[k] for k in rng.choice(300, count, replace=False)] for _ in range(20)]
        results = [wam.evaluate(wam.train(seen), records[300:]) for seen in draws]
        shares = [[r.mse("monitor", h) / r.mse("ARX", h) for h in (1, 10)] for r in results]
        row(count, *np.median(shares, axis=0), *np.max(shares, axis=0))


def trips(arguments):
    """A trip's size is the most that it moves any speed, against the same scenario without it."""
    header(
        "Grid", "Trips of 3 times the noise or more", "Alarmed", "Within 100 ms", "False alarms", "In hours"
    )
    for name in ("ieee39", "wecc179") if arguments.data else ():
        with tempfile.TemporaryDirectory() as folder:
            study = Path(folder) / "study.toml"
            study.write_text(GRID.format(stem=(arguments.data / "andes" / name / name).resolve().as_posix()))
            monitor = wam.train(generated(study, count=SEEN))
            tripped, untouched = (
                generated(study, count=300, seed=37, events=dict.fromkeys(others))
                for others in (("none", "fault"), ("line_trip", "fault"))
            )
        twins, delays = {r.labels["scenario"]: r for r in untouched}, []
        for record in tripped:
            twin, alarm = twins.get(record.labels["scenario"]), monitor.predict(record).alarm
            after = record.t > record.switch_times[0]
            if twin is not None and np.nanmax(np.abs(record.truth - twin.truth)) >= 3 * 2e-5:
                delays.append(record.t[alarm & after].min(initial=np.inf) - record.switch_times[0])
        calm, soon = wam.evaluate(monitor, untouched), np.mean(np.array(delays) <= 0.1)
        row(name, len(delays), np.isfinite(delays).mean(), soon, calm.false_alarms, calm.calm_seconds / 3600)


def wide(arguments):
    header(
        "Grid", "Driven by", "Channels", "MSE / ARX's, 1 step", "10 steps", "All samples, 1", "10", "Coverage"
    )
    for name in ("nordic44", "WECC 240") if arguments.data else ():
        raw, dyr = ((arguments.data / path).resolve().as_posix() for path in CASES[name])
        for driver, change in {"PRBS": {}, "Load noise": {"prbs": None, "ambient": {}, "rate": 30}}.items():
            with tempfile.TemporaryDirectory() as folder:
                study = Path(folder) / "study.toml"
                study.write_text(GRID.replace("{stem}.raw", raw).replace("{stem}.dyr", dyr).format())
                records = generated(study, count=SEEN + 60, seed=38, operating_point=None, **change)
            monitor = wam.train(records[:SEEN], horizon=10)
            unseen, targets = [monitor.targets_first(r) for r in records[SEEN:]], len(monitor.targets)
            ours = score(all_horizons(monitor), unseen, targets)
            theirs = score(lambda record, arx=monitor.arx: arx.predict(record.values), unseen, targets)
            row(name, driver, len(monitor.channels), *ours / theirs, wam.evaluate(monitor, unseen).coverage)


if __name__ == "__main__":
    run_parts(__doc__, scores, changes, dropouts, phases, scarce, trips, wide)
