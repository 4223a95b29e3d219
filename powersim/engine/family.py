"""Turn the signals that elements recorded into programs over rows of memory."""

from collections.abc import Callable, Container, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, TypeGuard, cast, get_args

import numpy as np

from powersim.compiler.programs import Instruction, Program
from powersim.engine.layout import LIMIT_GAIN, ONE
from powersim.models.element import Element, Output
from powersim.models.signals import Signal, Value, carry_slopes, in_order, initial
from powersim.support.arrays import Floats, Ints

STEADY_RATE = 1e-6

# Currents from the states alone; currents that respond to voltage; the states' rates; and what is recorded.
Stage = Literal["sources", "responses", "rates", "outputs"]
# What a column of a family's table points to, for each member.
Target = Literal["states", "own rows", "lane rows", "constants", "voltage", "source", "response"]


class Area:
    STATES, RATES, WORKSPACE, CONSTANTS = range(4)


class Place(NamedTuple):
    area: int
    column: int
    row: int


class Assignment(NamedTuple):
    place: Place
    value: Value
    is_added: bool = False


class Offer(NamedTuple):
    """An output that is recorded, and where it is found."""

    element: Element
    signal: str
    output: Output
    place: Place
    is_computed: bool


_STATES, _OWN, _LANE, _CONSTANTS = range(4)


def is_in_memory(value: Value) -> TypeGuard[Signal | Floats]:
    """A plain number is written into the program. All else varies by member, and has a place."""
    return isinstance(value, Signal) or (isinstance(value, np.ndarray) and value.ndim > 0)


def program_of(
    assignments: Sequence[Assignment], place: Callable[[Any], Place], known: Container[Signal] = ()
) -> Program:
    """Compute all the values, and only then store them. `known` signals are read from their `place`."""
    instructions: list[Instruction] = []
    numbers: dict[int, int] = {}

    def number(value: Value) -> int:
        if (found := numbers.get(id(value))) is None:
            found = numbers[id(value)] = len(instructions)
            instructions.append(
                ("load", *place(value)) if is_in_memory(value) else ("literal", float(initial(value)).hex())
            )
        return found

    for signal in in_order((assignment.value for assignment in assignments), known):
        if signal.operands and signal not in known:
            instructions.append((signal.operation, *map(number, signal.operands)))
            numbers[id(signal)] = len(instructions) - 1
    stores = [
        ("accumulate" if is_added else "store", *target, number(value))
        for target, value, is_added in assignments
    ]
    return (*instructions, *stores)


class Family:
    """Elements that were traced together, so that all their members share programs.

    `columns` say what each column of the members' table points to, with the buses where that needs them.
    `rows` holds the starting values of each member's own rows, and `constants` what all scenarios share.
    """

    def __init__(self, elements: Sequence[Element], signals: Sequence[str]) -> None:
        self.elements, self.size = elements, len(elements[0].members)
        nowhere = np.zeros(self.size, np.int64)
        self.columns: list[tuple[Target, Ints]] = [(target, nowhere) for target in get_args(Target)[:4]]
        self.rows: list[Floats] = []
        self.constants: list[Floats] = []
        self.states = [(element, state) for element in elements for state in element.s.states.values()]
        self._places: dict[int, tuple[Value, Place]] = {}
        self.voltages: set[Signal] = set()
        for k, (_, state) in enumerate(self.states):
            self._bind(state.stored, Place(Area.STATES, _STATES, k))
        for element in elements:
            self._bind(element.s.limit_gain, Place(Area.WORKSPACE, _LANE, LIMIT_GAIN))
            for buses, voltage in element.terminals:
                self.voltages.update(voltage)
                for place, part in zip(self._pair(Area.WORKSPACE, "voltage", buses), voltage, strict=True):
                    self._bind(part, place)
            for signal in (
                *element.inputs.values(),
                *(part for _, _, stamps in element.branch_ends for part in stamps),
                *(element.rotor or ()),
            ):
                self.place(signal)
        self.programs: dict[Stage, Program] = {}
        self._carried: set[Signal] = set()
        self._write_equations()
        self.offers: list[Offer] = []
        self._write_outputs(signals)

    def _bind(self, value: Value, place: Place) -> None:
        self._places[id(value)] = value, place  # holding the value keeps its id unique

    def _reserve(self, start: Floats) -> Place:
        self.rows.append(start)
        return Place(Area.WORKSPACE, _OWN, len(self.rows) - 1)

    def _pair(self, area: int, target: Target, buses: Ints) -> tuple[Place, Place]:
        self.columns.append((target, buses))
        return Place(area, len(self.columns) - 1, 0), Place(area, len(self.columns) - 1, 1)

    def place(self, value: Signal | Floats) -> Place:
        """Constants and inputs get a place on first use."""
        if id(value) not in self._places:
            if isinstance(value, np.ndarray) and value.shape == (self.size, 1):
                self._bind(value, Place(Area.CONSTANTS, _CONSTANTS, len(self.constants)))
                self.constants.append(value[:, 0])
            else:
                self._bind(value, self._reserve(initial(value)))
        return self._places[id(value)][1]

    def online(self, element: Element | None) -> Place:
        """Where it says whether the element is in service. With no element, it always does."""
        signal = element.inputs.get("online") if element else None
        return Place(Area.WORKSPACE, _LANE, ONE) if signal is None else self.place(signal)

    def _write_equations(self) -> None:
        currents = [
            (element, current.scaled(element.inputs["online"]) if "online" in element.inputs else current)
            for element in self.elements
            for current in element.currents
        ]
        responding, settled = set(map(id, self.voltages)), set()
        for signal in in_order(part for _, current in currents for part in current):
            if not responding.isdisjoint(map(id, signal.operands)):
                responding.add(id(signal))
            elif signal.operands:
                settled.add(signal)

        sources: list[Assignment] = []
        responses: list[Assignment] = []
        for element, current in currents:
            responds = not responding.isdisjoint(map(id, current))
            target: Target = "response" if responds else "source"
            places = self._pair(Area.RATES if responds else Area.WORKSPACE, target, element.buses)
            for place, part in zip(places, current, strict=True):
                (responses if responds else sources).append(Assignment(place, part, is_added=True))
        self.currents = sources + responses

        rates = []
        for k, (element, state) in enumerate(self.states):
            element.s.owner = state.owner
            is_steady = (abs(initial(state.rate)) < STEADY_RATE) | (state.weight == 0)
            element.s.require(is_steady, f"its state {state.name} has no steady value with these parameters")
            rate = element.inputs["online"] * state.rate if "online" in element.inputs else state.rate
            rates.append(Assignment(Place(Area.RATES, _STATES, k), rate))
            if state.value is not state.stored:
                rates.append(Assignment(Place(Area.STATES, _STATES, k), state.value))

        # What the first stage works out anyway is carried to the later ones.
        needed = in_order((assignment.value for assignment in responses + rates), settled)
        carried = {signal: self._reserve(signal.initial) for signal in needed if signal in settled}
        self._write("sources", [Assignment(place, signal) for signal, place in carried.items()] + sources)
        self._carried.update(carried)
        for signal, place in carried.items():
            self._bind(signal, place)
        self._write("responses", responses)
        self._write("rates", rates)

    def _write_outputs(self, patterns: Sequence[str]) -> None:
        for element in self.elements:
            offered = element.outputs | {name: Output(signal) for name, signal in element.s.outputs.items()}
            for name, output in offered.items():
                if any(fnmatchcase(name, pattern) for pattern in patterns):
                    signal = output.signal
                    is_computed = bool(signal.operands) or signal in self.voltages
                    place = self._reserve(signal.initial) if is_computed else self.place(signal)
                    self.offers.append(Offer(element, name, output, place, is_computed))
        self._write("outputs", [Assignment(o.place, o.output.signal) for o in self.offers if o.is_computed])

    def slopes_program(self, states: Iterable[int]) -> Program:
        """Writes, in place of those states' rates, each one's rate by itself."""
        assignments = []
        for k in states:
            state = self.states[k][1]
            slopes = {state.stored: state.stored * 0.0 + 1.0}
            carry_slopes([state.free_rate], slopes, lambda signal: signal)
            assignments.append(
                Assignment(Place(Area.RATES, _STATES, k), slopes.get(cast(Signal, state.free_rate), 0.0))
            )
        return program_of(assignments, self.place, self._carried)

    def _write(self, stage: Stage, assignments: list[Assignment]) -> None:
        if assignments:
            self.programs[stage] = program_of(assignments, self.place, self._carried)
