"""`wam record`, `wam watch` and `wam demo`."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import wam
from powersim.support.network import LOOPBACK
from powersim.support.terminal import JsonOption, OverwriteOption, SeedOption, print_json
from wam.cli.ahead import compile_ahead
from wam.cli.reading import with_read_options
from wam.recordings.options import ReadOptions

SecondsOption = Annotated[float | None, typer.Option(help="How long to go on. Until Ctrl-C by default.")]
WaitOption = Annotated[float, typer.Option(metavar="SECONDS", help="How long a row waits for a late source.")]


def _losses(source: dict[str, Any]) -> str:
    faulty = [f"{pmu['name']}: {pmu['state']}" for pmu in source["pmus"] if pmu["state"] != "ok"]
    counts = "{frames:,} frames, {bad:,} bad, {late:,} late, {reconnections} reconnections".format(**source)
    return "; ".join([f"{source['source']}: {counts}", *faulty[:8]])


def record(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="tcp://HOST:PORT[/IDCODE], or udp://...")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.csv", help="The table to write.")],
    seconds: SecondsOption = None,
    wait: WaitOption = 0.1,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Save a live IEEE C37.118 stream as a table."""
    saved = wam.record(sources, output, seconds, wait)
    paths = [*map(str, saved.paths)]
    if as_json:
        print_json(asdict(saved) | {"paths": paths})
    else:
        print(
            f"Wrote {saved.rows:,} rows to {', '.join(paths) or 'no file'}.",
            *map(_losses, saved.sources),
            sep="\n",
        )


FolderOption = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="DIR", help="For the log of alarms, and the data around each."),
]


def _print_alarm(alarm: dict[str, Any]) -> None:
    print(json.dumps(alarm), flush=True)


def _run(watching: "wam.Watch", seconds: float | None) -> None:
    sys.setswitchinterval(5e-4)  # so that the page and the analysis hold the feed up for no longer
    if watching.url:
        print(f"The page is at {watching.url}", file=sys.stderr, flush=True)
    with suppress(KeyboardInterrupt):
        watching.run(seconds)


@with_read_options
def watch(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="tcp://HOST:PORT[/IDCODE], udp://..., or recordings."),
    ],
    reading: ReadOptions,
    model: Annotated[
        Path | None, typer.Option(metavar="MODEL.h5", help="Without one, it learns from the feed.")
    ] = None,
    http: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Serve the page.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address that the page listens on.")] = LOOPBACK,
    output: FolderOption = Path("wam-watch"),
    seconds: SecondsOption = None,
    learn: Annotated[float, typer.Option(metavar="SECONDS", help="Of the feed, to learn from.")] = 30.0,
    wait: WaitOption = 0.1,
    speed: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="Of a replay: 1 with --http, or else at once.")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Watch live or replayed data, and print a JSON line whenever an alarm changes."""
    compile_ahead("detector", "monitor")
    with wam.Watch(
        sources,
        wam.load_monitor(model) if model else None,
        folder=output,
        on_alarm=_print_alarm,
        http=http,
        host=host,
        learn=learn,
        wait=wait,
        speed=speed,
        reading=reading,
    ) as watching:
        _run(watching, seconds)


def demo(
    http: Annotated[int, typer.Option(metavar="PORT", min=0, max=65535, help="The page's port.")] = 8050,
    output: FolderOption = Path("wam-demo"),
    seconds: SecondsOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Watch a simulated grid through a fault and a forced oscillation, on the page."""
    from wam.live.demo import STORY, demonstration

    compile_ahead("swarms", "monitor", "detector")
    with demonstration(http, output, _print_alarm, seed) as watching:
        print(STORY, file=sys.stderr)
        _run(watching, seconds)
