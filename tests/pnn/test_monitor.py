import numpy as np
import pytest
from scipy.signal import lfilter

import wam


def recording(seed, count=1500):
    rng = np.random.default_rng(seed)
    drive = np.repeat(rng.choice([-0.02, 0.02], count // 10), 10)
    speed = lfilter([0, 0.01], [1, -1.9, 0.95], drive) + rng.normal(0, 1e-4, count)
    values = np.column_stack([60 + speed, 60 - 2 * speed, np.full(count, 60.0), drive])
    values[700:720, 0] = np.nan
    return wam.Recording("made", 30.0, np.arange(count) / 30, ("dw_1", "dw_2", "dw_3", "dvref_1"), values)


@pytest.fixture(scope="module")
def monitor():
    return wam.train(recording(0), model="pnn", horizon=3, steps=100, iterations=3)


def test_it_beats_the_last_sample_on_an_unseen_record(monitor):
    scores = wam.evaluate(monitor, recording(1))
    assert scores.mse() < 0.2 * scores.mse("last sample")


def test_a_saved_model_steps_as_it_predicts(monitor, tmp_path):
    monitor.save(tmp_path / "m.h5")
    loaded, unseen = wam.load_monitor(tmp_path / "m.h5"), recording(2).part(650, 760)
    whole, state = monitor.predictor.advance(np.nan_to_num(unseen.values, nan=60.0), None)[0], None
    for row, sample in enumerate(np.nan_to_num(unseen.values, nan=60.0)):
        forecast, state = loaded.predictor.advance(sample[None], state)
        np.testing.assert_allclose(forecast[0], whole[row], rtol=0, atol=1e-9)
