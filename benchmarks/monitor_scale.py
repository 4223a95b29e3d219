"""The three jobs on long and wide tables: python -m benchmarks.monitor_scale [INPUT...]

Each is timed as a whole command, with its peak memory, and as a Python call. Caches are warm.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import wam
from benchmarks.monitor_tables import header, row, timed
from benchmarks.timing import timed_command


def table(samples, channels):
    """Ten noisy oscillations, mixed at random into the channels, at 60 samples/s."""

    def make(folder):
        rng = np.random.default_rng(1)
        modes = [
            lfilter([1e-6], [1, -1.98 * np.cos(w), 0.9801], rng.standard_normal(samples))
            for w in np.linspace(0.03, 0.2, 10)
        ]
        values = np.transpose(modes) @ rng.standard_normal((10, channels)) + 2e-5 * rng.standard_normal(
            (samples, channels)
        )
        frame = pd.DataFrame(values, np.arange(samples) / 60, [f"dw_{k}_1" for k in range(channels)])
        frame.to_csv(folder / "data.csv", index_label="t", float_format="%.9g")
        return folder / "data.csv"

    return make


INPUTS = {
    "wide": ("500 channels, 3,000 samples", table(3000, 500)),
    "long": ("20 channels, an hour at 60 samples/s", table(216_000, 20)),
}


def main():
    header("Input", *(f"{job}: command s, MB, call s" for job in ("train", "evaluate", "predict")))
    for label, make in (INPUTS[name] for name in sys.argv[1:] or INPUTS):
        with tempfile.TemporaryDirectory() as name:
            data, model, out = make(Path(name)), Path(name) / "model.h5", Path(name) / "out"
            wam.train(
                wam.load_recordings(data)[0].part(0, 300), targets="dw_1_1", steps=10
            )  # loads the kernels
            commands = [
                timed_command("wam", "train", data, "-o", model),
                timed_command("wam", "evaluate", model, data),
                timed_command("wam", "predict", model, data, "-o", out),
            ]
            monitor, seconds = timed(wam.train, data)
            calls = seconds, timed(wam.evaluate, monitor, data)[1], timed(wam.predict, monitor, data, out)[1]
            row(
                label,
                *(f"{s:.1f}, {mb:.0f}, {call:.2f}" for (s, mb), call in zip(commands, calls, strict=True)),
            )


if __name__ == "__main__":
    main()
