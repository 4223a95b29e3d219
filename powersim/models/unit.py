"""A generating unit: the wiring between its machine, exciter, stabilizer, governor and bus."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from powersim.models.blocks import Blocks
from powersim.models.meters import Phasor
from powersim.models.registry import Model, Parameters
from powersim.models.signals import Signal, cos_sin, sqrt
from powersim.network.admittance import nonzero_impedance
from powersim.support.arrays import Complexes, Floats

_SPEED_WEIGHT = 100.0  # a swing of 0.1 rad comes with a speed of about 1e-3 p.u.


@dataclass(frozen=True)
class Connection:
    """What the network says of a group of units. `current` is on the system base, as `scale` times p.u."""

    voltages: list[Phasor]  # the unit's own bus, then the buses that its stabilizer listens to
    current: Complexes
    scale: Floats
    frequency: float
    source_impedance: Complexes
    step_up_impedance: Complexes
    step_up_ratio: Floats
    strict_psse: bool


class Unit:
    """Runs a group's models, and holds the signals that they pass each other, p.u. on the machine's base.

    v0, i0: the initial terminal voltage and current. efd0, tm0: what the controllers must give at first.
    dw: speed deviation. vt: terminal voltage. pe: terminal power. te, tm: air-gap and shaft torque.
    ifd: field current. vs: the stabilizer's output.
    """

    def __init__(
        self, s: Blocks, models: dict[str, tuple[Model, Parameters]], bus: Connection, forced: bool
    ) -> None:
        self.s, self.models, self.bus = s, models, bus
        self.i0 = bus.current * bus.step_up_ratio / bus.scale
        self.v0 = bus.voltages[0].initial / bus.step_up_ratio + bus.step_up_impedance * self.i0
        self.zero = np.zeros(self.v0.shape)
        self.inputs = {"limit_gain": s.limit_gain}
        self.outputs: dict[str, Signal] = {}
        self.dvref, self.dtm = self._input("dvref"), self._input("dtm")
        self.online = self._input("online", 1.0)
        if forced:
            self._force()
        self._run("machine")

    def _input(self, name: str, start: float = 0.0) -> Signal:
        self.inputs[name] = Signal(self.zero + start)
        return self.inputs[name]

    def _force(self) -> None:
        phase = self.s.state("forcing phase", self.zero)
        self.s.derive(phase, self._input("forcing_speed"))
        wave = cos_sin(phase)[1]
        self.dvref += wave * self._input("forcing_vref")
        self.dtm += wave * self._input("forcing_tm")

    def _run(self, slot: str) -> Any:
        model, parameters = self.models[slot]
        caller, self.s.owner = self.s.owner, slot
        output = model.equations(parameters, self.s, self)
        self.s.owner = caller
        return output

    def _control(self, slot: str, steady: Floats) -> Signal | Floats:
        if slot not in self.models:
            return steady
        output: Signal = self._run(slot)
        self.s.owner, caller = slot, self.s.owner
        self.s.require(
            abs(output.initial - steady) < 1e-7,
            "it gives {:.5g} where {:.5g} is needed",
            output.initial,
            steady,
        )
        self.s.owner = caller
        return output

    def connect(
        self,
        p: Parameters,
        impedance: Complexes,
        delta0: Floats,
        ed: Signal,
        eq: Signal,
        salient: bool = False,
    ) -> tuple[Signal, Signal]:
        """Put the voltage (ed, eq) behind `impedance`, on a rotor of inertia p.H. Returns id and iq."""
        s, bus = self.s, self.bus
        s.require(p.H >= 0, "H is negative ({:g})", p.H)
        is_infinite = s.when(p.H == 0)
        delta = Signal(delta0) if is_infinite else s.state("delta", delta0)
        self.dw = Signal(self.zero) if is_infinite else s.state("dw", self.zero, weight=_SPEED_WEIGHT)

        cos, sin = cos_sin(delta)
        emf = Phasor(eq * cos + ed * sin, eq * sin - ed * cos)
        admittance = 1 / nonzero_impedance(impedance + bus.step_up_impedance)
        self.norton_admittance = admittance * bus.scale / bus.step_up_ratio**2
        self.norton_current = emf.times(self.norton_admittance * bus.step_up_ratio).scaled(self.online)
        self.carried = [cos, sin, emf.real, emf.imag]

        voltage = bus.voltages[0]
        has_step_up = not s.when((bus.step_up_impedance == 0) & (bus.step_up_ratio == 1))
        if has_step_up:
            voltage = voltage.scaled(1 / bus.step_up_ratio)
        current = emf.minus(voltage).times(admittance)
        if has_step_up:
            voltage = voltage.minus(current.times(-bus.step_up_impedance))
        self.vt = sqrt(voltage.dot(voltage))
        self.pe, self.te = voltage.dot(current), emf.dot(current)

        self.tm0 = self.te.initial
        self.tm = self.dtm + self._control("governor", self.tm0)
        if not is_infinite:
            s.derive(delta, self.dw * (math.tau * bus.frequency))
            drive = self.tm - self.dw * p.D
            if salient or bus.strict_psse:  # PSS/E takes the shaft's input as power, not torque
                drive /= self.dw + 1.0
            s.derive(self.dw, (drive - self.te) / (2 * p.H))
        self.outputs |= {"dw": self.dw, "delta": delta, "efd": Signal(eq.initial)}
        return current.real * sin - current.imag * cos, current.real * cos + current.imag * sin

    def field_voltage(self, ifd: Signal) -> Signal:
        """Run the stabilizer and the exciter. With no exciter the field voltage is constant."""
        self.ifd, self.efd0 = ifd, ifd.initial
        self.vs = Signal(self.zero)
        if "exciter" in self.models and "stabilizer" in self.models:
            self.vs = self._run("stabilizer")
        efd = self._control("exciter", self.efd0)
        self.outputs["efd"] = efd if isinstance(efd, Signal) else Signal(efd)
        return self.outputs["efd"]

    def voltage_error(
        self, steady: Floats, sensor_time: Floats | None = None, with_vs: bool = True
    ) -> Signal:
        """Vref - Vt + Vs, with Vref set so that this starts at `steady`."""
        sensed = self.vt if sensor_time is None else self.s.lag("sensed voltage", self.vt, sensor_time)
        error = (self.dvref + self.vs if with_vs else self.dvref) - sensed
        return error + (steady - error.initial)
