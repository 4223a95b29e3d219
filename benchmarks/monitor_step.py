"""One streaming step for four generators, beside PyTorch and reservoirpy: python -m benchmarks.monitor_step

Each contender takes a NumPy sample and returns a NumPy forecast. The peers have the sizes that
benchmarks.monitor_accuracy trains, and are spared the scaling, the interval and the alarm.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from reservoirpy.nodes import Reservoir

import powersim
import wam
from benchmarks.monitor_peers import ECHO_UNITS, GRU_UNITS

ROUNDS = 10


def gru_step(inputs, outputs):
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cell, head = torch.nn.GRUCell(inputs, GRU_UNITS), torch.nn.Linear(GRU_UNITS, outputs)
    state = torch.zeros(1, GRU_UNITS)

    def step(sample):
        nonlocal state
        state = cell(torch.from_numpy(sample), state)
        return head(state).numpy()

    return step


def echo_step(outputs):
    reservoir, readout = Reservoir(ECHO_UNITS, lr=0.3, sr=0.9, seed=0), np.ones((outputs, ECHO_UNITS))
    return lambda sample: readout @ reservoir.step(sample)


def latencies(step, samples):
    """Microseconds, each including one reading of the clock."""
    stamps = [time.perf_counter_ns()]
    for sample in samples:
        step(sample)
        stamps.append(time.perf_counter_ns())
    return np.diff(stamps) / 1000


def main():
    with tempfile.TemporaryDirectory() as folder:
        powersim.generate("kundur-mixed", Path(folder) / "data.h5", count=130, seed=1)
        recordings = list(wam.load_recordings(Path(folder) / "data.h5"))
    monitor = wam.train(recordings[:120])
    assert monitor.uses_network
    values = np.ascontiguousarray(np.vstack([monitor.conform(r).values for r in recordings[120:124]]))
    contenders = {
        "monitor.step": (monitor.step, list(values)),
        "PyTorch GRUCell": (gru_step(8, 4), list(values[:, None].astype(np.float32))),
        "reservoirpy": (echo_step(4), list(values)),
    }
    rounds = [{name: latencies(*pair) for name, pair in contenders.items()} for _ in range(1 + ROUNDS)][1:]
    times = {name: np.concatenate([each[name] for each in rounds]) for name in contenders}
    print("| Step | Median, us | 99th percentile, us | Median / the monitor's |\n|---|---|---|---|")
    for name, us in times.items():
        ratio = np.median(us) / np.median(times["monitor.step"])
        print(f"| {name} | {np.median(us):.1f} | {np.percentile(us, 99):.1f} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
