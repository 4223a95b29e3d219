"""`wam train`."""

from pathlib import Path
from typing import Annotated

import typer

from powersim.support.files import check_output
from powersim.support.terminal import JsonOption, OverwriteOption, SeedOption, print_json
from wam.cli.ahead import compile_ahead
from wam.cli.reading import with_read_options
from wam.cli.shared import (
    DataArgument,
    DelayOption,
    HorizonOption,
    InputsOption,
    TargetsOption,
    channel_options,
    parsed_delays,
    show,
)
from wam.monitor.settings import Settings
from wam.recordings.options import ReadOptions


@with_read_options
def train(
    data: DataArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.h5", help="The model to write.")],
    reading: ReadOptions,
    horizon: HorizonOption = 1,
    targets: TargetsOption = None,
    inputs: InputsOption = None,
    delays: DelayOption = None,
    hold_out: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Leave out the end of the data, and evaluate on it.")
    ] = None,
    recipe: Annotated[
        str,
        typer.Option(
            metavar="default|paper|swarm", help="paper is the 2009 method; swarm conditions its signals."
        ),
    ] = "default",
    model: Annotated[str, typer.Option(metavar="srn|pnn", help="pnn is a process neural network.")] = "srn",
    optimizer: Annotated[
        str, typer.Option(metavar="NAME", help="pso, qpso, pso-qi or another swarm.")
    ] = "pso-qi",
    iterations: Annotated[int | None, typer.Option(help="Of each swarm.")] = None,
    hidden: Annotated[int | None, typer.Option(help="Hidden units.")] = None,
    recurrences: Annotated[
        int | None, typer.Option(help="Passes through the hidden layer per sample.")
    ] = None,
    context: Annotated[str, typer.Option(metavar="reset|carry", help="Of the paper's network.")] = "reset",
    steps: Annotated[int | None, typer.Option(help="Gradient steps, at most.")] = None,
    samples: Annotated[int | None, typer.Option(help="The most samples to read from the data.")] = None,
    seconds: Annotated[
        float | None, typer.Option(help="A time budget, by which the gradient steps end.")
    ] = None,
    truth: Annotated[
        bool, typer.Option("--truth", help="Learn to predict a dataset's noise-free truth.")
    ] = False,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Train a monitor, with a prediction interval and an alarm."""
    compile_ahead("swarms", "monitor")
    settings = Settings(
        horizon=horizon,
        delays=parsed_delays(delays),
        recipe=recipe,  # type: ignore[arg-type]
        model=model,  # type: ignore[arg-type]
        context=context,  # type: ignore[arg-type]
        optimizer=optimizer,
        iterations=iterations,
        hidden=hidden,
        recurrences=recurrences,
        steps=steps,
        samples=samples,
        seconds=seconds,
        truth=truth,
        seed=seed,
        **channel_options(targets, inputs),
    )
    import wam
    from wam.evaluation import summary
    from wam.monitor.storage import MONITOR

    check_output(output, MONITOR.kind, *data)
    seen, unseen = wam.load_recordings(data, reading), None
    if hold_out is not None:
        seen, unseen = wam.hold_out(seen, hold_out)
    monitor = wam.train(seen, settings)
    monitor.save(output)
    result = None if unseen is None else wam.evaluate(monitor, unseen)
    if json:
        names = ("kind", "targets", "inputs", "rate", "horizon", "uses_network", "summary")
        held_out = {"evaluation": summary.as_json(result)} if result else {}
        print_json({"model": str(output), **{name: getattr(monitor, name) for name in names}, **held_out})
        return
    if result:
        show(summary.tables(result), summary.sentences(result))
    print(monitor.summary)
    channels = f"{len(monitor.targets)} targets, {len(monitor.inputs)} inputs"
    print(f"Wrote {output}: {channels}, {monitor.rate:.5g} samples/s.")
