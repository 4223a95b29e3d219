"""`--recipe swarm`: the paper's network and two steps, on the innovations of a smoother.

A model file's `predictor` holds A, B and C, the arrays of `Innovations`, and `Smoothing` as attributes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import h5py
import numpy as np

from powersim.support.arrays import Floats
from wam.learning.series import column_mean
from wam.monitor.recipes.conditioned import ConditionedNetwork, load_network, search_for
from wam.monitor.samples import TrainingSet
from wam.monitor.settings import Settings
from wam.srn.choice import choose_innovations
from wam.srn.conditioning import Innovations, Smoothing, joined
from wam.srn.two_step import train_two_step
from wam.srn.weighting import row_weights

ITERATIONS = 200
_STEP1_SAMPLES = 4000
_CLEARLY = 1.03  # times the validation error of a simpler model, past which that one is used
_SETTLING = 40  # samples
_ARRAYS = ("input_scale", "output_scale", "centre", "step")


@dataclass(frozen=True)
class SwarmNetwork(ConditionedNetwork):
    conditioning: Innovations
    summary: str = field(default="", compare=False)

    @classmethod
    def fit(cls, samples: TrainingSet, settings: Settings) -> Self:
        values, horizon = samples.values, settings.horizon
        later = values[:, : samples.target_count] + samples.changes[:, samples.horizons.index(horizon)]
        later[~samples.settled(_SETTLING)] = np.nan
        records = [values[span] for span in samples.spans]
        learned, checked = (
            [np.where(rows[span, None], later[span], np.nan) for span in samples.spans]
            for rows in (samples.training, samples.validation)
        )
        conditioning = choose_innovations(records, learned, horizon)
        inputs, base = conditioning.join(records)
        wanted = conditioning.wanted(joined(learned), base)
        wanted[np.ix_(np.isfinite(wanted).any(axis=1), conditioning.output_scale == 0)] = 0.0
        weights = row_weights(wanted)
        search = search_for(settings, ITERATIONS, _STEP1_SAMPLES)
        steps = train_two_step(inputs * weights, wanted * weights, search, rng=settings.seed)
        return cls(steps.step2, conditioning, (conditioning, steps))._validated(records, checked)

    def _validated(self, records: Sequence[Floats], later: Sequence[Floats]) -> Self:
        """This model or, where that did clearly better on the validation samples, a simpler one."""
        alone = self.without_network()
        last_sample = replace(alone, conditioning=replace(self.conditioning, smoothing=Smoothing()))
        pairs = [(values, due) for values, due in zip(records, later, strict=True) if np.isfinite(due).any()]

        def error(model: Self) -> float:
            missed = [self.conditioning.wanted(due, model.advance(values, None)[0]) for values, due in pairs]
            return float(np.nansum(column_mean(joined(missed) ** 2))) if pairs else 0.0

        whole, unaided, plain = map(error, (self, alone, last_sample))
        if whole <= _CLEARLY * min(unaided, plain):
            share = whole / unaided if unaided else 1.0
            return replace(
                self, summary=f"The network leaves {share:.0%} of its conditioning's validation error."
            )
        simpler, name = (
            (alone, "its conditioning alone") if unaided <= plain else (last_sample, "the last sample")
        )
        return replace(
            simpler, summary=f"The network adds nothing on validation data, so the monitor uses {name}."
        )

    def without_network(self) -> Self:
        """The conditioning alone."""
        return replace(self, network=replace(self.network, C=np.zeros_like(self.network.C)))

    def save(self, group: h5py.Group) -> None:
        arrays = {name: getattr(self.conditioning, name) for name in (*_ARRAYS, "horizon")}
        self._save(group, arrays | self.conditioning.smoothing._asdict())

    @classmethod
    def load(cls, group: h5py.Group) -> Self:
        arrays = {name: np.array(group[name], dtype=np.float64) for name in _ARRAYS}
        network = load_network(group, len(arrays["centre"]))
        outputs, inputs = (len(network.C),), network.A.shape[1:]
        if [array.shape for array in arrays.values()] != [inputs, outputs] * 2 or outputs > inputs:
            raise ValueError("its conditioning does not match its network")
        smoothing = Smoothing(*(float(group.attrs[name]) for name in Smoothing._fields))
        return cls(network, Innovations(**arrays, smoothing=smoothing, horizon=int(group.attrs["horizon"])))
