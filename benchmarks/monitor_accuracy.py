"""The default monitor on unseen records: python -m benchmarks.monitor_accuracy [--data DATA] [PART...]

The parts are peers, watch, ablation, studies and recordings; all run by default. DATA holds
andes/NAME/NAME.raw and NAME.dyr for ieee39 and wecc179, and the five files of recordings/.
Nothing was tuned on the seeds used here.
"""

import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np

import powersim
import wam
from benchmarks.monitor_peers import fit_echo_state, fit_gru
from benchmarks.monitor_tables import header, row, timed
from benchmarks.parts import run_parts
from wam.evaluation.masks import Group, groups_of
from wam.learning.series import ahead
from wam.monitor.samples import draw_samples
from wam.monitor.settings import Part
from wam.recordings import redundant_channels

UNIT = 3.5e-4**2
SEEN, UNSEEN, HORIZONS = 120, 60, (1, 2, 5, 10)
NO_EVENTS = {"fault": None, "line_trip": None, "load_step": None}
GRID = """
case = "{stem}.raw"
dyr = "{stem}.dyr"
operating_point = {{ load_level = [0.95, 1.0] }}
prbs = {{ amplitude = 0.02 }}
measurement = {{ noise = {{ dw = 2e-5 }} }}
[events.none]
[events.fault]
time = [1, 6]
duration = [0.04, 0.1]
reactance = {{ log_uniform = [0.005, 0.1] }}
[events.line_trip]
time = [1, 6]
"""
RECORDINGS = {
    "isone_oscillation": "* F *",
    "alsetlab_one_terminal": "Frequency",
    "toledo_blackout": "*Frequency",
    "powerworld_150_bus": "*Frequency",
    "powerfactory_two_area": "*speed*",
}


def generated(study="kundur-mixed", count=SEEN + UNSEEN, seed=1, **changes):
    """The first `count` usable records, in memory."""
    with tempfile.TemporaryDirectory() as folder:
        study = powersim.load_study(study).changed(count=round(1.15 * count), seed=seed, **changes)
        powersim.generate(study, Path(folder) / "data.h5")
        with powersim.open_dataset(Path(folder) / "data.h5") as dataset:
            return list(wam.load_recordings(dataset).stable()[:count])


def score(predict, recordings, targets):
    """The MSE at the shortest and the longest horizon over the headline's forecasts, and then over all."""
    squares = [(predict(r) - ahead(r.reference[:, :targets], HORIZONS)) ** 2 for r in recordings]
    groups = np.concatenate([groups_of(r, targets, HORIZONS) for r in recordings])
    counted = groups == Group.HEADLINE, groups != Group.UNKNOWN
    return (
        np.hstack([np.mean(np.concatenate(squares), (0, 2), where=rows)[[0, -1]] for rows in counted]) / UNIT
    )


def all_horizons(monitor):
    return lambda recording: monitor.stream().feed_all_horizons(monitor.conform(recording).values)[1]


def fit_arx(samples):
    arx = samples.fit_arx()
    return lambda recording: arx.predict(recording.values)


def peers(_):
    records = generated()
    wam.train(records[:2], steps=10)  # loads the kernels
    monitor, seconds = timed(wam.train, records[:SEEN], clock=time.process_time)
    records, targets = [monitor.targets_first(r) for r in records], len(monitor.targets)
    samples = draw_samples(
        records[:SEEN], monitor.targets, monitor.inputs, HORIZONS, 10**6, np.random.default_rng(0)
    )
    ours = score(all_horizons(monitor), records[SEEN:], targets)
    header("Predictor", "MSE, 1 step", "10 steps", "All samples, 1", "10", "Training, CPU s")
    row("Default monitor", *ours, seconds)
    fits = {
        "Last sample": lambda _: lambda r: r.values[:, None, :targets],
        "ARX": fit_arx,
        "Echo state network (reservoirpy)": fit_echo_state,
        "GRU (PyTorch)": fit_gru,
    }
    for name, fit in fits.items():
        predict, taken = timed(fit, samples, clock=time.process_time)
        row(name, *score(predict, records[SEEN:], targets), taken)


def watch(_):
    records = generated(count=SEEN + 600)
    calm = generated(count=2160, seed=2, events=NO_EVENTS)
    header("Horizon", "Coverage, 60 records", "Coverage, 600 records")
    for horizon in (10, 1):
        monitor = wam.train(records[:SEEN], horizon=horizon)
        result = wam.evaluate(monitor, records[SEEN:])
        row(horizon, wam.evaluate(monitor, records[SEEN : SEEN + UNSEEN]).coverage, result.coverage)
    header("Event", "Count", "Alarm within 100 ms", "Median delay, ms")
    for kind, delays in result.delays.items():
        row(kind, len(delays), result.detected(kind), 1000 * np.median(delays))
    faults = [r for r in records[SEEN:] if r.labels["kind"] == "fault"]
    named = {alarm.recording: alarm.nearest for alarm in reversed(result.alarms)}
    agreed = np.mean([named[r.name] == f"dw_{r.labels['nearest_machine']}" for r in faults])
    print(f"\nThe alarm names the machine that is electrically nearest for {agreed:.0%} of faults")
    quiet = wam.evaluate(monitor, calm)
    print(f"\n{quiet.false_alarms} false alarms in {quiet.calm_seconds / 3600:.1f} undisturbed hours")
    clean = generated("kundur-prbs", count=20)
    for seen in (1, 13):
        are = wam.evaluate(wam.train(clean[:seen]), clean[13:]).errors["monitor"].mean_are.mean()
        print(f"Mean ARE on 7 clean unseen PRBS records, trained on {seen}: {are:.2g}")


def ablation(_):
    records = generated(count=SEEN + 4 * UNSEEN)
    header("Without", "MSE, 1 step", "MSE, 10 steps")
    trials = {"nothing": {}, "nothing, another seed": {"seed": 1}}
    trials |= {part: {"without": [part]} for part in get_args(Part)}
    trials |= {"recurrence": {"recurrences": 1}, "infusion (plain PSO)": {"optimizer": "pso"}}
    for name, options in trials.items():
        result = wam.evaluate(wam.train(records[:SEEN], **options), records[SEEN:])
        row(name, result.mse() / UNIT, result.mse(horizon=10) / UNIT)


def studies(arguments):
    header(
        "Study",
        "MSE / ARX's, 1 step",
        "10 steps",
        "Coverage",
        "Faults in 100 ms",
        "Line trips",
        "Training, s",
    )

    def report(name, records):
        monitor, seconds = timed(wam.train, records[:SEEN])
        result = wam.evaluate(monitor, records[SEEN:])
        shares = [result.mse("monitor", h) / result.mse("ARX", h) for h in (1, 10)]
        row(name, *shares, result.coverage, result.detected("fault"), result.detected("line_trip"), seconds)

    for noise in (5e-6, 1e-4):
        report(f"kundur-mixed, noise {noise:g}", generated(measurement={"noise": {"dw": noise}}))
    report("kundur-mixed, 1% dropouts", generated(measurement={"dropouts": 0.01}))
    for name in ("ieee39", "wecc179") if arguments.data else ():
        with tempfile.TemporaryDirectory() as folder:
            study = Path(folder) / "study.toml"
            study.write_text(GRID.format(stem=(arguments.data / "andes" / name / name).resolve().as_posix()))
            report(name, generated(study))


def ridge_arx(seen, unseen, horizon, lags=20):
    """The MSE of scikit-learn's cross-validated ridge regression on the raw lags."""
    from sklearn.linear_model import RidgeCV

    def design(recording):
        values = recording.values - seen.values.mean()
        padded = np.pad(values, [(lags - 1, 0), (0, 0)], mode="edge")
        x = np.lib.stride_tricks.sliding_window_view(padded, lags, axis=0).reshape(len(values), -1)
        rows = (groups_of(recording, values.shape[1], (horizon,)) == Group.HEADLINE).all(axis=(1, 2))
        return x[rows], ahead(values, [horizon])[rows, 0]

    x, y = design(unseen)
    return np.mean((RidgeCV(np.logspace(-7, 0, 15)).fit(*design(seen)).predict(x) - y) ** 2)


def recordings(arguments):
    if not arguments.data:
        return
    header(
        "Recording", "Targets", "Horizon", "Monitor", "Last sample", "ARX", "scikit-learn ridge", "Coverage"
    )
    for name, targets in RECORDINGS.items():
        record = wam.load_recordings(arguments.data / "recordings" / f"{name}.csv")[0]
        record, distinct = record.select(record.match(targets)), name.startswith("isone")
        if distinct:
            idle = redundant_channels(record.values, record.channels)
            record = record.select(
                [
                    c
                    for c, v in zip(record.channels, record.values.T, strict=True)
                    if c not in idle and np.isfinite(v).all()
                ]
            )
        seen, unseen = wam.hold_out(wam.load_recordings(record), 0.3)
        for horizon in (1, 6):
            result = wam.evaluate(wam.train(seen, targets="*", horizon=horizon), unseen)
            ridge = ridge_arx(seen[0], unseen[0], horizon) if distinct else ""
            mse = map(result.mse, ("monitor", "last sample", "ARX"))
            row(name, len(record.channels), horizon, *mse, ridge, result.coverage)


if __name__ == "__main__":
    run_parts(__doc__, peers, watch, ablation, studies, recordings)
