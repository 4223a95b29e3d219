"""Shorten the first wait: while a command compiles its first kernels, a second process caches its last ones.

If that process fails or is late, the command compiles them itself.
"""

import atexit
import subprocess
import sys


def _detector() -> None:
    from wam.oscillations import OscillationDetector

    OscillationDetector(["any"], 10.0)


def _monitor() -> None:
    import numpy as np

    from wam.monitor.fit.linear import blank_monitor
    from wam.monitor.runtime.program import lay_out
    from wam.monitor.runtime.runner import Runner
    from wam.monitor.samples import TrainingSet
    from wam.monitor.settings import Settings
    from wam.recordings import Recording

    t = np.arange(3.0)
    samples = TrainingSet((Recording("any", 1.0, t, ("any",), t[:, None]),), 1, (1,), t >= 0, t < 0)
    Runner(lay_out(blank_monitor(samples, Settings())), backwards=True)


def _swarms() -> None:
    import numpy as np

    from wam.srn import Recipe, train_two_step

    train_two_step(np.ones((2, 1)), np.ones((2, 1)), Recipe(iterations=1))


_KERNELS = {"detector": _detector, "monitor": _monitor, "swarms": _swarms}


def compile_ahead(*names: str) -> None:
    """Start on these once any kernel is found not to be in the cache."""
    from powersim.compiler.cache import on_first_miss
    from powersim.support.workers import core_count

    def start() -> None:
        nothing = subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__, *names]
        atexit.register(subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing).terminate)

    on_first_miss[:] = [start] if core_count() > 1 else []


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _KERNELS[name]()
