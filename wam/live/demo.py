"""`wam demo`: a simulated grid, served and watched in one process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

import numpy as np

from powersim import Fault, Forcing, PmuServer, SimulatedPmus, load_case
from powersim.support.files import PathLike
from wam.live.alarms import Alarm
from wam.live.watching import Watch
from wam.monitor.fit.training import train
from wam.recordings.recording import Recording

RATE = 60
SIGNALS = ("im", "dw")
TRAINING_SECONDS = 300
EVENTS = (Fault(8, 20, 20.05, 0.02), Forcing(3, "1", 1.4, 0.03, 45, 105))
STORY = "Bus 8 has a fault after 20 s, and the generator at bus 3 is forced at 1.4 Hz from 45 s to 105 s."


@contextmanager
def demonstration(
    http: int, folder: PathLike, on_alarm: Callable[[Alarm], object], seed: int
) -> Iterator[Watch]:
    """The monitor learns from another run of the two-area system, under ambient noise alone.

    It has no stabilizers, so its inter-area mode is poorly damped.
    """
    import_module("wam.live.page")  # says at once if the extra is missing
    case = load_case("kundur-dc")
    calm = SimulatedPmus(case, rate=RATE, signals=SIGNALS, seed=seed ^ 1)
    t = np.arange(TRAINING_SECONDS * RATE, dtype=np.float64) / RATE
    recording = Recording("a calm run", RATE, t, calm.layout.channels, calm.measure(len(t)))
    monitor = train(recording, horizon=6, inputs=(), without=("network",), seed=seed)
    with (
        PmuServer(
            SimulatedPmus(case, EVENTS, rate=RATE, signals=SIGNALS, pmu="P", seed=seed), port=0
        ) as server,
        Watch(server.url, monitor, folder=folder, on_alarm=on_alarm, http=http) as watch,
    ):
        watch.warm_up()
        serving = threading.Thread(target=server.run)
        serving.start()
        try:
            yield watch
        finally:
            server.stop()
            serving.join()
