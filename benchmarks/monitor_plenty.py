"""The default monitor against a GRU, with 6,000 records: python -m benchmarks.monitor_plenty

Each trains in a process of its own, from the same file, and is scored on 600 other records. Times are CPU
seconds, reading included. It takes about a quarter of an hour. Nothing was tuned on these seeds.
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import powersim
import wam
from benchmarks.monitor_accuracy import HORIZONS, UNIT, all_horizons, generated, score
from benchmarks.monitor_tables import header, row
from wam.evaluation.masks import Group, groups_of
from wam.learning.series import ahead

RECORDS, BIT = 6000, 20


def fit_monitor(recordings, *_):
    wam.train(recordings[:2], steps=10)  # loads the kernels
    return lambda: all_horizons(wam.train(recordings))


def fit_gru(recordings, targets, inputs):
    import torch

    from benchmarks.monitor_gru import fit_carried_gru

    torch.set_num_threads(1)  # more would spend CPU time on waiting
    return lambda: fit_carried_gru(recordings, targets, inputs, HORIZONS)


def floor(predict, recordings):
    """The part of the ten-step MSE that the next PRBS bit explains, by a regression at each phase."""
    errors = np.array([predict(r)[:, -1] - ahead(r.reference[:, :4], [10])[:, 0] for r in recordings])
    coming = np.array([ahead(r.values[:, 4:], [9])[:, 0] for r in recordings])
    counted = np.array([groups_of(r, 4, [10])[:, 0, 0] == Group.HEADLINE for r in recordings])
    explained = 0.0
    for phase in range(BIT):
        x, y = (values[:, phase::BIT][counted[:, phase::BIT]] for values in (coming, errors))
        explained += np.sum((x @ np.linalg.lstsq(x, y)[0]) ** 2)
    return explained / (4 * counted.sum()) / UNIT


def contend(prepare, path):
    recordings = wam.load_recordings(path).stable()[:RECORDS]
    targets, inputs = recordings[0].match("dw_*"), recordings[0].match("dvref_*")
    fit, start = prepare(recordings, targets, inputs), time.process_time()
    predict = fit()
    cost = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    unseen = [record.select(targets + inputs) for record in generated(count=600, seed=22)]
    return *score(predict, unseen, len(targets)), floor(predict, unseen), *cost


def main():
    header("Predictor", "MSE, 1 step", "10 steps", "All samples, 1", "10", "Floor, 10", "CPU s", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.h5"
        powersim.generate("kundur-mixed", path, count=round(1.15 * RECORDS), seed=21)
        for name, prepare in {"GRU, 96 units": fit_gru, "Default monitor": fit_monitor}.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                row(name, *(f"{cell:.4g}" for cell in pool.apply(contend, (prepare, path))))


if __name__ == "__main__":
    main()
