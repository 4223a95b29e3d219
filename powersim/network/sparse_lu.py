"""Factorise and solve the network equations of every lane, on one pattern and without pivoting."""

from powersim.compiler.kernels import inlined
from powersim.compiler.rows import Rows
from powersim.network.ordering import Elimination, Substitution


@inlined
def _multiply(target: Rows, a: Rows) -> None:
    target[0], target[1] = a[0] * target[0] - a[1] * target[1], a[0] * target[1] + a[1] * target[0]


@inlined
def _subtract_product(target: Rows, a: Rows, b: Rows) -> None:
    target[0], target[1] = target[0] - a[0] * b[0] + a[1] * b[1], target[1] - a[0] * b[1] - a[1] * b[0]


@inlined
def factorise(pattern: Elimination, matrix: Rows, factors: Rows) -> None:
    """Leaves the inverted pivots, and L and U with each row divided by its pivot."""
    size, start, upper = pattern.size, pattern.pair_start, pattern.pair_upper
    for row in range(2 * size + 4 * len(upper)):
        factors[row] = matrix[row]
    update = 0
    for k in range(size):
        pivot, first, stop = factors + 2 * k, start[k], start[k + 1]
        scale = 1.0 / (pivot[0] * pivot[0] + pivot[1] * pivot[1])
        pivot[0], pivot[1] = pivot[0] * scale, pivot[1] * scale * -1.0
        for p in range(first, stop):
            _multiply(factors + 2 * upper[p], pivot)
        for p in range(first, stop):
            for q in range(first, stop):
                target = factors + 2 * pattern.updates[update]
                _subtract_product(target, factors + 2 * (size + p), factors + 2 * upper[q])
                update += 1
    for p in range(len(upper)):
        _multiply(factors + 2 * (size + p), factors + 2 * pattern.pair_bus[p])


@inlined
def solve(order: Substitution, factors: Rows, x: Rows, is_whole: bool) -> None:
    """Turn the currents in `x` into voltages: all of them, or only the essential ones."""
    fed, steps = order.fed, order.steps
    for k in range(len(fed)):
        _multiply(x + fed[k], factors + fed[k])
    for k in range(len(steps) if is_whole else order.essential):
        _subtract_product(x + steps[k, 0], x + steps[k, 1], factors + steps[k, 2])
