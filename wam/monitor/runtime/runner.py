"""The kernel bound to one program."""

from typing import Literal

import numpy as np

from powersim.compiler.boxes import Box
from powersim.compiler.kernels import entry_point
from powersim.compiler.templates import Copy, Template
from powersim.support.arrays import Floats
from wam.monitor.runtime.kernel import ANSWERED, DESCRIBED, GIVEN, TRACKED, KernelJob, run
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import new_feed

Output = Literal["bridged", "design", "example", "targets", "answer", "answer to given"]
_ROWS = np.empty((0, 0))


class Runner:
    """Gives one `output` for each sample. layout.py names their parts.

    `start` is the state before the first sample, and `feed.own(start)` is that of a feed.
    """

    def __init__(self, program: Program, output: Output = "answer") -> None:
        self.start, work = new_feed(program)
        stage, recorded = {
            "bridged": (TRACKED, self.start.bridged),
            "design": (TRACKED, self.start.design.flat),
            "example": (DESCRIBED, self.start.example.flat),
            "targets": (ANSWERED, self.start.targets.view(np.float64)),  # as records of `start.targets`
            "answer": (ANSWERED, self.start.answer.flat),
            "answer to given": (GIVEN, self.start.answer.flat),
        }[output]
        job, self._width = Box(KernelJob(program, self.start, work, stage, recorded)), len(recorded)
        self._template, self.kernel = Template(job, (self.start, work)), entry_point(run, job, _ROWS, _ROWS)

    def open(self) -> Copy:
        """A new feed."""
        return Copy(self._template)

    def run(
        self, samples: Floats, width: int | None = None, feed: Copy | None = None, given: Floats | None = None
    ) -> Floats:
        """The first `width` values of the output for each of `samples[sample, channel]`, or all of them."""
        rows = np.empty((len(samples), width or self._width))
        if given is not None:
            rows[:, : given.shape[1]] = given
        self.kernel(feed or self.open(), np.require(samples, np.float64, ["C", "W", "A"]), rows)
        return rows
