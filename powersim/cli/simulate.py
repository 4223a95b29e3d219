"""The simulate command."""

import sys
from pathlib import Path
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
    omitted,
    report,
)
from powersim.support.terminal import JsonOption, OverwriteOption, SeedOption, print_json


def _verdict(run: "powersim.Run") -> str:
    verdict = "" if run.slip_time is None else f" Synchronism was lost at {run.slip_time:.4g} s."
    if run.collapse_time is not None:
        verdict += f" The {run.status.removesuffix('_collapse')} collapsed at {run.collapse_time:.4g} s."
    if run.islands > 1 or run.dead_buses:
        verdict += f" The grid ends as {run.islands} live islands, with {run.dead_buses} dead buses."
    return verdict + omitted(run.case.left_out)


def simulate(
    case: CaseArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .h5 file. Without it, CSV is printed.")
    ] = None,
    dyr: DyrOption = None,
    duration: Annotated[float, typer.Option(help="Seconds.")] = 10.0,
    rate: Annotated[float, typer.Option(help="Samples per second.")] = 100.0,
    prbs: Annotated[
        float, typer.Option(metavar="AMPLITUDE", help="A PRBS on each voltage reference, p.u.")
    ] = 0.0,
    vref: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of t and dvref_* columns.")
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
        str | None,
        typer.Option(
            help="Any of dw,dvref,delta,efd,pe,qe,pm,vm,va,freq,rocof,p,q,im,ia, or a model's states, "
            "such as exciter.*. By default dw, and dvref if driven."
        ),
    ] = None,
    buses: BusesOption = None,
    solver: Annotated[
        str, typer.Option(help="fast, or a scipy method such as DOP853, LSODA or Radau.")
    ] = "fast",
    skip_unknown: SkipOption = False,
    strict_psse: StrictOption = None,
    models: ModelsOption = None,
    controller: ControllerOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Simulate one run."""
    from powersim.datasets.export import check_run_output, print_csv

    events = given.events_from(
        fault, line_fault, trip_line, trip_gen, load_step, vref_step, close_line, source_step, lose_feed
    )
    if output:
        check_run_output(output, *(path for path in (case, dyr, vref) if path))
    run = powersim.simulate(
        case_from(case, dyr, skip_unknown, load_p, load_q, strict_psse, models, controller),
        events,
        duration=duration,
        rate=rate,
        prbs=prbs,
        vref=powersim.read_vref(vref) if vref else None,
        signals=None if signals is None else signals.split(","),
        buses=bus_numbers(buses),
        solver=solver,
        seed=seed,
    )
    report("notice", run.notices)
    samples, channels = run.traces.values.shape
    if output:
        powersim.save_run(run, output)
    if as_json:
        outcome = ("status", "in_synchronism", "slip_time", "collapse_time", "islands", "dead_buses")
        summary = {"output": output and str(output), "samples": samples, "channels": run.traces.channels}
        print_json(summary | {name: getattr(run, name) for name in outcome} | about(run.case, run.notices))
    elif output:
        print(f"Wrote {samples} samples of {channels} channels to {output}.{_verdict(run)}")
    else:
        print_csv(run.traces, sys.stdout)
        if verdict := _verdict(run):
            print(verdict.strip(), file=sys.stderr)
