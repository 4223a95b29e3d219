"""The serve command."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

import powersim
from powersim.cli import events as given
from powersim.cli.options import (
    BusesOption,
    CaseArgument,
    ControllerOption,
    DyrOption,
    ModelsOption,
    SharesOption,
    SkipOption,
    StrictOption,
    about,
    bus_numbers,
    case_from,
    fields,
    omitted,
    report,
)
from powersim.support.network import LOOPBACK
from powersim.support.terminal import JsonOption, SeedOption, print_json

_FORCING = "BUS,ID,HZ,AMPLITUDE[,START[,END]]"


def serve(
    case: CaseArgument,
    dyr: DyrOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 4712,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    rate: Annotated[int, typer.Option(help="Frames per second.")] = 100,
    duration: Annotated[float | None, typer.Option(min=0, help="Seconds. Until Ctrl-C by default.")] = None,
    ambient: Annotated[float, typer.Option(metavar="SHARE", help="Each load's own noise.")] = 0.005,
    noise: Annotated[float, typer.Option(metavar="FACTOR", help="On the PMUs' usual noise.")] = 1.0,
    pmu: Annotated[
        str | None, typer.Option(metavar="P|M", help="Filter as a PMU of this class does.")
    ] = None,
    float_frequency: Annotated[
        bool,
        typer.Option("--float-frequency", help="Send frequency and ROCOF as floats, not in mHz and cHz/s."),
    ] = False,
    prbs: Annotated[
        float, typer.Option(metavar="AMPLITUDE", help="A PRBS on each voltage reference, p.u.")
    ] = 0.0,
    forced: Annotated[
        list[str] | None, typer.Option(metavar=_FORCING, help="A sine on a shaft, p.u. May repeat.")
    ] = None,
    fault: given.FaultOption = None,
    line_fault: given.LineFaultOption = None,
    trip_line: given.TripLineOption = None,
    trip_gen: given.TripGenOption = None,
    load_step: given.LoadStepOption = None,
    vref_step: given.VrefStepOption = None,
    close_line: given.CloseLineOption = None,
    source_step: given.SourceStepOption = None,
    lose_feed: given.LoseFeedOption = None,
    load_p: SharesOption = None,
    load_q: SharesOption = None,
    signals: Annotated[
        str, typer.Option(help="As for simulate. Voltage, frequency and ROCOF are always sent.")
    ] = "im,dvref,dw,delta,efd,pe",
    buses: BusesOption = None,
    skip_unknown: SkipOption = False,
    strict_psse: StrictOption = None,
    models: ModelsOption = None,
    controller: ControllerOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Run a grid in real time, as an IEEE C37.118.2 stream."""
    events = given.events_from(
        fault, line_fault, trip_line, trip_gen, load_step, vref_step, close_line, source_step, lose_feed
    )
    kinds = (int, str, float, float, float, float)
    forcings = [powersim.Forcing(*fields("--forced", text, _FORCING, kinds, 2)) for text in forced or ()]
    grid = case_from(case, dyr, skip_unknown, load_p, load_q, strict_psse, models, controller)
    pmus = powersim.SimulatedPmus(
        grid,
        [*events, *forcings],
        rate=rate,
        signals=signals.split(","),
        buses=bus_numbers(buses),
        ambient=ambient,
        prbs=prbs,
        noise=noise,
        pmu=pmu and pmu.upper(),  # type: ignore[arg-type]
        float_frequency=float_frequency,
        seed=seed,
    )
    report("notice", pmus.simulation.notices)
    with powersim.PmuServer(pmus, port, host) as server, suppress(KeyboardInterrupt):
        if as_json:
            print_json(
                {"url": server.url, "channels": pmus.layout.channels} | about(grid, pmus.simulation.notices)
            )
        else:
            count = len(pmus.configuration.stations)
            print(f"Serving {count} PMUs at {rate} frames/s on {server.url}.{omitted(grid.left_out)}")
        sys.stdout.flush()
        server.run(duration)
