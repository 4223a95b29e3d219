import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from powersim import InputError
from wam.cli import app
from wam.pnn import Settings, TableModel

QUICK = Settings(steps=200, members=1, iterations=5)
STORED = Path(__file__).parents[1] / "fixtures" / "pnn_v1.h5"


def wam(*arguments):
    result = CliRunner().invoke(app, ["pnn", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def ramps(count=120):
    rng, t = np.random.default_rng(0), np.array([0, 0.1, 0.3, 0.6, 1])
    rising = np.arange(count) % 2
    frame = pd.DataFrame(
        np.where(rising[:, None], t, 1 - t) + rng.normal(0, 0.1, (count, 5)), columns=t
    ).round(3)
    return frame.assign(shape=np.where(rising, "rise", "=fall"))


def flows(count=400):
    upstream = 100 + 10 * np.random.default_rng(0).normal(size=count)
    time = pd.date_range("2024-03-01", periods=count, freq="5min")
    return pd.DataFrame({"time": time, "101": upstream, "102": np.roll(upstream, 2)})


def test_rows_as_samples(tmp_path):
    frame, table, model, out = ramps(), tmp_path / "a.csv", tmp_path / "m.h5", tmp_path / "out.csv"
    frame.to_csv(table, index=False)
    summary = json.loads(
        wam(
            "train",
            table,
            "--target",
            "SHAPE",
            "-o",
            model,
            "--steps",
            200,
            "--plot",
            tmp_path / "w.png",
            "--json",
        )
    )
    assert (summary["task"], summary["inputs"], summary["samples"]) == ("classification", 5, 120)
    assert TableModel.load(model).estimator.network_.t.tolist() == [0, 0.1, 0.3, 0.6, 1]
    assert (tmp_path / "w.png").stat().st_size > 10_000
    scores = json.loads(wam("evaluate", model, table, "--json"))
    assert (scores["accuracy"], scores["baseline"]["accuracy"]) == (1, 0.5)

    frame.iloc[3, 2] = np.nan
    frame.iloc[:, ::-1].to_csv(table, index=False, sep=";", decimal=",")
    wam("predict", model, table, "-o", out)
    assert out.read_text().split()[:6] == ["prediction", "'=fall", "rise", "'=fall", "nan", "'=fall"]


def test_a_table_with_no_header(tmp_path):
    frame = ramps().assign(leak=np.arange(120) % 2, shape=np.arange(120) % 2)
    frame.to_csv(tmp_path / "a.csv", index=False, header=False)
    model = TableModel.train(tmp_path / "a.csv", "-1", ["1-5"], settings=QUICK)
    assert (model.target, len(model.inputs), model.estimator.task) == ("column 7", 5, "classification")
    np.testing.assert_array_equal(model.predict(tmp_path / "a.csv"), frame["leak"])


def test_a_time_series(tmp_path):
    frame, table, model, out = flows(), tmp_path / "a.csv", tmp_path / "m.h5", tmp_path / "out.csv"
    kept = frame.drop(range(100, 150))
    kept.to_csv(table, index=False)
    assert "linear" in wam(
        "train", table, "--target", "102", "--window", 4, "-o", model, "--plot", tmp_path / "w.svg"
    )
    scores = json.loads(wam("evaluate", model, table, "--json"))
    assert scores["samples"] == 350 - 2 * 4  # no window or target reaches into the gap
    assert scores["rmse"] < 1e-3 < 10 < scores["baseline"]["rmse"]
    wam("predict", model, table, "-o", out)
    predicted = pd.read_csv(out, parse_dates=["timestamp"])
    assert len(predicted) == len(kept) and predicted["timestamp"][0] == frame["time"][1]
    np.testing.assert_allclose(predicted["prediction"][3:99], frame["102"][4:100], atol=1e-3)
    frame[::2].to_csv(table, index=False)
    with pytest.raises(InputError, match="sample rate"):
        TableModel.load(model).predict(table)


def test_an_unevenly_sampled_series(tmp_path):
    t = np.random.default_rng(0).exponential(0.02, 600).cumsum()
    pd.DataFrame({"t": t, "x": np.sin(t)}).to_csv(tmp_path / "a.csv", index=False)
    scores = TableModel.train(tmp_path / "a.csv", "x", window=8, settings=QUICK).evaluate(tmp_path / "a.csv")
    assert scores["samples"] == 592 and scores["rmse"] < 0.9 * scores["baseline"]["rmse"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "nothing"}, "missing 'nothing'"),
        ({"target": "102", "inputs": ["z*"]}, "no column"),
        ({"target": "time", "window": 3}, "is the time"),
        ({"target": "102", "window": 399}, "too little data"),
        ({"target": "102", "window": 10**9}, "past the limit"),
    ],
)
def test_a_mistake_is_named(tmp_path, arguments, message):
    flows().to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=message):
        TableModel.train(tmp_path / "a.csv", **arguments)


def test_a_model_of_format_version_1_still_opens(tmp_path):
    (tmp_path / "a.csv").write_text("0.0,0.1,0.3,0.6,1.0,note\n0,0.1,0.3,0.6,1,a\n1,0.9,0.7,0.4,0,b\n")
    model = TableModel.load(STORED)
    assert model.predict(tmp_path / "a.csv").tolist() == ["rise", "=fall"]
    assert model.estimator.predict_proba([[0.5] * 5])[0, 0] == pytest.approx(0.1794421609, abs=1e-9)
