"""Make true signals look like PMU data: filtered, delayed, reported less often, noisy, and with dropouts."""

import math
from collections.abc import Sequence

import numpy as np

from powersim.cases.case import Case
from powersim.datasets.draws import Draws
from powersim.datasets.labels import Labels, outcome_labels
from powersim.datasets.places import under_key
from powersim.datasets.pmu import ANGLES, MEASURED, Pmus, wrapped
from powersim.datasets.study import Study
from powersim.engine.simulation import Batch
from powersim.support.arrays import Bools, Singles

Signals = dict[str, Singles]


def _dropped(draws: Draws, signal: str, shape: tuple[int, ...], share: float, length: int) -> Bools:
    """Bursts of `length` samples that start at random, and cover `share` of the samples on average."""
    samples = shape[1] + length
    chance = 1 - (1 - share) ** (1 / length)
    starts = draws.uniform(f"{signal} dropouts", samples * shape[2]).reshape(-1, samples, shape[2]) < chance
    begun = starts.cumsum(axis=1, dtype=np.int32)
    return np.asarray(begun[:, length:] > begun[:, :-length])


def pmus_of(study: Study, case: Case, channels: Sequence[str]) -> Pmus | None:
    if not (study.measurement and study.measurement.pmu):
        return None
    with under_key("measurement.pmu"):
        return Pmus(study.measurement.pmu, case, channels, study.rate / study.stride, study.rate)


def record_with_pmus(
    study: Study, simulation: Batch, pmus: Pmus, samples: int
) -> tuple[Signals, Signals, Labels]:
    """The truth, the reports, and how each run stood at its last sample. The last report looks further."""
    every = round(pmus.sample_rate / study.rate)
    fine = simulation.record(np.arange((samples - 1) * every + 1) / pmus.sample_rate)
    labels, parts = outcome_labels(simulation.outcomes, simulation.extremes), [pmus.push(fine)]
    if missing := len(range(0, samples, study.stride)) - parts[0]["vm"].shape[1]:
        parts.append(pmus.push(simulation.record(pmus.times_for(missing))))
    kept = [signal for signal in fine if study.stores(signal)]
    truth = {signal: fine[signal][:, ::every].astype(np.float32) for signal in kept}
    reported = (signal for signal in kept if signal in MEASURED)
    reports = {s: np.concatenate([part[s] for part in parts], axis=1, dtype=np.float32) for s in reported}
    return truth, reports, labels


def measure(study: Study, draws: Draws, truth: Signals, reports: Signals) -> tuple[Signals, Labels]:
    """The signals that differ from the truth, and what was drawn for them.

    PMUs' `reports` stand in for the truth where there are any. `dvref` is local, so never late or lost.
    """
    model = study.measurement
    assert model is not None
    measured: Signals = {}
    labels: Labels = {}
    for signal, true in truth.items():
        is_remote = signal != "dvref"
        source, stride = (reports[signal], 1) if signal in reports else (true, study.stride)
        rate = study.rate / study.stride * stride
        values = source[:, ::stride] if stride > 1 else source
        if is_remote and model.delay.bounds[1] > 0:
            late = np.rint(draws.values(f"{signal} delay", model.delay, true.shape[2]) * rate)
            labels[f"delay_{signal}"] = late / rate
            # Before the start everything was at rest.
            taken = np.maximum(np.arange(0, source.shape[1], stride)[:, None] - late[:, None, :], 0)
            values = np.take_along_axis(source, taken.astype(np.intp), axis=1)
        if (level := model.noise.get(signal)) and level.bounds[1]:
            labels[f"noise_{signal}"] = deviation = draws.value(f"{signal} noise level", level)
            noise = draws.normal(f"{signal} noise", *values.shape[1:])
            scaled = np.multiply(noise, deviation[:, None, None], dtype=np.float32)
            values = np.add(scaled, values, out=scaled)
            values = wrapped(values) if signal in reports and signal in ANGLES else values
        if is_remote and model.dropouts:
            length = min(
                math.ceil(model.dropout_duration * study.rate / study.stride - 1e-9), values.shape[1]
            )
            values = np.where(
                _dropped(draws, signal, values.shape, model.dropouts, max(length, 1)), np.nan, values
            )
        if values is not true:
            measured[signal] = values
    return measured, labels
