"""The kernel bound to one program."""

from typing import Literal

import numpy as np

from powersim.compiler.boxes import Box
from powersim.compiler.kernels import entry_point
from powersim.compiler.stages import address_of
from powersim.compiler.templates import Copy, Template
from powersim.support.arrays import Floats
from wam.monitor.runtime.kernel import ANSWERED, DESCRIBED, STAGES, TRACKED, KernelJob, run
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import new_feed

Output = Literal["bridged", "design", "example", "targets", "answer", "answer to given"]
_ROWS = np.empty((0, 0))


class Runner:
    """Gives one `output` for each sample. layout.py names their parts.

    `start` is the state before the first sample, and `feed.own(start)` is that of a feed. A process that
    compiles for another does so `backwards`, and they meet.
    """

    def __init__(self, program: Program, output: Output = "answer", backwards: bool = False) -> None:
        self.start, work = new_feed(program)
        count, recorded = {
            "bridged": (TRACKED, self.start.bridged),
            "design": (TRACKED, self.start.design.flat),
            "example": (DESCRIBED, self.start.example.flat),
            "targets": (ANSWERED, self.start.targets.view(np.float64)),  # as records of `start.targets`
            "answer": (ANSWERED, self.start.answer.flat),
            "answer to given": (ANSWERED, self.start.answer.flat),
        }[output]
        arrived, stages = np.zeros(len(program.columns)), np.zeros(count, np.int64)
        given = np.zeros(len(self.start.targets) * (output == "answer to given"))
        job = Box(KernelJob(program, self.start, work, stages, arrived, given, recorded))
        for k in sorted(range(count), reverse=backwards):
            stages[k] = address_of(STAGES[k], job)
        self._template, self._width = Template(job, (self.start, work, arrived, given)), len(recorded)
        self.kernel = entry_point(run, job, _ROWS, _ROWS)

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
