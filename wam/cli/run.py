"""`wam run`."""

from pathlib import Path
from typing import Annotated

import typer

from powersim.support.terminal import JsonOption, OverwriteOption, print_json
from wam.cli.ahead import compile_ahead
from wam.cli.shared import records, show


def run(
    study: Annotated[
        str | None,
        typer.Argument(
            help="A built-in study's name, or a TOML file. By default kundur-prbs, then kundur-mixed."
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ] = Path("wam-run"),
    count: Annotated[
        int | None, typer.Option(min=2, help="In place of the study's count. A third stay unseen.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**63 - 1, help="In place of the study's seed.")
    ] = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """The main job: generate, train, validate on unseen records and write a report."""
    import wam
    from wam.evaluation.summary import as_json

    compile_ahead("swarms", "monitor", "detector")
    result = wam.run(study, output, count=count, seed=seed)
    if json:
        tables = dict(
            zip(("training_record", "unseen_records"), map(records, result.tables[:2]), strict=True)
        )
        default = as_json(result.evaluation)
        print_json({"report": str(result.report), "verdicts": result.verdicts, **tables, "default": default})
    else:
        show(result.tables[1:], [*result.verdicts, f"Report: {result.report}"])
