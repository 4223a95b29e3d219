import numpy as np
import pytest
from scipy.signal import lfilter

import powersim
import wam


@pytest.fixture(scope="session")
def mixed_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "mixed.h5"
    powersim.generate("kundur-mixed", path, count=84, seed=7)
    return path


@pytest.fixture(scope="session")
def mixed(mixed_file):
    return list(wam.load_recordings(mixed_file))


@pytest.fixture(scope="session")
def monitor(mixed):
    return wam.train(mixed[:60], steps=1500)


@pytest.fixture(scope="session")
def model_file(monitor, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.h5"
    monitor.save(path)
    return path


@pytest.fixture(scope="session")
def calm(mixed, monitor):
    """The values of an unseen record without an event."""
    return next(monitor.conform(r) for r in mixed[60:] if r.labels["kind"] == "none").values


@pytest.fixture(scope="session")
def ringing():
    """Makes a recording of noisy oscillations that the channels partly share."""

    def make(samples=3000, channels=3, seed=0, offset=0.0, size=1e-3):
        rng = np.random.default_rng(seed)
        forcing = rng.standard_normal((samples, channels)) + 2 * rng.standard_normal((samples, 1))
        values = lfilter([0.01], [1, -1.93, 0.98], forcing, axis=0) + 0.01 * rng.standard_normal(
            forcing.shape
        )
        names = tuple(f"dw_{k}_1" for k in range(1, channels + 1))
        return wam.Recording("ringing", 30.0, np.arange(samples) / 30, names, offset + size * values)

    return make
