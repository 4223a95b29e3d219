"""Dropouts, outages, placeholders and wrapped angles, and a slow oracle for the masking."""

import io
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wam.recordings import ReadOptions, answer_rows, load_recordings, write_predictions
from wam.recordings.masking import Screen
from wam.recordings.quantities import Quantity, cannot_be_zero, quantity_of

RATE = 50


def save(folder, **channels):
    rows = np.column_stack(list(channels.values()))
    rows = np.column_stack([np.arange(len(rows)) / RATE, rows])
    np.savetxt(folder / "a.csv", rows, "%.12g", ",", header=",".join(["t", *channels]), comments="")
    return folder / "a.csv"


def masked(path, causal):
    return [np.flatnonzero(np.isnan(x)).tolist() for x in load_recordings(path, causal=causal)[0].values.T]


def noisy(level, count=1000, seed=0):
    return level * (1 + np.random.default_rng(seed).normal(0, 1e-3, count))


def fed(path, channels, names, step, **options):
    out = io.StringIO()
    with path.open() as file:
        answer_rows(file, out, channels, RATE, 1, names, step, ReadOptions(**options))
    return out.getvalue()


@pytest.mark.parametrize(
    ("quantity", "names"),
    [
        (
            Quantity.ANGLE,
            ["Voltage Angle", "CurrentAng", "va_7", "Sub:1 IA DEG", "s:phi in rad", "delta_1_1"],
        ),
        (Quantity.FREQUENCY, ["AnalyzerL1Frequency", "Sub:1:Ln:1 F HZ", "busfreq", "delta f"]),
        (Quantity.FLOW, ["MW", "p_7_8_1", "CurrentMag", "S IA magnitude", "Sub:1 IM AMP"]),
        (Quantity.VOLTAGE, ["AnalyzerL1PhaseVoltage", "vm_7", "S VA voltage magnitude", "Bus 1 kV"]),
        (Quantity.SPEED, ["dw_1_1", "speed in rad/s"]),
        (Quantity.UNKNOWN, ["DFDT", "ROCOF Hz/s", "PMU:1", "efd_1_1"]),
    ],
)
def test_quantities_by_name(quantity, names):
    assert {quantity_of(name) for name in names} == {quantity}


def test_only_frequencies_and_speeds_cannot_be_zero():
    cases = [("freq", 50), ("x", 60), ("speed", 1), ("MW", 50), ("kV", 230), ("dw_1", 1e-3), ("x", 400)]
    assert [cannot_be_zero(*case) for case in cases] == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    ("name", "level", "wait"), [("MW", 400, 2), ("MW", 50, 2), ("kV", 230, 100), ("x", 7, 100)]
)
def test_a_trip_to_zero_is_signal(tmp_path, name, level, wait):
    path = save(tmp_path, **{name: noisy(level) * (np.arange(1000) < 400)}, freq=noisy(50))
    assert masked(path, causal=False) == [[], []]
    assert masked(path, causal=True) == [list(range(400, 400 + wait)), []]
    assert fed(path, [name], [name], lambda x: x, never_zero=(name,)).endswith(",0\n")


def test_zeros_are_a_dropout_for_as_long_as_the_frequency_beside_them(tmp_path):
    alive = (np.arange(1000) < 400) | (np.arange(1000) >= 800)
    path = save(tmp_path, MW=noisy(400) * alive, freq=noisy(50) * alive)
    assert masked(path, causal=True) == masked(path, causal=False) == [list(range(400, 800))] * 2
    answers = np.genfromtxt(io.StringIO(fed(path, ["MW"], ["MW"], lambda x: x)), delimiter=",", skip_header=1)
    np.testing.assert_array_equal(np.isfinite(answers[:, 1]), alive)


@pytest.mark.parametrize("placeholder", [-9999, -999, 99999, -32768, 3.4028235e38])
def test_a_placeholder_is_missing(tmp_path, placeholder):
    x = noisy(1e-3)
    x[[0, 5, 500, 501]] = placeholder
    assert masked(save(tmp_path, dw=x, dvref_1=x), causal=True)[0] == [0, 5, 500, 501]


def test_a_signal_may_pass_through_a_placeholder_and_rest_on_a_limiter(tmp_path):
    limited = np.clip(3 * np.sin(np.arange(1000) / 40), -2, 2.5)
    assert masked(save(tmp_path, MW=-500.0 - np.arange(1000), efd=limited), causal=False) == [[], []]


@pytest.mark.parametrize("name", ["Voltage Angle", "PMU 7"])
@pytest.mark.parametrize(("lowest", "turn"), [(-180, 360), (0, 360), (-np.pi, 2 * np.pi), (0, 2 * np.pi)])
@pytest.mark.parametrize("slip", [0.0031, -0.0043])
def test_angles_are_unwrapped_and_their_forecasts_wrapped_back(tmp_path, name, lowest, turn, slip):
    true = turn * (0.3 + slip * np.arange(1000) + noisy(1e-2) - 1e-2)
    written = (true - lowest) % turn + lowest
    written[600:603] = np.nan
    path = save(tmp_path, **{name: written})
    recording = load_recordings(path, causal=True)[0]
    present = np.isfinite(written)
    np.testing.assert_allclose(recording.values[present, 0], true[present], atol=1e-8)
    assert recording.wraps == {name: pytest.approx((lowest, turn))}

    names = [name.upper(), f"low_{name.upper()}"]
    write_predictions(tmp_path / "out.csv", recording, 1, names, recording.values - [0, 1])
    assert (tmp_path / "out.csv").read_text() == fed(path, names[:1], names, lambda x: x - [0, 1])
    table = np.genfromtxt(tmp_path / "out.csv", delimiter=",", skip_header=1)
    np.testing.assert_allclose(table[:, 1:], written[:, None] - [0, 1], atol=1e-8)


def test_a_model_that_knows_the_wrap_applies_it_from_the_first_row(tmp_path):
    path = save(tmp_path, a=[179.0, -179.0])
    assert fed(path, ["a"], ["a"], lambda x: x + 2, wraps={"a": (-180, 360)}).split()[1:] == [
        "0.02,-179",
        "0.04,-177",
    ]


def test_steps_that_are_no_wraps_are_kept(tmp_path):
    after = np.arange(1000) >= 500
    channels = {
        "MW": noisy(1) + 358 * ~after,
        "x": noisy(1) + 300 * ~after,
        "angle": noisy(2) * np.where(after, 1, -1),
        "delta": np.arange(1000) / 10,
    }
    recording = load_recordings(save(tmp_path, **channels))[0]
    np.testing.assert_allclose(recording.values, np.column_stack(list(channels.values())))
    assert not recording.wraps


def test_states_and_oscillations_follow_the_timestamp():
    out, names = io.StringIO(), ["a", "state", "oscillation_hz"]
    answers = iter([[1, 0, np.nan], [2, 1, 0.25]])
    feed = io.StringIO("t,a\n2024-01-31 10:00:00,1\n2024-01-31 10:00:01,1\n")
    answer_rows(feed, out, ["a"], 1, 1, names, lambda _: np.array(next(answers)))
    header, *rows = (line.split(",")[1:] for line in out.getvalue().splitlines())
    assert header == ["a", "timestamp", "state", "oscillation_hz"]
    assert rows == [
        ["1", "2024-01-31T10:00:01.000000", "ok", ""],
        ["2", "2024-01-31T10:00:02.000000", "blind", "0.25"],
    ]


def oracle(x, patience, hindsight):
    """The manual's rules for a voltage, run by run, with everything worked out afresh from the history."""
    mask, runs = ~np.isfinite(x), []  # of accepted values: (value, repeats, whether it was stuck)
    rows = np.flatnonzero(~mask)

    def history():
        steps, step, reversals, rising, lively_runs, quiet_runs = [], 0.0, 0.0, False, [0], [0]
        for (value, repeats, stuck), (following, *_) in pairwise(runs):
            lively = bool(step > 4 * min(steps, default=np.inf))
            if steps and not stuck and value != 0:
                lively_runs += [repeats] * (lively or len(steps) < 8)
                quiet_runs += [repeats] * (not lively)
            steps.append(abs(following - value))
            step = step if stuck else 0.75 * step + 0.25 * steps[-1]
            reversals = 0.98 * reversals + 0.02 * ((following > value) != rising)
            rising = following > value
        return len(steps), step, min(steps, default=np.inf), reversals, max(lively_runs), max(quiet_runs)

    def allowed():
        changes, step, resolution, reversals, lively, quiet = history()
        if changes < 8 or np.ptp([run[0] for run in runs]) < 4 * resolution or runs[-1][0] == 0:
            return np.inf
        if step > 4 * resolution:
            return max(2 if step > 50 * resolution else 8, 3 * lively)
        return max(200, 3 * quiet) if reversals >= 0.4 else np.inf

    accepted = []
    for value, group in groupby(rows, key=lambda row: x[row]):
        group = list(group)
        if value == 0 and runs:
            changes, step, resolution, *_ = history()
            far = changes >= 8 and abs(runs[-1][0]) > 50 * max(step, resolution)
            if far or x[group[0] - 1] > 0.5:
                mask[group[:patience]] = len(group) <= patience or not hindsight
                group = group[patience:]
        if group:
            if not runs or runs[-1][0] != value:
                runs.append(None)
                accepted = []
            accepted += group
            runs[-1] = (value, 0, False)
            most = allowed() if len(accepted) > 1 else np.inf
            runs[-1] = (value, len(accepted) - 1, len(accepted) - 1 > most)
            if runs[-1][2]:
                mask[accepted[0 if hindsight else int(most) + 1 :]] = True
    return mask


@given(st.integers(0, 9999), st.booleans())
def test_masking_agrees_with_a_slow_oracle(seed, hindsight):
    rng = np.random.default_rng(seed)
    x = np.round(230 + rng.normal(0, rng.choice([0.007, 0.3]), 500), rng.choice([2, 8]))
    for _ in range(5):
        start, length = rng.integers(500), rng.choice([1, 3, 10, 30, 250], p=[0.3, 0.2, 0.2, 0.2, 0.1])
        x[start : start + length] = rng.choice([0, np.nan, x[start], x[start]])
    flags = Screen(["kV"], 4, ReadOptions(), hindsight).apply(x[:, None].copy())
    np.testing.assert_array_equal(flags[:, 0] > 0, oracle(x, 20 if hindsight else 8, hindsight))
