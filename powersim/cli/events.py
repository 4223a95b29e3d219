"""The options that give events."""

from typing import Annotated, Any

import typer

from powersim.cli.options import fields
from powersim.engine.events import (
    Event,
    Fault,
    FeedLoss,
    GeneratorTrip,
    LineClose,
    LineFault,
    LineTrip,
    LoadStep,
    ReferenceStep,
    SourceStep,
)

# For each option: its event, its form, and how each field is read.
_EVENTS: dict[str, tuple[type[Event], str, tuple[type, ...]]] = {
    "--fault": (Fault, "BUS,START,END[,X[,R]]", (int, float, float, float, float)),
    "--line-fault": (LineFault, "FROM,TO,CIRCUIT,START,END[,SHARE[,X[,R]]]", (int, int, str, *[float] * 5)),
    "--trip-line": (LineTrip, "FROM,TO,CIRCUIT,TIME", (int, int, str, float)),
    "--trip-gen": (GeneratorTrip, "BUS,ID,TIME", (int, str, float)),
    "--load-step": (LoadStep, "BUS,MW,MVAR,TIME", (int, float, float, float)),
    "--vref-step": (ReferenceStep, "BUS,ID,AMOUNT,TIME", (int, str, float, float)),
    "--close-line": (LineClose, "FROM,TO,CIRCUIT,TIME", (int, int, str, float)),
    "--source-step": (SourceStep, "BUS,ID,VOLTAGE,HZ,TIME", (int, str, float, float, float)),
    "--lose-feed": (FeedLoss, "START[,END]", (float, float)),
}


def _event_option(name: str, description: str) -> Any:
    return typer.Option(name, metavar=_EVENTS[name][1], help=f"{description} May repeat.")


FaultOption = Annotated[list[str] | None, _event_option("--fault", "A three-phase fault through R + jX p.u.")]
LineFaultOption = Annotated[
    list[str] | None, _event_option("--line-fault", "A fault at SHARE of a line's length, 0.5 by default.")
]
TripLineOption = Annotated[list[str] | None, _event_option("--trip-line", "Open a line or transformer.")]
TripGenOption = Annotated[list[str] | None, _event_option("--trip-gen", "Trip a generator.")]
LoadStepOption = Annotated[list[str] | None, _event_option("--load-step", "Add load.")]
VrefStepOption = Annotated[list[str] | None, _event_option("--vref-step", "Step a voltage reference, p.u.")]
CloseLineOption = Annotated[list[str] | None, _event_option("--close-line", "Close it again.")]
SourceStepOption = Annotated[
    list[str] | None, _event_option("--source-step", "Step an infinite bus's voltage, p.u., and frequency.")
]
LoseFeedOption = Annotated[list[str] | None, _event_option("--lose-feed", "Cut off the controller's feed.")]


def events_from(*given: list[str] | None) -> list[Event]:
    """From the values of those options, in their order."""
    return [
        event(*fields(option, text, form, kinds, optional=form.count("[")))
        for (option, (event, form, kinds)), texts in zip(_EVENTS.items(), given, strict=True)
        for text in texts or ()
    ]
