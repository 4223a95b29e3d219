"""How far each generator departs from its own response to its voltage.

A generator that is not the source only answers its terminal voltage, as an admittance does (Chevalier,
Vorobev and Turitsyn 2018). That admittance is fitted here to the ambient noise before the oscillation. So
a source shows even where it is too small to move its voltage, and its energy flow is lost in the noise.
"""

import numpy as np

from powersim.support.arrays import Floats
from wam.oscillations.energy import terminal_swings
from wam.oscillations.envelopes import CYCLES, Envelope
from wam.oscillations.signals import Signals

LEAST_WINDOWS = 2 * CYCLES
MOST_LOST = 0.02
MODEL_ERROR = 0.01  # of the swing, where the calm shows less


def departures(signals: Signals, envelope: Envelope) -> Floats:
    """By terminal: the swing of P or Q that the voltage does not explain, over its standard error.

    It is 0 for a branch, and where too little was measured.
    """
    if len(envelope.calm) < LEAST_WINDOWS:
        return np.zeros(len(signals.terminals))
    size = np.sqrt(np.mean(np.abs(envelope.common[envelope.settled]) ** 2))
    swings = terminal_swings(signals, envelope, np.vstack([envelope.calm, size * envelope.shape]))
    powers, voltages = np.transpose(swings[:2]), np.transpose(swings[2:])  # [terminal, window, part]
    inverse = np.linalg.pinv(voltages[:, :-1])
    admittances, weights = inverse @ powers[:, :-1], voltages[:, -1:] @ inverse
    misfits = np.abs(powers - voltages @ admittances) ** 2
    # The windows overlap, so the fit rests on fewer than their count.
    variances = misfits[:, :-1].sum(axis=1) / (len(envelope.calm) - CYCLES)
    variances *= 1 + 2 * np.sum(np.abs(weights) ** 2, axis=2)
    variances += np.abs(MODEL_ERROR * powers[:, -1]) ** 2 + 1e-300

    earliest = max(envelope.centres[0] - (len(envelope.calm) + CYCLES) * envelope.length // CYCLES, 0)
    lost = np.append(signals.lost[earliest : envelope.centres[-1] + 1].mean(axis=0), 0)
    whole = lost[[signals.columns[part] for part in ("p", "q", "vm", "va")]].max(axis=0) < MOST_LOST
    judged = whole & [terminal.generator for terminal in signals.terminals]
    return np.where(judged, np.sqrt(misfits[:, -1] / variances).max(axis=1), 0)
