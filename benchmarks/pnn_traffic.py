"""Traffic flow: python -m benchmarks.pnn_traffic FLOWS.csv

The table has a time column and five neighbouring detectors' five-minute flows, for three weeks. The middle
one's next flow, from 10:00 to 15:00, is predicted from five records of all five. The first two weeks train
and the third tests: each weekday apart, as in the paper, and all weekdays pooled.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.pnn_runs import PAPER, parse, repeat, report, timed_fit
from wam.pnn import PNNRegressor
from wam.pnn.tables import regression_errors
from wam.recordings import load_recordings

WINDOW = 5
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri"]


class LastSample:
    def fit(self, x, y):
        pass

    def predict(self, x):
        return x[:, 2, -1]


def run(path, seed):
    flows = load_recordings(path)[0]
    x, y = sliding_window_view(flows.values, WINDOW, axis=0)[:-1], flows.values[WINDOW:, 2]
    time = flows.rows.origin + pd.to_timedelta(flows.t[WINDOW:], "s").round("s")
    usable = (time.hour >= 10) & (time.hour < 15) & np.isfinite(x).all(axis=(1, 2)) & np.isfinite(y)
    testing = flows.t[WINDOW:] >= 14 * 86400
    groups = {day: time.day_of_week == k for k, day in enumerate(DAYS)} | {"pooled": time.day_of_week < 5}
    models = {name: PNNRegressor(seed=seed, **settings) for name, settings in PAPER.items()}
    models["pso-lm, default"] = PNNRegressor(seed=seed)
    flatten = FunctionTransformer(lambda x: x.reshape(len(x), -1))
    models["ridge"] = make_pipeline(flatten, RidgeCV(np.logspace(-2, 7, 37)))
    models["last sample"] = LastSample()
    results = {}
    for name, model in models.items():
        figures = results[name] = {}
        for group, rows in groups.items():
            train, test = usable & rows & ~testing, usable & rows & testing
            figures[f"seconds {group}"] = timed_fit(model, x[train], y[train])
            errors = regression_errors(y[test], model.predict(x[test]))
            figures |= {f"{key} {group}": value for key, value in errors.items()}
        for key in ("mpae", "rmse", "seconds"):
            figures[f"{key} mean"] = np.mean([figures[f"{key} {day}"] for day in DAYS])
    return results


if __name__ == "__main__":
    results = repeat(run, parse(__doc__))
    for key, title, digits in [("rmse", "RMSE", 2), ("mpae", "MPAE", 4)]:
        report(title, results, [f"{key} {group}" for group in (*DAYS, "mean", "pooled")], digits)
    report("One fit", results, ["seconds mean", "seconds pooled"], 3)
