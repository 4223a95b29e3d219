"""The Elman simultaneous recurrent network (SRN).

    H(t,k) = tanh(A I(t) + B H(t,k-1) + K),  k = 1..R        O(t) = C H(t,R) + K'

H(t,0) is zero with the context "reset", and H(t-1,R) with "carry". A row of inputs that is not finite is a
gap: it predicts NaN and clears the context. So one such row joins two records.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from powersim.support.arrays import Bools, Floats
from powersim.support.errors import InputError, require_at_most, require_choice, require_whole
from wam.srn.sample import carry, reset

MAX_WEIGHTS = 500_000
MAX_RECURRENCES = 1_000

Context = Literal["reset", "carry"]


def gaps(inputs: Floats) -> Bools:
    """The rows with a missing input."""
    return np.asarray(~np.isfinite(inputs).all(axis=1))


@dataclass(frozen=True)
class Architecture:
    """A network's sizes. Its weights, as one vector, are A, B and C row by row, then K and K' if biased."""

    inputs: int
    hidden: int
    outputs: int
    recurrences: int = 10
    context: Context = "reset"
    biases: bool = False

    def __post_init__(self) -> None:
        for name in ("inputs", "hidden", "outputs", "recurrences"):
            require_whole(name, getattr(self, name), 1)
        require_choice("context", self.context, get_args(Context))
        require_at_most("weights", self.weight_count, MAX_WEIGHTS)
        require_at_most("recurrences", self.recurrences, MAX_RECURRENCES)

    @property
    def weight_count(self) -> int:
        matrices = self.hidden * (self.inputs + self.hidden + self.outputs)
        return matrices + self.biases * (self.hidden + self.outputs)

    def network(self, weights: Floats) -> "ElmanNetwork":
        """The network that a particle stands for."""
        m = self.hidden
        A, B, C, K, K_out = np.split(weights, np.cumsum([m * self.inputs, m * m, m * self.outputs, m]))
        matrices = A.reshape(m, -1), B.reshape(m, m), C.reshape(-1, m)
        return ElmanNetwork(*matrices, self.recurrences, self.context, *((K, K_out) if self.biases else ()))


@dataclass(frozen=True)
class ElmanNetwork:
    """`A[unit, input]`, `B[unit, unit]`, `C[output, unit]` and the optional biases. All is in float64."""

    A: Floats
    B: Floats
    C: Floats
    recurrences: int = 10
    context: Context = "reset"
    K: Floats | None = None
    K_out: Floats | None = None

    def hidden(self, inputs: Floats, state: Floats | None = None) -> Floats:
        """H(t,R) for `inputs[sample, input]`. `state` is the context that earlier samples left."""
        drive = np.where(gaps(inputs)[:, None], np.nan, inputs).astype(np.float64, copy=False) @ self.A.T
        if self.K is not None:
            drive += self.K
        B = np.array(self.B, dtype=np.float64, order="C")
        if self.context == "carry":
            context = np.zeros(len(B)) if state is None else np.array(state, dtype=np.float64)
            if context.shape != (len(B),):
                raise InputError(f"the state must have shape ({len(B)},), not {context.shape}")
            carry(drive, B, context, self.recurrences)
        else:
            reset(drive, B, self.recurrences)
        return drive

    def read_out(self, hidden: Floats) -> Floats:
        """O(t) from H(t,R)."""
        outputs = hidden @ self.C.T
        return outputs if self.K_out is None else outputs + self.K_out

    def predict(self, inputs: Floats, state: Floats | None = None) -> tuple[Floats, Floats | None]:
        """The outputs, one row per sample, and the state to pass with the samples that follow."""
        hidden = self.hidden(inputs, state)
        return self.read_out(hidden), np.nan_to_num(hidden[-1]) if len(hidden) else state
