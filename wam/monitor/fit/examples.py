"""The network's examples: what it sees for one target at one sample, and the error that it is to correct."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powersim.support.arrays import Floats, Singles
from powersim.support.workers import ordered_map
from wam.monitor.runtime.layout import ROBUST, Example, carve, example_shapes
from wam.monitor.runtime.parameters import Parameters
from wam.monitor.runtime.program import lay_out
from wam.monitor.runtime.runner import Runner
from wam.monitor.samples import TrainingSet

_LARGEST_SCALE = 100.0
_BLOCK = 1024


@dataclass(frozen=True)
class Examples:
    """Arrays over samples, then targets. All but `weights` are divided by the sample's scale.

    `errors[sample, target, horizon]` are the robust path's, and NaN where unknown. `others` are the other
    paths' departures from it. A squared error times the sample's weight is a share of the true squared error.
    """

    features: Singles
    errors: Singles
    others: Singles
    weights: Floats


def collect(
    samples: TrainingSet, parameters: Parameters, changes: Floats, most: int, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Training and validation examples. Past `most` of them, calm samples are thinned and weigh more."""
    targets, horizons = samples.target_count, len(samples.horizons)
    share = most / (len(samples.values) * targets)
    runner, shapes = (
        Runner(lay_out(parameters), "example"),
        example_shapes(parameters.constants, horizons, targets),
    )
    draws = rng.random(len(samples.values))

    def of_recording(span: slice) -> list[tuple[NDArray[Any], ...]]:
        feed = runner.open()
        blocks: list[tuple[NDArray[Any], ...]] = []
        for start in range(span.start, span.stop, _BLOCK):
            block = slice(start, min(start + _BLOCK, span.stop))
            seen = Example(**carve(shapes, runner.run(samples.values[block], feed=feed)))
            chance = np.minimum(share * np.maximum(seen.scale[:, 0] ** 2 / 3, 1.0), 1.0)
            kept = (draws[block] < chance) & np.isfinite(changes[block]).any(axis=(1, 2))
            size = seen.scale[kept, None]
            paths = seen.paths[kept].transpose(0, 3, 2, 1)
            errors = changes[block][kept].swapaxes(1, 2) - paths[..., ROBUST]
            blocks.append(
                (
                    start + np.flatnonzero(kept),
                    seen.features.astype(np.float32)[kept],
                    (errors / size).astype(np.float32),
                    ((paths[..., 1:] - paths[..., :1]) / size[..., None]).astype(np.float32),
                    np.minimum(seen.scale[kept, 0], _LARGEST_SCALE) ** 2 / chance[kept],
                )
            )
        return blocks

    blocks = [block for found in ordered_map(of_recording, samples.spans) for block in found]
    training, validation = (
        Examples(*(np.concatenate([block[k][used[block[0]]] for block in blocks]) for k in range(1, 5)))
        for used in (samples.training, samples.validation & ~samples.near_rare_jumps)
    )
    return training, validation
