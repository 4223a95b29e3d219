"""What `wam pnn` does: train on a table, and predict and evaluate on others."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from powersim import InputError
from powersim.formats.tables.names import locate, locate_one
from powersim.formats.tables.reader import read_table
from powersim.formats.tables.table import Table
from powersim.formats.tables.times import find_time
from powersim.formats.tables.writer import number_lines, text_line, write_table
from powersim.support.arrays import Bools, Floats
from powersim.support.errors import require_at_most
from powersim.support.files import PathLike
from wam.pnn.estimators import PNN, Estimator, PNNClassifier, PNNRegressor, restored
from wam.pnn.samples import TableSamples, choose_inputs, labels, rows_as_samples, windows_as_samples
from wam.pnn.settings import FEWEST_SAMPLES, MAX_INPUTS, Settings
from wam.recordings.options import ReadOptions
from wam.recordings.outputs import PNN_PREDICTIONS
from wam.recordings.predictions import wrap_forecasts, write_predictions

MOST_NUMBERED_CLASSES = 10


def regression_errors(actual: Floats, predicted: Floats) -> dict[str, float]:
    """Equations (5) and (6). MPAE leaves out the samples whose actual value is zero."""
    errors, counted = np.abs(predicted - actual), actual != 0
    mpae = np.mean(errors[counted] / np.abs(actual[counted])) if counted.any() else np.nan
    return {"mpae": float(mpae), "rmse": float(np.sqrt(np.mean(errors**2)))}


def _targets(table: Table, samples: TableSamples, target: str) -> tuple[NDArray[Any], Bools]:
    """Each sample's target, and which samples can be learned from or scored."""
    if samples.next is not None:
        y, known = samples.next, np.isfinite(samples.next)
    else:
        y, known = labels(table, locate(table.names, [target], table.source, table.headers)[0])
    return y, known & samples.whole


def _times(samples: TableSamples, rows: Bools) -> Floats | None:
    return samples.times[rows] if samples.times is not None and samples.times.ndim == 2 else samples.times


def _are_classes(y: NDArray[Any]) -> bool:
    if y.dtype.kind != "f":
        return True
    count = len(np.unique(y))
    return count == 2 or (count <= min(MOST_NUMBERED_CLASSES, len(y) / 5) and bool((y == np.round(y)).all()))


@dataclass(frozen=True)
class TableModel:
    """A network and the columns that feed it. Without a `window`, each row is one sample.

    `rate` is that of an evenly sampled series with a time column. `usual` is the baseline's answer: the
    training targets' mean, or the number of their commonest class. It learned from `samples` samples.
    """

    estimator: Estimator
    target: str
    inputs: tuple[str, ...]
    window: int
    rate: float
    usual: float
    samples: int

    @classmethod
    def train(
        cls,
        path: PathLike,
        target: str,
        inputs: Sequence[str] = (),
        window: int | None = None,
        task: Literal["regression", "classification"] | None = None,
        settings: Settings | None = None,
        options: ReadOptions | None = None,
    ) -> Self:
        """`target` is a column's name or number, and `inputs` are globs or ranges such as "1-48"."""
        settings, options = settings or Settings(), options or ReadOptions()
        settings.check()
        if window is not None and window < 1:
            raise InputError(f"the window must be at least 1 sample, not {window}")
        require_at_most("samples in a window", window or 0, MAX_INPUTS)
        table = read_table(path, options)
        column = locate_one(table.names, target, table.source, table.headers)
        names = choose_inputs(table, column, [inputs] if isinstance(inputs, str) else inputs, bool(window))
        samples = (
            windows_as_samples(table, names, window, options, False)
            if window
            else rows_as_samples(table, names)
        )
        y, rows = _targets(table, samples, table.names[column])
        if rows.sum() < FEWEST_SAMPLES:
            raise InputError(
                f"{path} has too little data: {rows.sum()} samples with every input and the target, and "
                f"{FEWEST_SAMPLES} are needed; leave out columns with missing values with `inputs`"
            )
        classify = task == "classification" if task else not window and _are_classes(y[rows])
        if not classify and y.dtype.kind != "f":
            raise InputError(f"{path}: '{table.names[column]}' holds text, which regression cannot predict")
        estimator = (PNNClassifier if classify else PNNRegressor)(**asdict(settings))
        estimator.fit(samples.x[rows], y[rows], _times(samples, rows), in_order=bool(window))
        usual = np.unique(y[rows], return_counts=True)[1].argmax() if classify else y[rows].mean()
        rate = _stated_rate(table, samples, options)
        return cls(estimator, table.names[column], names, window or 0, rate, float(usual), int(rows.sum()))

    def _read(self, path: PathLike, options: ReadOptions | None, causal: bool) -> tuple[Table, TableSamples]:
        options = options or ReadOptions()
        table = read_table(path, options)
        if not self.window:
            return table, rows_as_samples(table, self.inputs)
        samples = windows_as_samples(table, self.inputs, self.window, options, causal)
        if samples.series and self.rate and _stated_rate(table, samples, options):
            samples.series.require_rate(self.rate)
        return table, samples

    def _predict(self, samples: TableSamples) -> NDArray[Any]:
        """NaN or empty text where an input has no value."""
        rows = np.asarray(np.isfinite(samples.x).all(axis=(1, 2)))
        answers = self.estimator.predict(samples.x[rows], _times(samples, rows)).reshape(-1)
        numeric = answers.dtype.kind == "f"
        predictions = np.full(len(rows), np.nan) if numeric else np.full(len(rows), "", answers.dtype)
        predictions[rows] = answers
        return predictions

    def predict(
        self, path: PathLike, out: PathLike | None = None, options: ReadOptions | None = None
    ) -> NDArray[Any]:
        """One prediction for each row: of its own target, or of a series' next value. `out` is a CSV file."""
        samples = self._read(path, options, True)[1]
        predictions = self._predict(samples)
        if samples.series and samples.series.rows:
            wraps = samples.series.wraps_of([self.target])
            predictions = wrap_forecasts(predictions[:, None], [self.target], *wraps)[:, 0]
            if out:
                write_predictions(
                    out, samples.series, 1, ["prediction"], predictions[:, None], PNN_PREDICTIONS
                )
            return predictions[samples.series.rows.sample]
        if out:
            texts = (text_line([label or "nan"]) for label in predictions.tolist())
            lines = [number_lines(predictions[:, None], "nan")] if predictions.dtype.kind == "f" else texts
            write_table(out, PNN_PREDICTIONS, ["prediction"], lines)
        return predictions

    def evaluate(self, path: PathLike, options: ReadOptions | None = None) -> dict[str, Any]:
        """The accuracy, or MPAE and RMSE, over the whole samples, and the same for a `baseline`."""
        table, samples = self._read(path, options, False)
        y, rows = _targets(table, samples, self.target)
        if not rows.any():
            raise InputError(f"{path} has no sample with every input and the target")
        actual, predicted = y[rows], self._predict(samples)[rows]
        if (actual.dtype.kind == "f") != (predicted.dtype.kind == "f"):
            raise InputError(f"{path}: '{self.target}' holds other kinds of values than in training")
        if isinstance(self.estimator, PNNClassifier):
            commonest = self.estimator.classes_[int(self.usual)]
            scores = {"accuracy": float(np.mean(predicted == actual))}
            baseline = {"name": "commonest class", "accuracy": float(np.mean(commonest == actual))}
        else:
            guess = samples.x[rows, 0, -1] if self.window else np.full(len(actual), self.usual)
            scores = regression_errors(actual, predicted)
            baseline = {"name": "last sample" if self.window else "mean", **regression_errors(actual, guess)}
        return {"task": self.estimator.task, "samples": len(actual), **scores, "baseline": baseline}

    def plot(self, path: PathLike) -> None:
        self.estimator.plot(path, self.inputs if self.window else (f"{self.inputs[0]} to {self.inputs[-1]}",))

    def save(self, path: PathLike) -> None:
        table = {name: value for name, value in vars(self).items() if name != "estimator"}
        PNN.save(path, self.estimator.stored() | {"table": table})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with PNN.load(path) as stored:
            if "table" not in stored:
                raise InputError(
                    f"{path} was fitted to arrays and knows no columns; open it with wam.pnn.load_pnn"
                )
            return cls(restored(stored), **stored["table"])


def _stated_rate(table: Table, samples: TableSamples, options: ReadOptions) -> float:
    """The rate of an even series, or 0 where neither a time column nor the user gives one."""
    stated = samples.series and samples.times is None and (options.rate or find_time(table.layout, options))
    return samples.series.rate if samples.series and stated else 0.0
