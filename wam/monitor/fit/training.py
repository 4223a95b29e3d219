"""Train a monitor."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from powersim import InputError
from powersim.formats.tables.names import listing
from powersim.support.errors import require_at_most
from powersim.support.progress import task
from wam.monitor.delays import delay_samples
from wam.monitor.fit.calibration import calibrate
from wam.monitor.fit.correction import Outcome, architecture, train_correction
from wam.monitor.fit.linear import fit_linear_paths
from wam.monitor.fit.supply import Supply
from wam.monitor.model import Monitor
from wam.monitor.recipes import RECIPES
from wam.monitor.samples import Data, SampleReader, TrainingSet
from wam.monitor.settings import Settings
from wam.recordings import ReadOptions, Recording, load_recordings
from wam.recordings.quantities import speeds_or_frequencies
from wam.swarm.rules import rule_for
from wam.swarm.search import plan

MAX_CHANNELS = 2_000
MAX_VALUES = 100_000_000
_SAMPLES, _SAMPLES_PER_CHANNEL = 250_000, 2500
_FEWEST_HORIZONS = 12  # in the samples held, so that the last fifth of them spans more than one
_OUTPUT_VALUES, _MOST_OUTPUT_VALUES = 5_000_000, 16_000_000  # the latter only where many channels need them


def choose_channels(recording: Recording, settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The targets and the inputs that the settings' globs name."""

    def matching(option: str, globs: Any) -> tuple[str, ...]:
        if not (found := recording.match(globs)):
            raise InputError(
                f"no channel of {recording.name} matches {globs!r}; choose with `{option}` among "
                f"{listing(recording.channels)}"
            )
        return found

    if settings.targets is None:
        targets = speeds_or_frequencies(recording.channels) or matching("targets", "dw_*")
    else:
        targets = matching("targets", settings.targets)
    if settings.inputs is None:
        inputs = recording.match("dvref_*")
    else:
        inputs = matching("inputs", settings.inputs) if settings.inputs else ()
    inputs = tuple(name for name in inputs if name not in targets)
    require_at_most("channels in one monitor", len(targets) + len(inputs), MAX_CHANNELS)
    return targets, inputs


def _what_was_read(
    samples: TrainingSet, further: int, reader: SampleReader, recordings: int, kind: str
) -> str:
    # A long recording is streamed whole, with the pieces that were drawn from it.
    read, trained = (
        reader.count,
        min(samples.training.sum() + further, reader.samples - samples.validation.sum()),
    )
    used = f"{trained:,} samples and validated on {samples.validation.sum():,}"
    if kind == "paper":
        used = f"{len(samples.training):,} samples with none held out, as in the paper"
    some = f"{read:,} of the " * (read < recordings)
    return f"Trained on {used}, drawn from {some}{recordings:,} recording{'s' * (recordings > 1)}."


def _findings(samples: TrainingSet, outcome: Outcome | None, note: str) -> str:
    text = ""
    if outcome is not None and len(outcome.correction.B):
        text += f" The network removes {outcome.gain:.0%} of the linear paths' validation loss."
    elif outcome is not None:
        text += " The network adds nothing on validation data, so the monitor falls back to its linear paths."
    text += f" {note}" if note else ""
    idle = [name for name, gain in zip(samples.recordings[0].channels, samples.gain, strict=True) if not gain]
    return text + (f" Constant or empty, and so not used: {listing(idle)}." if idle else "")


def _room(settings: Settings, targets: int, inputs: int) -> int:
    """How many samples to hold, so that memory stays bounded whatever the data's size."""
    values = max(targets * max(len(settings.horizons), 4), inputs)
    wanted = max(_OUTPUT_VALUES // values, _SAMPLES_PER_CHANNEL * (targets + inputs))
    room = min(_SAMPLES, wanted, _MOST_OUTPUT_VALUES // values)
    room = max(room, _FEWEST_HORIZONS * settings.horizons[-1])
    if settings.samples is not None:
        room = min(room, settings.samples) if settings.kind == "default" else settings.samples
    require_at_most("values to train on (samples x targets x horizons)", room * values, MAX_VALUES)
    return room


def _fit(
    samples: TrainingSet,
    order: tuple[str, ...],
    supply: Supply,
    settings: Settings,
    rng: np.random.Generator,
) -> Monitor:
    channels, targets = samples.recordings[0].channels, samples.target_count
    # The products are small, so BLAS's threads would only slow them and make the result depend on the cores.
    with task("Training", 3) as advance, threadpool_limits(1), ThreadPoolExecutor(1) as aside:
        arx = aside.submit(samples.fit_arx)
        parameters, lesson = fit_linear_paths(samples, settings, supply, rng)
        advance(1)
        outcome = (
            train_correction(samples, parameters, lesson, settings, supply, rng)
            if settings.kind == "default"
            else None
        )
        predictor = None if outcome else RECIPES[settings.kind].fit(samples, settings)
        monitor = Monitor(
            kind=settings.kind,
            targets=channels[:targets],
            inputs=channels[targets:],
            channels=order,
            rate=samples.recordings[0].rate,
            horizon=settings.horizon,
            parameters=parameters._replace(correction=outcome.correction) if outcome else parameters,
            predictor=predictor,
            arx=arx.result(),
            delays=np.zeros(len(channels), dtype=np.int64),
            summary=_findings(samples, outcome, getattr(predictor, "summary", "")),
            curve=outcome.curve if outcome else np.zeros((0, 2)),
            wraps={
                name: wrap for one in samples.recordings for name, wrap in one.wraps.items() if name in order
            },
        )
        advance(1)
        calibration = calibrate(monitor, samples, rng)
    return replace(monitor, parameters=monitor.parameters._replace(calibration=calibration))


def train(
    data: Data, settings: Settings | None = None, *, reading: ReadOptions | None = None, **options: Any
) -> Monitor:
    """Train on datasets, tables or recordings. `options` are fields of `Settings`, such as `horizon=10`.

    15% of the recordings validate, or the last 20% of a single one behind a gap. Masked samples, lone spikes
    and changes across a known switching are left out, and constant or empty channels are named and not used.
    Unlabelled leaps, as of a voltage at a fault, teach only the parts that follow disturbances.
    Where the network removes less than 2% of the validation loss, the monitor falls back to its linear paths.

    A random 250,000 samples, or fewer with many channels, are held for the linear paths, the ARX baseline and
    validation. If at least half as many are left, the default recipe streams them past its later stages, with
    more gradient steps. With over four times as many in all, its model grows too.
    """
    settings = replace(settings or Settings(), **options)
    deadline = time.monotonic() + (settings.seconds or math.inf)
    # What would be refused later is refused before any work.
    plan(rule_for(settings.optimizer), 30, settings.iterations, None)
    architecture(settings)
    recordings = load_recordings(data, reading).stable()
    targets, inputs = choose_channels(recordings[0], settings)
    # Lined up with the latest channel, the present is that far back, and the forecast must reach further.
    delays, horizon = delay_samples(settings.delays, targets + inputs, recordings[0].rate), settings.horizon
    settings = replace(settings, horizon=horizon + int(delays.max()))
    room, rng = _room(settings, len(targets), len(inputs)), np.random.default_rng(settings.seed)
    reader = SampleReader(recordings, targets + inputs, rng, delays)
    samples = reader.draw(len(targets), settings.horizons, room)
    pieces, count = reader.rest()
    supply = Supply(
        samples, pieces, min(count, (settings.samples or math.inf) - len(samples.training)), deadline
    )
    order = tuple(filter({*targets, *inputs}.__contains__, recordings[0].channels))
    monitor = _fit(samples, order, supply, settings, rng)
    read = _what_was_read(samples, supply.samples_read, reader, len(recordings), settings.kind)
    return replace(monitor, horizon=horizon, delays=delays, summary=read + monitor.summary)
