"""The strongest peer that we know for plentiful data: a GRU that corrects two 40-lag ARX paths.

One path is fitted to all samples and one to calm ones. The GRU sees their innovations and disagreement
through asinh, the inputs, and the phase of the PRBS bit. Its state is carried through each record, its
readout is gated as the monitor's is, and it learns under a Huber loss by backpropagation over 50 samples.
"""

from dataclasses import replace

import numpy as np
import torch

from wam.learning.series import NORMAL_MEDIAN, ahead
from wam.monitor.samples import draw_samples, spans_switching, switches_before

UNITS, STEPS, STREAMS, TRUNCATION = 96, 16_000, 64, 50
RATE, DECAY, HUBER = 0.01, 0.01, 10.0
BIT, WARM_UP, VALIDATING, ARX_SAMPLES = 20, 20, 150, 400_000


class Paths:
    """The two ARX models, and what the network is shown of them."""

    def __init__(self, samples):
        self.samples, calm = samples, np.concatenate([switches_before(r) == 0 for r in samples.recordings])
        before_events = replace(
            samples, training=samples.training & calm, validation=samples.validation & calm
        )
        self.models = before_events.fit_arx(), samples.fit_arx()
        changes = np.concatenate([self._changes(r.values)[0] for r in samples.recordings[:40]])
        errors = np.abs(samples.changes[: len(changes)] - changes)
        self.unit = np.nanmedian(errors, axis=0) / NORMAL_MEDIAN
        self.size = np.std(changes[calm[: len(changes)]], axis=0)

    def _changes(self, values):
        return [arx.predict(values) - values[:, None, : self.samples.target_count] for arx in self.models]

    def __call__(self, values):
        """The calm path's changes, and the signals `[sample, signal]`."""
        samples, (calm, agile) = self.samples, self._changes(values)
        steps = np.diff(values, axis=0, prepend=values[:1])
        targets = samples.target_count
        innovations = [
            (steps[:, :targets] - np.vstack([0 * path[:1, 0], path[:-1, 0]])) / self.unit[0]
            for path in (calm, agile)
        ]
        levels = (values - samples.centre) / samples.spread
        # How near the end of the bit is, which a gate would otherwise have to learn to multiply in.
        due = np.maximum(np.arange(len(values))[:, None] % BIT / (BIT / 2) - 1, 0)
        signals = [
            *innovations,
            ((agile - calm) / self.unit).reshape(len(values), -1),
            (calm / self.size)[:, [0, -1]].reshape(len(values), -1),
            levels,
            *(levels[:, targets:] * due**power for power in (1, 3)),
            steps[:, targets:] / samples.spread[targets:],
        ]
        return calm, np.hstack(signals, dtype=np.float32)


class Network(torch.nn.Module):
    def __init__(self, signals, outputs):
        super().__init__()
        self.gru = torch.nn.GRU(signals + BIT, UNITS)
        self.gate, self.readout = torch.nn.Linear(signals, UNITS), torch.nn.Linear(UNITS + signals, outputs)
        torch.nn.init.zeros_(self.readout.weight)

    def forward(self, signals, times, state=None):
        """For `signals[time, record, signal]` at `times[time, record]`, counted in samples."""
        phase = torch.nn.functional.one_hot(times % BIT, BIT)
        hidden, state = self.gru(torch.cat([signals.asinh(), phase], dim=2), state)
        return self.readout(torch.cat([hidden * self.gate(signals), signals], dim=2)), state

    @torch.no_grad()
    def whole(self, signals):
        return self(signals, torch.arange(len(signals))[:, None].expand(signals.shape[:2]))[0]


def _examples(recordings, paths, truth):
    """The signals and the calm path's errors, as `[time, record, column]`. NaN is not learned from."""
    samples, x, y = paths.samples, None, None
    for k, recording in enumerate(recordings):
        recording = recording.select(samples.recordings[0].channels)
        calm, signals = paths(recording.values)
        later = ahead(recording.truth if truth else recording.values, samples.horizons)
        errors = ((later - recording.values[:, None])[..., : samples.target_count] - calm) / paths.unit
        errors[spans_switching(recording, samples.horizons)] = errors[:WARM_UP] = np.nan
        if x is None:
            x, y = (torch.empty(len(calm), len(recordings), part[0].size) for part in (signals, errors))
        x[:, k], y[:, k] = torch.from_numpy(signals), torch.from_numpy(errors).flatten(1)
    return x, y


def fit_carried_gru(recordings, targets, inputs, horizons, steps=STEPS, truth=False):
    """Gives a function from a recording to forecasts `[sample, horizon, target]`."""
    torch.manual_seed(0)
    paths = Paths(draw_samples(recordings, targets, inputs, horizons, ARX_SAMPLES, np.random.default_rng(0)))
    x, y = _examples(recordings, paths, truth)
    network, validating = Network(x.shape[2], y.shape[2]), min(VALIDATING, len(recordings) // 7)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=steps, pct_start=0.05)
    # The streams are at different points of their records, so that every batch has events in it.
    chunks, state, least, best = len(x) // TRUNCATION, torch.zeros(1, STREAMS, UNITS), np.inf, None
    chunk, record = torch.arange(STREAMS) % chunks, torch.randint(validating, len(recordings), (STREAMS,))
    for step in range(1, steps + 1):
        times = chunk * TRUNCATION + torch.arange(TRUNCATION)[:, None]
        outputs, state = network(x[times, record], times, state)
        wanted = y[times, record]
        wanted = torch.where(wanted.isnan(), outputs.detach(), wanted)
        optimizer.zero_grad()
        torch.nn.functional.huber_loss(outputs, wanted, delta=HUBER).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimizer.step()
        schedule.step()
        chunk = (chunk + 1) % chunks
        record = torch.where(chunk > 0, record, torch.randint(validating, len(recordings), (STREAMS,)))
        state = state.detach() * (chunk > 0)[:, None]
        if step % (steps // 10) == 0:
            loss = ((network.whole(x[:, :validating]) - y[:, :validating]) ** 2).nanmean()
            if loss < least:
                least, best = loss, {name: value.clone() for name, value in network.state_dict().items()}
    network.load_state_dict(best)

    def predict(recording):
        calm, signals = paths(recording.values)
        correction = network.whole(torch.from_numpy(signals)[:, None]).numpy().reshape(calm.shape)
        return recording.values[:, None, : len(targets)] + calm + correction * paths.unit

    return predict
