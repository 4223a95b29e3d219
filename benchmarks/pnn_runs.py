"""What the two experiments of Liu, Tan and He share: the contenders, repeated runs and their analysis."""

import argparse
import json
import multiprocessing
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import f_oneway
from threadpoolctl import threadpool_limits

from powersim.support.terminal import print_table
from powersim.support.workers import core_count

PAPER = {f"{method}, paper": {"method": method, "recipe": "paper"} for method in ("pso-lm", "bfe-lm", "bpnn")}


def parse(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=core_count())
    parser.add_argument("--keep", type=Path, help="a folder that keeps finished runs, to resume from")
    return parser.parse_args()


def timed_fit(model, x, y):
    """The fit's processor time on one thread, in seconds."""
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(x, y)
        return time.process_time() - start


def _kept(run, data, folder, seed):
    path = folder and folder / f"{seed}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    result = run(data, seed)
    if path:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return result


def repeat(run, arguments):
    """`run(data, seed)` gives {contender: {figure: value}}, and this the same with arrays over the runs."""
    work = partial(_kept, run, arguments.data, arguments.keep)
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        runs = pool.map(work, range(arguments.runs), chunksize=1)
    return {
        name: {key: np.array([r[name][key] for r in runs]) for key in figures}
        for name, figures in runs[0].items()
    }


def report(title, results, keys, digits):
    """Means and standard deviations, and a one-way analysis of variance of the paper's three methods."""

    def cell(values):
        return "" if values is None else f"{values.mean():.{digits}f} +- {values.std(ddof=1):.{digits}f}"

    rows = [[name, *(cell(figures.get(key)) for key in keys)] for name, figures in results.items()]
    rows.append(
        ["ANOVA p", *(f"{f_oneway(*(results[name][key] for name in PAPER)).pvalue:.1e}" for key in keys)]
    )
    print_table(title, ["", *keys], rows)
