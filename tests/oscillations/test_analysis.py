"""From files to sources, on simulated grids and on the public cases."""

import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

import powersim
import wam
from powersim import InputError
from wam.cli import app
from wam.oscillations.cleaning import glitches
from wam.oscillations.pairing import find_terminals

STUDY = """
case = "kundur"
count = 6
duration = 90
rate = 30
signals = ["pe", "qe", "vm", "va", "im", "ia"]
[ambient]
deviation = 0.002
[forced_oscillation]
time = 45
amplitude = 0.02
"""


def dataset(folder, forcing):
    (folder / "study.toml").write_text(STUDY + forcing)
    powersim.generate(folder / "study.toml", folder / "data.h5")
    return wam.load_recordings(folder / "data.h5")


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return dataset(tmp_path_factory.mktemp("forced"), "frequency = { choice = [0.632, 0.9, 1.3] }")


def test_the_forced_machine_is_named_at_resonance_too(forced):
    assert 0.632 in [round(float(recording.labels["forced_frequency"]), 3) for recording in forced]
    for recording in forced:
        (found,) = wam.analyse_oscillations(recording).oscillations
        hz = recording.labels["forced_frequency"]
        assert (found.kind, found.frequency_hz) == ("forced", pytest.approx(hz, rel=0.003))
        assert (found.start, found.end) == (pytest.approx(45, abs=3), 90)
        assert 45 < found.alarm < 45 + 10 / hz
        assert (found.sources[0].name, found.weak_evidence) == (
            f"generator {recording.labels['forced_machine']}",
            "",
        )


def test_a_slow_oscillation_with_too_short_a_past_for_the_alarm_is_found_in_hindsight(tmp_path):
    for recording in dataset(tmp_path, "frequency = 0.2"):
        (found,) = wam.analyse_oscillations(recording.part(300)).oscillations
        assert (found.frequency_hz, found.alarm) == (pytest.approx(0.2, rel=0.03), None)
        assert found.sources[0].name == f"generator {recording.labels['forced_machine']}"
        assert not wam.analyse_oscillations(recording.part(0, 1350)).oscillations


def test_a_forced_exciter_is_named(tmp_path):
    for recording in dataset(tmp_path, 'input = "vref"\nfrequency = [0.3, 1.5]'):
        found = wam.analyse_oscillations(recording).oscillations[0]
        assert found.sources[0].name == f"generator {recording.labels['forced_machine']}"


def test_two_sources_and_harmonics(tmp_path):
    forcing = "frequency = [0.4, 1.5]\nsources = 2\nharmonics = [0, 0.33]"
    for recording in dataset(tmp_path, forcing):
        labels, found = recording.labels, wam.analyse_oscillations(recording).oscillations
        true = {
            labels[f"{k}forced_frequency"]: f"generator {labels[f'{k}forced_machine']}"
            for k in ("", "second_")
        }
        for one in found:
            hz = min(true, key=lambda hz: abs(hz - one.frequency_hz))
            assert one.frequency_hz == pytest.approx(hz, rel=0.05)
            assert true[hz] in [source.name for source in one.sources[:2]]
        assert len(found) == 2 or max(true) / min(true) < 1.3 or any(one.harmonics_hz for one in found)


def test_a_second_source_near_a_multiple_is_no_harmonic():
    t = np.arange(2700) / 30
    tones = [np.sin(2 * np.pi * hz * t) * (t > 30) for hz in (0.614, 1.218)]
    values = np.column_stack([tones[0] + 0.2 * tones[1], tones[1], tones[0] ** 3])
    values += np.random.default_rng(0).normal(0, 0.02, values.shape)
    found = wam.analyse_oscillations(wam.Recording("a", 30, t, ("a", "b", "c"), values)).oscillations
    assert sorted(one.frequency_hz for one in found) == pytest.approx([0.614, 1.218], abs=0.002)


def test_a_frequency_that_jumps_is_two_oscillations():
    t = np.arange(2700) / 30
    x = np.sin(2 * np.pi * np.cumsum(np.where(t < 58, 0.68, 0.76)) / 30) * (t > 30)
    values = x[:, None] + np.random.default_rng(0).normal(0, 0.02, (len(t), 2))
    found = wam.analyse_oscillations(wam.Recording("a", 30, t, ("a", "b"), values)).oscillations
    assert sorted(one.frequency_hz for one in found) == pytest.approx([0.68, 0.76], abs=0.01)


def test_a_source_too_small_to_move_its_voltage_is_named_by_its_response():
    rng, t = np.random.default_rng(0), np.arange(3600) / 30
    angle, voltage = lfilter([1], [1, -0.9], rng.normal(size=(2, len(t)))) * [[1e-3], [1e-4]]
    channels = {"va_1": angle, "vm_1": 1 + voltage}
    for unit in (1, 2, 3):
        channels[f"pe_1_{unit}"] = 100 - 300 * unit * angle + rng.normal(0, 0.02, len(t))
        channels[f"qe_1_{unit}"] = -900 * unit * voltage + rng.normal(0, 0.02, len(t))
    channels["pe_1_1"] += 2 * np.sin(2 * np.pi * 0.7 * t) * (t > 70)
    recording = wam.Recording("a", 30, t, tuple(channels), np.column_stack([*channels.values()]))
    (found,) = wam.analyse_oscillations(recording).oscillations
    assert (found.sources[0].name, found.sources[0].evidence) == ("generator 1_1", "response")


def test_a_recording_in_many_blocks_gives_the_same_answer(forced, monkeypatch):
    values = forced[1].values.copy()
    values[495:505, :5], values[990:1010, 5:9] = np.nan, np.nan
    recording = replace(forced[1], values=values)
    whole = wam.analyse_oscillations(recording)
    for name in ("signals.BLOCK_VALUES", "preparation.BLOCK_VALUES", "preparation.SHORTEST_BLOCK"):
        monkeypatch.setattr(f"wam.oscillations.{name}", 500)
    parts = wam.analyse_oscillations(recording)
    for name in ("changes", "lost", "extremes"):
        own, other = (getattr(one.signals, name)[..., one.signals.swinging] for one in (parts, whole))
        np.testing.assert_array_equal(own, other)
    assert (parts.oscillations[0].alarm, parts.oscillations[0].sources[0].name) == (
        whole.oscillations[0].alarm,
        whole.oscillations[0].sources[0].name,
    )
    assert parts.modes[0].damping_ratio == pytest.approx(whole.modes[0].damping_ratio, abs=1e-5)


def exported(recording, folder):
    """As a simulator's four tables, in degrees, with PMUs on the generators' transformers and on a tie."""
    bus = {k: f"{k}|SITE {k}     {20.0 if k < 5 else 230.0}" for k in range(1, 12)}
    ends = [(1, 5), (2, 6), (3, 11), (4, 10), (7, 8)]
    branches = {f"{bus[a]}|{bus[b]}|1 ": f"{a}_{b}_1" for a, b in ends}
    buses = {bus[a]: a for a, _ in ends}
    for stem, signal, places in [
        ("BusVolMag", "vm", buses),
        ("BusVolAng", "va", buses),
        ("LinCurMag", "im", branches),
        ("LinCurAng", "ia", branches),
    ]:
        values = recording.select([f"{signal}_{place}" for place in places.values()]).values
        if signal[1] == "a":  # off the nominal frequency, so that the angles wrap
            values = np.degrees(np.angle(np.exp(1j * (values + 0.2 * recording.t[:, None]))))
        values[::97, 0] = np.nan
        header = " ".join(f"'{name}'" for name in ["Time", *places])
        np.savetxt(
            folder / f"{stem}.txt", np.column_stack([recording.t, values]), "%.6f", header=header, comments=""
        )
    return sorted(map(str, folder.glob("*.txt")))


def test_the_command_joins_files_derives_power_and_writes_a_report(forced, tmp_path):
    files, machine = exported(forced[0], tmp_path), forced[0].labels["forced_machine"]
    report = tmp_path / "report.html"
    result = json.loads(
        CliRunner().invoke(app, ["oscillations", *files, "--json", "--report", str(report)]).stdout
    )
    (found,), (direct,) = result["oscillations"], wam.analyse_oscillations(forced[0]).oscillations
    assert found["sources"][0]["name"] == f"{machine[0]}|SITE {machine[0]} 20.0"
    assert 100 * found["sources"][0]["energy_flow"] == pytest.approx(direct.sources[0].energy_flow, rel=0.05)
    assert [terminal["generator"] for terminal in result["terminals"]] == [True] * 4 + [False]
    assert report.read_text().count("<img") == 4
    text = CliRunner().invoke(app, ["oscillations", *files, "--show-terminals"]).stdout
    assert "4 generators and 1 branch" in text and f"energy comes from {machine[0]}|SITE" in text


def test_the_tie_points_to_a_source_that_is_not_monitored(forced):
    for recording in forced:
        found = wam.analyse_oscillations(recording, targets="vm_7,va_7,i?_7_8_*").oscillations[0]
        assert found.sources[0].name == (
            "bus 7" if recording.labels["forced_machine"][0] in "12" else "bus 8"
        )
        assert found.weak_evidence


def test_a_map_pairs_channels_whose_names_say_nothing(forced, tmp_path):
    recording, machine = forced[0], forced[0].labels["forced_machine"]
    chosen = recording.select([f"pe_{machine}", f"qe_{machine}", f"vm_{machine[0]}", f"va_{machine[0]}"])
    np.savetxt(
        tmp_path / "a.csv",
        np.column_stack([chosen.t, chosen.values]),
        delimiter=",",
        header="t,k,l,m,n",
        comments="",
    )
    (unpaired,) = wam.analyse_oscillations(tmp_path / "a.csv").oscillations
    assert not unpaired.sources and "no power is measured" in unpaired.weak_evidence
    text = '["Unit 1"]\np = "K\u00a0"\nq = "l"\nvm = "m"\nva = "n"\ngenerator = true\nangles = "RAD"\n'
    (tmp_path / "map.toml").write_text(text)
    assert (
        wam.analyse_oscillations(tmp_path / "a.csv", tmp_path / "map.toml").oscillations[0].sources[0].name
        == "Unit 1"
    )
    for old, new, message in [
        ("vm", "volts", "'volts' is not one of"),
        ('"n"', '"x"', "missing 'x'"),
        ("va =", "ia =", "needs va"),
        ("]", "", "not TOML"),
        (text, "", "names no terminal"),
    ]:
        (tmp_path / "map.toml").write_text(text.replace(old, new))
        with pytest.raises(InputError, match=message):
            wam.analyse_oscillations(tmp_path / "a.csv", tmp_path / "map.toml")


@pytest.mark.parametrize(
    "names",
    [
        ["VoltageMag", "VoltageAng", "CurrentMag", "CurrentAng"],
        [
            "A VB voltage magnitude",
            "A VB voltage angle (rad)",
            "A IB current magnitude",
            "A IB current angle (rad)",
        ],
        ["North_V_mag", "North_V_ang", "North_Line2_I_mag", "North_Line2_I_ang"],
        ["Sub:1:Ln:2 VM KV", "Sub:1:Ln:2 VA DEG", "Sub:1:Ln:2 IM AMP", "Sub:1:Ln:2 IA DEG"],
        ["vm_7", "va_7", "im_7_8_1", "ia_7_8_1"],
    ],
)
def test_names_of_real_exports_are_paired(names):
    decoys = ["A VA voltage magnitude", "A VA voltage angle (rad)", "South_V_ang", "va_8"] * (
        names[0] != "VoltageMag"
    )
    channels = (*decoys, *names)
    (terminal,) = find_terminals(wam.Recording("a", 1, np.zeros(1), channels, np.zeros((1, len(channels)))))
    assert [terminal.vm, terminal.va, terminal.im, terminal.ia] == names


def test_a_ringdown_is_listed_with_its_mode_and_no_source():
    case = powersim.load_case("kundur")
    traces = powersim.simulate(case, duration=15, rate=30, events=[powersim.Fault(8, 1, 1.05, 0.05)]).traces
    found = wam.analyse_oscillations(
        wam.Recording("a", 30, traces.t, traces.channels, traces.values)
    ).oscillations[0]
    mode = min(powersim.find_modes(case).modes, key=lambda mode: mode.damping_ratio)
    assert (found.kind, found.start, found.sources) == ("ringdown", pytest.approx(1, abs=0.1), [])
    assert (found.frequency_hz, found.damping_ratio) == pytest.approx(
        (mode.frequency_hz, mode.damping_ratio), abs=0.005
    )


def test_glitches_are_found_but_a_large_swing_and_a_step_are_kept():
    t = np.arange(3000) / 30
    x = np.random.default_rng(0).normal(0, 1e-3, 3000) + np.sin(7 * t) * (t > 70) + (t > 20)
    x[[300, 301, 2500]] += 5
    assert np.flatnonzero(glitches(x[:, None])).tolist() == [299, 300, 301, 302, 2499, 2500, 2501]


@pytest.mark.parametrize(("count", "fill"), [(3, 1), (40, 0), (3000, 1), (3000, np.nan)])
def test_noise_silence_and_nothing_give_an_empty_report(tmp_path, count, fill):
    values = np.random.default_rng(0).normal(size=(count, 3)) * fill
    found = wam.analyse_oscillations(
        wam.Recording("<a>", 30, np.arange(count) / 30, ("pe_1_1", "va_1", "$\\x$ Hz"), values)
    )
    assert (found.oscillations, found.warnings) == ([], [])
    if count < 100 or fill != 1:
        wam.write_oscillation_report(found, tmp_path / "a.html")
        assert "<a>" not in (tmp_path / "a.html").read_text()


def test_files_on_other_time_bases_are_refused():
    a, b = (
        wam.Recording("a", 30, start + np.arange(90) / 30, ("x",), np.zeros((90, 1))) for start in (0, 50)
    )
    with pytest.raises(InputError, match="share no time"):
        wam.analyse_oscillations([a, b])


def test_every_monitor_carries_the_alarm(forced):
    recording = forced[0].select(forced[0].match("pe_*"))
    monitor = wam.train(recording.part(0, 1300), wam.Settings(targets=["pe_*"], steps=10))
    hz = monitor.predict(recording).oscillation_hz
    np.testing.assert_array_equal(hz, wam.OscillationDetector(recording.channels, 30).push(recording.values))
    assert np.isnan(hz[:1350]).all() and hz[-1] == pytest.approx(
        recording.labels["forced_frequency"], rel=0.02
    )
    np.testing.assert_array_equal([monitor.step(sample).oscillation_hz for sample in recording.values], hz)


def test_the_new_england_event(reference_data):
    (found,) = wam.analyse_oscillations(reference_data / "recordings" / "isone_oscillation.csv").oscillations
    assert found.frequency_hz == pytest.approx(1.135, abs=0.01) and found.alarm < 70
    assert (found.start, found.end) == pytest.approx((65, 118), abs=5)
    assert (found.sources[0].name, found.amplitude) == ("Sub:2:Ln:2", pytest.approx(63, abs=2))


@pytest.mark.parametrize(("name", "fault", "source"), [("ND2", 78, 64), ("ND3", 29, 10), ("ND9", 78, 10)])
def test_negative_damping_is_traced_to_its_machine(reference_data, name, fault, source):
    """The natural cases of Maslennikov et al. (2016), whose bus numbers are one higher."""
    case = powersim.load_case(
        reference_data / "andes" / "wecc179_gencls" / "wecc179_gencls.raw",
        reference_data / "oscillations" / "wecc179" / f"{name}.dyr",
        load_p=(0, 0, 1),
        load_q=(0, 0, 1),
    )
    traces = powersim.simulate(
        case,
        duration=40,
        rate=30,
        events=[powersim.Fault(fault, 0.5, 0.55, 0.01)],
        signals=["pe", "qe", "vm", "va"],
        buses=[machine.bus for machine in case.machines],
    ).traces
    found = wam.analyse_oscillations(wam.Recording(name, 30, traces.t, traces.channels, traces.values))
    first = found.oscillations[0]
    assert first.sources[0].name == f"generator {source}_1" and first.kind != "forced"


@pytest.mark.parametrize(
    ("case", "hz", "source"),
    [(1, 0.82, "1431|"), (9, 0.762, "6533|"), (6, 1.27, "700"), (11, 0.614, "4009|")],
)
def test_the_contest(reference_data, tmp_path, case, hz, source):
    with tarfile.open(reference_data / "oscillations" / "contest" / f"Case{case}.tar.bz2") as archive:
        archive.extractall(tmp_path, filter="data")
    found = wam.analyse_oscillations(tmp_path.glob("*/*.txt")).oscillations[0]
    assert found.frequency_hz == pytest.approx(hz, abs=0.003) and found.sources[0].name.startswith(source)
