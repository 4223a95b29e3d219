import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wam
from powersim import InputError
from wam.monitor.runtime.constants import Constants

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_saved_model_predicts_the_same(monitor, model_file, calm):
    loaded = wam.load_monitor(model_file)
    np.testing.assert_array_equal(loaded.predict(calm).table, monitor.predict(calm).table)
    assert (loaded.channels, loaded.summary) == (monitor.channels, monitor.summary)


@pytest.mark.parametrize("kind", ["default", "paper"])
def test_models_of_format_1_still_give_their_answers(kind):
    monitor = wam.load_monitor(FIXTURES / f"monitor-{kind}-v1.h5")
    with np.load(FIXTURES / "monitor-answers-v1.npz") as stored:
        np.testing.assert_allclose(
            monitor.predict(stored["samples"]).table[:, :6], stored[kind][:, :6], rtol=1e-7, atol=1e-11
        )


@pytest.mark.parametrize("version", [2, 3])
def test_later_models_and_their_feeds_still_give_their_answers(version):
    """The samples have a dropout, a glitch and a fault. The feed was saved after 150 of them."""
    monitor = wam.load_monitor(FIXTURES / f"monitor-default-v{version}.h5")
    with np.load(FIXTURES / f"monitor-answers-v{version}.npz") as stored:
        samples, answers = stored["samples"], stored["default"]
    np.testing.assert_allclose(monitor.predict(samples).table, answers, rtol=1e-7, atol=1e-11)
    resumed = monitor.stream(FIXTURES / f"feed-v{version - 1}.h5", missed=0).feed(samples[150:])
    np.testing.assert_allclose(resumed.table, answers[150:], rtol=1e-7, atol=1e-11)


def test_a_migrated_model_is_saved_whole_with_its_own_constants(tmp_path):
    old = wam.load_monitor(FIXTURES / "monitor-default-v1.h5")
    old.save(tmp_path / "new.h5")
    new = wam.load_monitor(tmp_path / "new.h5")
    assert new.parameters.constants == old.parameters.constants != Constants()
    with np.load(FIXTURES / "monitor-answers-v1.npz") as stored:
        np.testing.assert_array_equal(*(monitor.predict(stored["samples"]).table for monitor in (old, new)))


def test_wrong_files_are_named(mixed_file, tmp_path):
    (tmp_path / "text.h5").write_text("t,dw_1_1\n")
    wrong = {
        mixed_file: "dataset file, but a wam-monitor",
        tmp_path / "text.h5": "damaged",
        tmp_path / "no.h5": "no such",
    }
    for path, message in wrong.items():
        with pytest.raises(InputError, match=message):
            wam.load_monitor(path)


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        ("@format_version", 99, "upgrade"),
        ("@horizon", 30, "damaged"),
        ("@kind", "os:system", "damaged"),
        ("parameters/linear/noise", np.ones(3), "has shape"),
        ("parameters/linear/weights", np.ones(3), "damaged"),
        ("parameters/correction/A", None, "damaged"),
        ("parameters/calibration/error", np.full(4, np.nan), "not finite"),
        ("delays", np.full(8, -1), "delays"),
        ("arx/centre", np.ones(3), "ARX"),
    ],
)
def test_an_edited_model_is_refused(model_file, tmp_path, where, value, message):
    path = shutil.copy(model_file, tmp_path)
    with h5py.File(path, "r+") as file:
        if where.startswith("@"):
            file.attrs[where[1:]] = value
        else:
            del file[where]
            if value is not None:
                file[where] = value
    with pytest.raises(InputError, match=message):
        wam.load_monitor(path)


@settings(max_examples=25)
@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_harmless(monitor, model_file, calm, tmp_path_factory, place, truncate):
    content = bytearray(model_file.read_bytes())
    start = int(place * len(content))
    content[start : None if truncate else start + 16] = b"" if truncate else b"\x5a" * 16
    path = tmp_path_factory.mktemp("damaged") / "model.h5"
    path.write_bytes(content)
    try:
        loaded = wam.load_monitor(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        np.testing.assert_array_equal(loaded.predict(calm).table, monitor.predict(calm).table)
