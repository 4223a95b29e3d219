"""Process neural networks in scikit-learn's manner, without needing it."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from powersim import InputError
from powersim.support.arrays import Floats
from powersim.support.errors import require_at_most
from powersim.support.files import PathLike
from powersim.support.hdf5 import Format
from wam.pnn.functions import resample, unit_times
from wam.pnn.network import ProcessNetwork, logistic
from wam.pnn.settings import MAX_OUTPUTS, Settings

PNN = Format("wam-pnn", 1)


def _functions(X: ArrayLike, times: ArrayLike | None) -> tuple[Floats, Floats | None]:
    """X as `[sample, channel, time]`, and its times on [0, 1]."""
    x = np.asarray(X, dtype=np.float64)
    if x.ndim not in (2, 3) or 0 in x.shape[1:]:
        raise InputError(f"X must have shape (samples, times) or (samples, channels, times), not {x.shape}")
    if not np.isfinite(x).all():
        raise InputError(f"X[{np.argwhere(~np.isfinite(x))[0, 0]}] holds NaN or infinity")
    x = x[:, None] if x.ndim == 2 else x
    if times is None:
        return x, None
    t = np.asarray(times, dtype=np.float64)
    if t.shape not in (x.shape[2:], x.shape[::2]):
        raise InputError(f"times must have shape {x.shape[2:]} or {x.shape[::2]}, not {t.shape}")
    if not (np.isfinite(t).all() and (np.diff(t) > 0).all()):
        raise InputError("times must be finite and rising")
    return x, unit_times(t)


class Estimator(Settings, ABC):
    """X is `[sample, time]` or `[sample, channel, time]`. `times` are even unless they are given, either once
    for all the samples or as `[sample, time]`. Each sample's span of time is mapped to [0, 1]."""

    task: ClassVar[str]
    network_: ProcessNetwork

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return asdict(self)

    def set_params(self, **parameters: Any) -> Self:
        if unknown := parameters.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no parameter {', '.join(sorted(unknown))}")
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is installed."""
        mixin = getattr(import_module("sklearn.base"), f"{type(self).__name__.removeprefix('PNN')}Mixin")
        return type("Tagged", (mixin, import_module("sklearn.base").BaseEstimator), {})().__sklearn_tags__()

    @abstractmethod
    def _encode(self, y: NDArray[Any]) -> Floats:
        """The targets as `[sample, output]`."""

    @abstractmethod
    def predict(self, X: ArrayLike, times: ArrayLike | None = None) -> NDArray[Any]: ...

    def fit(self, X: ArrayLike, y: ArrayLike, times: ArrayLike | None = None, in_order: bool = False) -> Self:
        """With `in_order`, the samples are a time series, and stretches of it validate."""
        from wam.pnn.training import train  # predicting needs no compiler

        x, t = _functions(X, times)
        y = np.asarray(y)
        if y.shape[:1] != x.shape[:1]:
            raise InputError(f"X has {len(x)} samples, but y has shape {y.shape}")
        if y.dtype.kind == "f" and not np.isfinite(y).all():
            raise InputError(f"y[{np.argwhere(~np.isfinite(y))[0, 0]}] is NaN or infinite")
        if t is None or t.ndim == 2:
            even = unit_times(np.arange(float(x.shape[2])))
            x, t = x if t is None else resample(x, t, even), even
        self.network_ = train(x, self._encode(y), t, self, self.task == "classification", in_order)
        return self

    def _fitted(self) -> ProcessNetwork:
        if not hasattr(self, "network_"):
            raise InputError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.network_

    def _outputs(self, X: ArrayLike, times: ArrayLike | None) -> Floats:
        network, (x, t) = self._fitted(), _functions(X, times)
        if t is not None:
            x = resample(x, t, network.t)
        if x.shape[1:] != network.direct.shape[1:]:
            raise InputError(
                f"the network takes (channels, times) = {network.direct.shape[1:]}, not {x.shape[1:]}"
            )
        return network(x)

    def plot(self, path: PathLike, channels: tuple[str, ...] = ()) -> None:
        """Save a figure of the learned weight functions."""
        from wam.pnn.plot import plot_weights  # matplotlib is slow to import

        plot_weights(self._fitted(), channels, path)

    def stored(self) -> dict[str, Any]:
        return asdict(self) | {"task": self.task, "network": self._fitted().stored()}

    def save(self, path: PathLike) -> None:
        PNN.save(path, self.stored())


class PNNRegressor(Estimator):
    """Predicts one number for each sample, or several."""

    task = "regression"

    def _encode(self, y: NDArray[Any]) -> Floats:
        if y.dtype.kind not in "fiub" or y.ndim > 2:
            raise InputError(
                "y must hold a number or a row of numbers for each sample; see PNNClassifier for labels"
            )
        self._flat = y.ndim == 1
        return np.column_stack([y]).astype(np.float64)

    def predict(self, X: ArrayLike, times: ArrayLike | None = None) -> Floats:
        outputs = self._outputs(X, times)
        return outputs.ravel() if self._flat else outputs

    def score(self, X: ArrayLike, y: ArrayLike, times: ArrayLike | None = None) -> float:
        """The coefficient of determination."""
        predicted = self._outputs(X, times)
        actual = np.reshape(y, predicted.shape)
        return float(1 - np.mean(np.mean((predicted - actual) ** 2, axis=0) / np.var(actual, axis=0)))

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"flat": int(self._flat)}


class PNNClassifier(Estimator):
    """Two classes share one logistic output. More get one each."""

    task = "classification"
    classes_: NDArray[Any]

    def _encode(self, y: NDArray[Any]) -> Floats:
        if y.ndim != 1:
            raise InputError(f"y must hold one label for each sample, not shape {y.shape}")
        self.classes_, codes = np.unique(y, return_inverse=True)
        require_at_most("classes", len(self.classes_), MAX_OUTPUTS)
        if len(self.classes_) < 2:
            raise InputError("the target has only one class, so there is nothing to learn")
        with_outputs = [1] if len(self.classes_) == 2 else np.arange(len(self.classes_))
        return np.asarray(codes[:, None] == with_outputs, np.float64)

    def predict_proba(self, X: ArrayLike, times: ArrayLike | None = None) -> Floats:
        """`[sample, class]`, in the order of `classes_`."""
        outputs = self._outputs(X, times)
        if len(self.classes_) == 2:
            return logistic(np.hstack([-outputs, outputs]))
        logs = -np.logaddexp(0, -outputs)
        shares: Floats = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        return shares

    def predict(self, X: ArrayLike, times: ArrayLike | None = None) -> NDArray[Any]:
        best = self.predict_proba(X, times).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: ArrayLike, y: ArrayLike, times: ArrayLike | None = None) -> float:
        """The accuracy."""
        return float(np.mean(self.predict(X, times) == np.asarray(y)))

    def stored(self) -> dict[str, Any]:
        classes = np.array(self.classes_.tolist())
        return super().stored() | {
            "classes": classes if classes.dtype.kind in "fiub" else classes.astype(str)
        }


def restored(stored: dict[str, Any]) -> Estimator:
    kind = {"regression": PNNRegressor, "classification": PNNClassifier}[stored["task"]]
    estimator: Estimator = kind(**{key: stored[key] for key in asdict(Settings()) if key in stored})
    estimator.network_ = ProcessNetwork.restored(stored["network"])
    if isinstance(estimator, PNNRegressor):
        estimator._flat = bool(stored["flat"])
    elif isinstance(estimator, PNNClassifier):
        estimator.classes_ = np.array(stored["classes"])
    return estimator


def load_pnn(path: PathLike) -> Estimator:
    """A network saved by `save` or by `wam pnn train`."""
    with PNN.load(path) as stored:
        return restored(stored)
