"""The process network as a monitor, beside the SRN and the baselines: python -m benchmarks.pnn_monitor

120 records of kundur-mixed train, and 60 others are scored against the true speeds.
"""

import tempfile
import time
from pathlib import Path

import powersim
import wam
from powersim.support.terminal import print_table

HORIZONS = (1, 10)


def main():
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        training, unseen = Path(folder, "training.h5"), Path(folder, "unseen.h5")
        powersim.generate("kundur-mixed", training, count=120, seed=101)
        powersim.generate("kundur-mixed", unseen, count=60, seed=102)
        for model in ("srn", "pnn"):
            for horizon in HORIZONS:
                start = time.perf_counter()
                monitor = wam.train(training, model=model, horizon=horizon)
                seconds = time.perf_counter() - start
                scores = wam.evaluate(monitor, unseen)
                rows.setdefault(model, []).extend([scores.mse(), seconds])
                for baseline in ("ARX", "last sample") if model == "pnn" else ():
                    rows.setdefault(baseline, []).extend([scores.mse(baseline), ""])
    header = ["Model", *(name for horizon in HORIZONS for name in (f"MSE, {horizon} ahead", "Training (s)"))]
    print_table("Unseen kundur-mixed records", header, [[name, *cells] for name, cells in rows.items()])


if __name__ == "__main__":
    main()
