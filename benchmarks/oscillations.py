"""The oscillation alarm, source location and mode meter on simulated grids, and their speed.

python -m benchmarks.oscillations DATA FOLDER [--share 0.1] [--seed 1]
python -m benchmarks.oscillations DATA FOLDER --speed

DATA holds the cases of oscillation_data.py and oscillations/contest/Case9.tar.bz2. The datasets are kept in
FOLDER, where 1,000 forced oscillations and 24 calm hours take 9 GB. Tune on another seed than the default.
"""

import argparse
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

import wam
from benchmarks import oscillation_data as grids
from benchmarks.oscillation_data import ONSET, RATE
from benchmarks.timing import best_time

BANDS = ((0.15, 1, 12), (1, 5, 4))  # Hz, and seconds of RMS


def band_energy(values):
    """The baseline alarm: the largest RMS in a band, over that channel's in the first minute."""
    changes, ratios = np.diff(values, axis=0, prepend=values[:1]).T.astype(np.float32), []
    for low, high, seconds in BANDS:
        power = (
            sosfilt(butter(2, (low, high), "bandpass", fs=RATE, output="sos").astype(np.float32), changes)
            ** 2
        )
        mean = uniform_filter1d(power, size := seconds * RATE, origin=(size - 1) // 2, mode="constant")
        ratios.append((mean / power[:, : ONSET * RATE].mean(axis=1, keepdims=True)).max(axis=0))
    return np.sqrt(np.max(ratios, axis=0))


def amplitudes(values, hz):
    """Of the last 25 s."""
    taper = np.hanning(25 * RATE)
    tail = values[-len(taper) :] - values[-len(taper) :].mean(axis=0)
    return 2 * abs(taper * np.exp(-2j * np.pi * hz * np.arange(len(taper)) / RATE) @ tail) / taper.sum()


def over_ambient(values, hz):
    """The oscillation's RMS over the ambient RMS in the octave around it, in the channel where it is most."""
    changes = np.diff(values, axis=0)
    calm = changes[5 * RATE : ONSET * RATE]
    taper, frequency = np.hanning(len(calm)), np.fft.rfftfreq(len(calm), 1 / RATE)
    spectrum = abs(np.fft.rfft((calm - calm.mean(axis=0)) * taper[:, None], axis=0)) ** 2
    power = spectrum[abs(frequency / hz - 1.06) < 0.353].sum(axis=0) * 2 / len(calm) / (taper @ taper)
    return (amplitudes(changes, hz) / np.sqrt(2 * power)).max()


def forced_rows(path):
    for recording in wam.load_recordings(path):
        labels, powers = recording.labels, recording.select(recording.match("pe_*"))
        hz, machine = float(labels["forced_frequency"]), str(labels["forced_machine"])
        found = [
            one
            for one in wam.analyse_oscillations(recording).oscillations
            if abs(one.frequency_hz / hz - 1) < 0.05
        ]
        first = found[0].sources[0].name if found and found[0].sources else ""
        yield {
            "input": str(labels["forced_input"]),
            "level": over_ambient(recording.values, hz),
            "found": bool(found),
            "in ten cycles": any(one.alarm and 0 < (one.alarm - ONSET) * hz <= 10 for one in found),
            "energy": band_energy(recording.values)[ONSET * RATE : round((ONSET + 10 / hz) * RATE)].max(),
            "called forced": bool(found) and found[0].kind == "forced",
            "source first": first == f"generator {machine}",
            "largest swing": powers.channels[amplitudes(powers.values, hz).argmax()] == f"pe_{machine}",
            "not weak": bool(found) and not found[0].weak_evidence,
        }


def calm_rows(path, true_modes):
    for recording in wam.load_recordings(path):
        analysis, modes = wam.analyse_oscillations(recording, window=grids.CALM_DURATION), []
        for true in true_modes:
            if grids.is_inter_area(true.frequency_hz, true.damping_ratio):
                errors = [
                    (m.frequency_hz / true.frequency_hz - 1, m.damping_ratio - true.damping_ratio)
                    for m in analysis.modes
                ]
                k = int(np.hypot(*np.transpose(errors)).argmin())
                hz, damping, mode = *map(abs, errors[k]), analysis.modes[k]
                found = hz < 0.05 and damping < 0.05
                modes.append(
                    {
                        "mode": f"{true.frequency_hz:.2f} Hz, {true.damping_ratio:.1%}",
                        "poor": true.damping_ratio < 0.06,
                        "found": found,
                        "within 1%": found and hz < 0.01,
                        "within 0.015": found and damping < 0.015,
                        "frequency covered": float(hz * true.frequency_hz < mode.frequency_error)
                        if found
                        else None,
                        "damping covered": float(damping < mode.damping_error) if found else None,
                    }
                )
        detector = wam.OscillationDetector(recording.channels, RATE)
        detector.push(recording.values)
        alarms = len(detector.take_ended() + detector.standing)
        yield {
            "alarms": alarms,
            "listed": len(analysis.oscillations),
            "energy": band_energy(recording.values)[ONSET * RATE :].max(),
            "modes": modes,
        }


def score(data, name, folder, seed, share):
    paths = [grids.forced(data, name, folder, seed, share, resonant) for resonant in (False, True)]
    forced = [
        row | {"case": name, "resonant": bool(k)} for k, path in enumerate(paths) for row in forced_rows(path)
    ]
    calm = calm_rows(grids.calm(data, name, folder, seed, share), grids.grid(data, name)[3])
    return forced, [row | {"case": name} for row in calm]


def summarise(results):
    forced, calm = (pd.DataFrame([row for result in results for row in result[k]]) for k in (0, 1))
    hours = len(calm) * grids.CALM_DURATION / 3600
    print(f"{hours:.1f} calm hours: {calm.alarms.sum()} alarms, {calm.listed.sum()} listed")
    threshold = calm.energy.nlargest(2).min()  # one false alarm, with hindsight
    forced["band energy"], forced["count"] = forced.energy > threshold, 1
    clear = forced[forced.level >= 3]
    groups = {
        "all": forced,
        "three times ambient": clear,
        "resonant": clear[clear.resonant],
        "evidence not weak": forced[forced["not weak"]],
    }
    groups |= dict(list(clear.groupby("case"))) | dict(list(clear.groupby("input")))
    shown = [
        "count",
        "in ten cycles",
        "band energy",
        "found",
        "called forced",
        "source first",
        "largest swing",
        "not weak",
    ]
    print(pd.DataFrame({name: rows[shown].sum() for name, rows in groups.items()}).T.to_string())
    modes = pd.DataFrame([mode | {"case": row.case} for row in calm.itertuples() for mode in row.modes])
    print(modes.groupby(["case", "mode"]).mean().round(2).to_string())
    modes = modes.drop(columns=["case", "mode"]).astype(float)
    print("Under 6% damping:", modes[modes.poor > 0].mean().round(3).to_dict())
    print("All:", modes.mean().round(3).to_dict())


def speed(data, folder):
    values, names = np.random.default_rng(0).normal(size=(120 * 60, 500)), list(map(str, range(500)))
    swinging = values + 20 * np.sin(np.arange(len(values)) / 10)[:, None]
    for name, x in (("calm", values), ("all oscillating", swinging)):
        seconds = best_time(lambda x=x: wam.OscillationDetector(names, 60).push(x), 3)
        print(f"500 channels at 60 samples/s, {name}: {120 / seconds:.0f} times real time")
    with tarfile.open(data / "oscillations" / "contest" / "Case9.tar.bz2") as archive:
        archive.extractall(folder, filter="data")
    files = sorted(folder.glob("Case9/*.txt"))
    recordings = list(wam.load_recordings(files))
    reading, analysing = (
        best_time(lambda: wam.load_recordings(files)),
        best_time(lambda: wam.analyse_oscillations(recordings)),
    )
    print(f"Contest case 9: read in {reading:.3f} s, analysed in {analysing:.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--seed", type=int, default=2700)
    parser.add_argument("--speed", action="store_true")
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    if given.speed:
        return speed(given.data, given.folder)
    summarise([score(given.data, name, given.folder, given.seed, given.share) for name in grids.CASES])


if __name__ == "__main__":
    main()
