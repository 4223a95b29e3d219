"""A table as a recording."""

import numpy as np
import pandas as pd

from powersim.support.files import PathLike
from wam.recordings.options import ReadOptions
from wam.recordings.recording import Recording, Rows


def read_recording(path: PathLike, options: ReadOptions, causal: bool = False) -> Recording:
    frame = pd.read_csv(path)
    t = frame.pop("t").to_numpy(float)
    rate = options.rate or round((len(t) - 1) / (t[-1] - t[0]), 6)
    rows = Rows(t, np.arange(len(t)))
    return Recording(str(path), rate, t, tuple(frame.columns), frame.to_numpy(float), rows=rows)
