"""The detector's compiled step, which raises and renews alarms at the tones that stand out.

A tone raises an alarm in one of three ways. It is steady, and stands out from its bin's ambient power. Or it
does so less, but in a shape across the channels that ambient noise has not had. Or it stays purer than
ambient noise makes a mode, by a CUSUM of its purity, which needs no calm past.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, any_above, fetch, if_above, larger, store, zeros
from powersim.support.arrays import Floats
from wam.oscillations import whitening
from wam.oscillations.alarms import (
    ALARM,
    MOST_ALARMS,
    SAME_TONE,
    STANDING,
    SUSPECTED,
    Alarms,
    alarm_near,
    end_lapsed,
    is_harmonic,
    leading_frequency,
    renew,
    suspect,
)
from wam.oscillations.ambient import (
    KEPT,
    LEAST_LOOKS,
    LONGEST_DELAY,
    SILENCE,
    AmbientPower,
    learn,
    new_ambient,
    over_ambient,
    youth,
)
from wam.oscillations.filter_bank import (
    BINS,
    FAST_BANDS,
    HOP,
    FilterBank,
    Singles,
    filter_bank,
    gain,
    level_of,
    measure_powers,
    take_in,
)
from wam.oscillations.tones import BLOCKS, Tone, fit_tone

# A tone stands out at a score of PROMINENT + 2 ln(channels), and more while the ambient power is young.
PROMINENT = 54.0
YOUNG = 2.0
LEAST_RATIO = 9.0
LEAST_PURITY = 1.25
SCORED_PURITY = 3.0, 50.0
SHARED = 0.6
# One that falls short of that is judged by its shape, if it is this pure.
SHAPED_PURITY = 2.0
# It is steady if no quarter of its window is weak, and the last keeps up with the others.
LEAST_QUARTER = 0.35
STEADY = 0.7
# The CUSUM adds ln(purity / AMBIENT_PURITY) at every few looks.
AMBIENT_PURITY = 12.0
PURITY_EVIDENCE = 5.0
MOST_DOUBT = 3.0
PURITY_EVERY = 4
# A fast tone must last this long, unless it is very pure and loud, so that a brief upset is no alarm.
SHORTEST_SECONDS = 3.6
CONVINCING_PURITY = 30.0
BY_PRODUCT = 0.1
# An alarm stands while its tone is this loud or this pure and has not faded, and for PATIENCE looks more.
HOLDING_RATIO = 8.0
HOLDING_PURITY = 6.0
FADED = 0.1
PATIENCE = 3
LONGEST_BRIDGE_SECONDS = 0.2

BAND = np.dtype(
    [
        ("missed", int),  # the channel's missing samples, up to the last look
        ("blind_until", int),  # the samples of its level, at the last look that lacked many; or 0
        ("evidence", float),
        ("evidence_cycles", float),
        ("peak", float),  # the largest amplitude while an alarm has stood
        ("swing", float),  # the present tone's amplitude, in the channel's units
    ]
)
STATUS = np.dtype([(name, float) for name in ("rate", "prominent", "most_shared", "hz", "whitened_hz")])


class Lookout(NamedTuple):
    """All that the detector remembers. `status[0].hz` is the leading alarm's frequency, or 0.

    `shared[0]` has, for the band in hand, the channels' mean of each bin's power over its ambient power.
    """

    bank: FilterBank
    ambient: AmbientPower
    bands: NDArray[Any]
    alarms: Alarms
    status: NDArray[Any]
    shared: Singles
    blocks: Floats
    snapshots: whitening.Snapshots


def new_lookout(channels: int, rate: float) -> Lookout:
    bank = filter_bank(channels, rate)
    chances = math.log(max(channels, 1))
    status = np.array([(rate, PROMINENT + 2 * chances, 1 + chances, 0, 0)], STATUS)
    bands = np.zeros((channels, len(bank.bins)), BAND)
    shared, blocks = np.zeros((1, BINS), np.float32), np.zeros((BLOCKS, 2))
    alarms, snapshots = np.zeros(MOST_ALARMS, ALARM), whitening.new_snapshots(channels)
    return Lookout(bank, new_ambient(bank), bands, alarms, status, shared, blocks, snapshots)


@inlined
def _is_steady(tone: Tone, ratio: float) -> bool:
    """It fills the window and does not decay, as far as the noise lets that be told."""
    noise = math.sqrt(2 / ratio) if ratio > HOLDING_RATIO else 0.0
    return tone.least > LEAST_QUARTER and tone.last + noise > STEADY * max(tone.first, tone.middle)


@inlined
def _stands_out(lookout: Lookout, band: int, row: int, k: int, ratio: float, purity: float) -> bool:
    """Ambient noise can swell a mode too, but in many channels alike, and seldom to a pure tone."""
    status = lookout.status[0]
    shared = min(max(lookout.shared[0, k], 1.0), status.most_shared)
    score = ratio * math.sqrt(min(max(purity, SCORED_PURITY[0]), SCORED_PURITY[1])) / math.pow(shared, SHARED)
    least = status.prominent * (1 + YOUNG * youth(lookout.ambient, band, row, k))
    is_pure = purity > (LEAST_PURITY if ratio < SILENCE else HOLDING_PURITY)
    return bool(is_pure and ratio > LEAST_RATIO and score > least)


@inlined
def _stays_pure(state: Any, tone: Tone, steady: bool, calm_windows: float) -> bool:
    """A lightly damped mode is pure for a while, so more is asked at a level that has long been usual."""
    needed = PURITY_EVIDENCE * min(max(calm_windows / 2, 1.0), MOST_DOUBT)
    same = abs(tone.cycles / state.evidence_cycles - 1) < SAME_TONE / 2
    evidence = max(state.evidence * same + math.log(tone.purity / AMBIENT_PURITY), 0.0) * steady
    state.evidence, state.evidence_cycles = min(evidence, needed), tone.cycles
    return bool(evidence > needed)


@inlined
def _has_new_shape(lookout: Lookout, band: int, k: int, cycles: float, hz: float) -> bool:
    """All channels but those with a dropout are judged at once, so a look asks this once of a tone."""
    bank, status, level = lookout.bank, lookout.status[0], level_of(band)
    length, stop = bank.lengths[band, k] // 2, bank.counts[level]
    count = min(2 * (stop - length - HOP // 2) // length + 1, whitening.MOST)
    if count < whitening.FEWEST or abs(status.whitened_hz / hz - 1) < SAME_TONE:
        return False
    status.whitened_hz, oldest = hz, max(stop - (count + 1) * length // 2 - HOP, 0)
    whitening.set_wave(lookout.snapshots, cycles, length)
    for channel in range(len(bank.inputs)):
        ring, used = bank.history[channel, level], lookout.bands[channel, band].blind_until <= oldest
        whitening.take_snapshots(lookout.snapshots, channel, ring, stop - length, length, count, used)
    return whitening.stands_out(lookout.snapshots, count)


@inlined
def _is_by_product(lookout: Lookout, channel: int, hz: float, amplitude: float) -> bool:
    """A large swing brings harmonics, and tones that rounding makes of it."""
    least = 0.4 * lookout.bank.inputs[channel].resolution
    for band in range(len(lookout.bank.bins)):
        least = max(least, BY_PRODUCT * lookout.bands[channel, band].swing)
    return amplitude < least or is_harmonic(lookout.alarms, hz, SAME_TONE / 2)


@inlined
def _examine(lookout: Lookout, channel: int, band: int, k: int, ratio: float, weigh: bool) -> None:
    """Fit the tone at a peak, and raise or renew its alarm."""
    bank, alarms, state, level = lookout.bank, lookout.alarms, lookout.bands[channel, band], level_of(band)
    length, now, stop = bank.lengths[band, k], bank.counts[0] - 1, bank.counts[level]
    tone = fit_tone(bank.history[channel, level], stop - length, length, bank.bins[band, k], lookout.blocks)
    rate, row = lookout.status[0].rate, channel * len(bank.bins) + band
    if not abs(tone.cycles / bank.bins[band, k] - 1) < SAME_TONE:
        return
    hz, amplitude = tone.cycles * rate / (1 << level), tone.amplitude / gain(tone.cycles, level)
    state.swing = max(state.swing, amplitude * (tone.purity > LEAST_PURITY / 2))
    steady = _is_steady(tone, ratio)
    calm_windows = (ratio < LEAST_RATIO) / youth(lookout.ambient, band, row, k)
    stays_pure = weigh and _stays_pure(state, tone, steady, calm_windows)
    alarming = stays_pure or (steady and _stands_out(lookout, band, row, k, ratio, tone.purity))
    slot = alarm_near(alarms, hz, SAME_TONE, SUSPECTED)
    if slot < 0 or alarms[slot].status == SUSPECTED:
        doubtful = steady and ratio > LEAST_RATIO and tone.purity > SHAPED_PURITY
        if doubtful and not alarming and length << level >= SHORTEST_SECONDS * rate:
            alarming = _has_new_shape(lookout, band, k, tone.cycles, hz)
        alarming = alarming and not _is_by_product(lookout, channel, hz, amplitude)
    if alarming and slot < 0:
        slot = suspect(alarms, now - (length << level), hz)
    if slot < 0:
        return
    alarm, state.peak = alarms[slot], max(state.peak, tone.amplitude)
    convincing = tone.purity > CONVINCING_PURITY and (stays_pure or ratio > PROMINENT)
    lasted = convincing or now - alarm.onset >= SHORTEST_SECONDS * rate
    if alarming and lasted and alarm.status == SUSPECTED:
        alarm.status, alarm.raised = STANDING, now
    clear = tone.purity > (LEAST_PURITY if ratio > HOLDING_RATIO else HOLDING_PURITY)
    lasting = tone.last > LEAST_QUARTER and tone.amplitude > FADED * state.peak
    if alarming or (clear and lasting and abs(hz / alarm.hz - 1) < SAME_TONE / 2):
        renew(alarm, now, now + (PATIENCE * HOP << level), channel, hz, amplitude, max(ratio, tone.purity))


@inlined
def _search(lookout: Lookout, channel: int, band: int, newest: int, alarmed: bool, weigh: bool) -> None:
    """Examine those of a band's peaks that could raise or renew an alarm."""
    bank, state, level = lookout.bank, lookout.bands[channel, band], level_of(band)
    row = channel * len(bank.bins) + band
    powers, largest, total = lookout.ambient.recent[row * KEPT + newest], 0.0, 0.0
    for k in range(BINS):
        largest, total = max(largest, powers[k]), total + powers[k]
    peaked = BINS * largest > 3.5 * total
    state.evidence *= peaked or not weigh
    for k in range(BINS):
        power = powers[k]
        dominant = peaked and power == largest and (weigh or alarmed)
        if not (dominant or power > HOLDING_RATIO * lookout.ambient.means[row, k]):
            continue
        if power < powers[max(k - 1, 0)] or power < powers[min(k + 1, BINS - 1)]:
            continue
        ratio = over_ambient(lookout.ambient, band, row, k, power)
        wanted = dominant or ratio > (HOLDING_RATIO if alarmed else LEAST_RATIO)
        if not wanted or bank.lengths[band, k] + HOP // 2 > bank.counts[level]:
            continue
        hz = bank.bins[band, k] * lookout.status[0].rate / (1 << level)
        slot = alarm_near(lookout.alarms, hz, SAME_TONE / 2, STANDING) if alarmed else -1
        if (
            slot >= 0
            and lookout.alarms[slot].seen == bank.counts[0] - 1
            and ratio < lookout.alarms[slot].strength
        ):
            # Another channel has just shown it better, and a fit takes most of the time.
            state.peak = max(state.peak, math.sqrt(power))
            loud = ratio > lookout.status[0].prominent
            state.swing = max(state.swing, loud * math.sqrt(power) / gain(bank.bins[band, k], level))
        else:
            _examine(lookout, channel, band, k, ratio, bool(dominant and weigh))


@inlined
def _pause_learning(lookout: Lookout, band: int) -> bool:
    """Around the standing alarms. Return whether this band has one."""
    pauses, to_hz, alarmed = lookout.ambient.pauses, lookout.status[0].rate / (1 << level_of(band)), False
    store(pauses, band, larger(fetch(pauses, band, zeros(np.float32, BINS)) - 1.0, 0.0))
    for k in range(BINS if lookout.status[0].hz > 0 else 0):
        if alarm_near(lookout.alarms, lookout.bank.bins[band, k] * to_hz, 2 * SAME_TONE, STANDING) >= 0:
            pauses[band, k], alarmed = 2 * LONGEST_DELAY, True
    return alarmed


@inlined
def _ratios(ambient: AmbientPower, row: int, newest: int) -> Lanes:
    """Each bin's newest power over its mean, or 0 while it has none."""
    powers = fetch(ambient.recent, row * KEPT + newest, zeros(np.float32, BINS))
    looks, means = fetch(ambient.looks, row, powers), fetch(ambient.means, row, powers)
    return if_above(looks, LEAST_LOOKS - 0.5, powers / means, 0.0)


@inlined
def _look(lookout: Lookout, band: int) -> None:
    bank, ambient, level = lookout.bank, lookout.ambient, level_of(band)
    look, alarmed, shared = bank.counts[level] // HOP, _pause_learning(lookout, band), zeros(np.float32, BINS)
    newest, weigh = look % KEPT, look % PURITY_EVERY == 0
    for channel in range(len(bank.inputs)):
        state, row = lookout.bands[channel, band], channel * len(bank.bins) + band
        if 3 * (bank.inputs[channel].missed - state.missed) > HOP << level:
            state.blind_until = look * HOP
        state.missed, state.peak, state.swing = bank.inputs[channel].missed, state.peak * alarmed, 0.0
        blind = state.blind_until > max(look + 1 - 2 * LONGEST_DELAY, 0) * HOP
        learn(ambient, band, row, newest, measure_powers(bank, channel, band), blind)
        shared += _ratios(ambient, row, newest)
    store(lookout.shared, 0, shared / len(bank.inputs))
    lookout.status[0].whitened_hz = 0.0
    for channel in range(len(bank.inputs)):
        if (
            alarmed
            or weigh
            or any_above(_ratios(ambient, channel * len(bank.bins) + band, newest), LEAST_RATIO)
        ):
            _search(lookout, channel, band, newest, alarmed, weigh)


@inlined
def advance(lookout: Lookout, sample: Floats) -> bool:
    """Take one sample of every channel, with NaN where it is missing. Return whether an alarm ended."""
    bank, status = lookout.bank, lookout.status[0]
    levels = take_in(bank, sample, math.ceil(LONGEST_BRIDGE_SECONDS * status.rate))
    if bank.counts[0] % HOP:
        return False
    for band in range(FAST_BANDS + levels):
        if bank.counts[level_of(band)] % HOP == 0:
            _look(lookout, band)
    ended = end_lapsed(lookout.alarms, bank.counts[0])
    status.hz = leading_frequency(lookout.alarms)
    return ended
