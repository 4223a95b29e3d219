"""The swarm recipe on unseen data: python -m benchmarks.swarm_recipe [--data DATA] [PART...]

The parts are prbs, studies and recordings; all run by default. DATA is that of benchmarks.monitor_accuracy.
"""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np

import wam
from benchmarks.monitor_accuracy import GRID, RECORDINGS, SEEN, generated
from benchmarks.monitor_tables import header, row, timed
from benchmarks.parts import run_parts
from wam.comparison.estimates import baseline_scores
from wam.recordings import redundant_channels

RIVALS = ("straight line", "conditioning alone", "monitor", "ARX")


def prbs(_):
    """The paper's budget on one clean record: medians of 30 trials, with the MSE over the last sample's."""
    header(
        "Seed", "Mean ARE", "ARX's", "Straight line", "Conditioning alone", "Step 1", "Step 2", "Floor", "ARX"
    )
    for seed in (0, 11, 12, 13, 14):
        experiment = wam.compare(optimizers=["pso-qi"], recipes=["swarm"], seed=seed).first
        ours = np.median(experiment.first_point()["pso-qi"].scores[:, 1].mean(axis=-1), axis=0)
        known = {
            name: scores[0, 1].mean(axis=-1) for name, scores in baseline_scores(experiment.tasks).items()
        }
        mse = np.array([*(known[name][0] for name in RIVALS[:2]), *ours[:, 0], known["ARX"][0]])
        row(seed, ours[1, 1], known["ARX"][1], *(mse / known["last sample"][0]))


def report(name, seen, unseen, horizon, **options):
    monitor, seconds = timed(lambda: wam.train(seen, recipe="swarm", horizon=horizon, **options))
    result, steps = wam.evaluate(monitor, unseen), monitor.predictor.search[1]
    shares = [result.mse(rival) / result.mse("last sample") for rival in RIVALS]
    everything = result.mse(over="all samples") / result.mse("last sample", over="all samples")
    swarming = sum(search.curve_seconds[-1] for search in (steps.search1, *steps.search2))
    row(name, horizon, *shares, everything, result.coverage, swarming, seconds)


def begin():
    print("\nMSE over the last sample's")
    header("Data", "Horizon", *RIVALS, "Monitor, all samples", "Coverage", "Swarming, s", "Training, s")


def studies(arguments):
    begin()
    datasets = {"kundur-mixed": generated(seed=5)}
    if arguments.data:
        with tempfile.TemporaryDirectory() as folder:
            study = Path(folder) / "study.toml"
            study.write_text(GRID.format(stem=(arguments.data / "andes/ieee39/ieee39").resolve().as_posix()))
            datasets["ieee39"] = generated(study, seed=5)
    wam.train(datasets["kundur-mixed"][:2], recipe="swarm", iterations=1)  # loads the kernels
    for name, records in datasets.items():
        for horizon in (1, 10):
            report(name, records[:SEEN], records[SEEN:], horizon)
    records = datasets["kundur-mixed"]
    report("kundur-mixed, 1000 iterations", records[:SEEN], records[SEEN:], 1, iterations=1000)


def recordings(arguments):
    begin()
    for name, targets in RECORDINGS.items() if arguments.data else ():
        record = wam.load_recordings(arguments.data / "recordings" / f"{name}.csv")[0]
        record = record.select(record.match(targets))
        idle = redundant_channels(record.values, record.channels)
        distinct = record.select([channel for channel in record.channels if channel not in idle])
        parts = {name: distinct}
        if name == "isone_oscillation":  # whose two glitches are almost all of any score
            parts["without Sub:12"] = distinct.select([c for c in distinct.channels if "Sub:12" not in c])
        for (title, part), horizon in product(parts.items(), (1, 6)):
            report(title, *wam.hold_out(wam.load_recordings(part), 0.3), horizon, targets="*")


if __name__ == "__main__":
    run_parts(__doc__, prbs, studies, recordings)
