from typing import NamedTuple

import numpy as np

from powersim.compiler.boxes import Box
from powersim.compiler.kernels import compiled
from powersim.compiler.templates import Copy, Template


class Counter(NamedTuple):
    steps: np.ndarray
    totals: np.ndarray
    last: np.ndarray


@compiled("counter")
def count(counter):
    for k in range(len(counter.totals)):
        counter.totals[k] += counter.steps[k]
    return counter.last[0]


def test_copies_keep_their_overlaps_share_the_rest_and_leave_each_other_alone():
    steps, totals = np.array([1.0, 2.0, 3.0]), np.full(3, 10.0)
    counter = Counter(steps, totals, totals[2:])
    template = Template(Box(counter), counter[1:])
    first, second = Copy(template), Copy(template)
    assert [count(first), count(first), count(second)] == [13, 16, 13]
    steps[2] = 100
    assert count(second) == 113
    assert first.own(totals).tolist() == [12, 14, 16]
    assert totals.tolist() == [10, 10, 10]
