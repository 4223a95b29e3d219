"""What the two commands share: tables, JSON and the handling of a user's mistake."""

import gc
import io
import json
import logging
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from powersim.support.errors import InputError
from powersim.support.files import overwriting
from powersim.support.progress import showing_progress

_MOST_FOLDED_ROWS = 200  # rich, which folds cells to fit the terminal, takes a millisecond a row

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of a table.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes every random choice.")]
JobsOption = Annotated[int | None, typer.Option(min=1, max=1024, help="Cores to use. All by default.")]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


def _allow_overwriting(context: typer.Context, given: bool) -> bool:
    if given:
        context.with_resource(overwriting())
    return given


# A command only has to list it: the option itself takes effect.
OverwriteOption = Annotated[
    bool,
    typer.Option(
        "--overwrite", callback=_allow_overwriting, help="Replace a file that is not an earlier such output."
    ),
]


def _as_options(message: str, parameters: Sequence[Any]) -> str:
    """Respell each `name` or `name=value` in a library's message, if the command has such an option."""

    def respell(match: re.Match[str]) -> str:
        name, value = match.groups()
        flag = "--" + name.replace("_", "-")
        parameter = next((p for p in parameters if p.name == name or flag in p.opts), None)
        if parameter is None:
            return match[0]
        if parameter.param_type_name == "argument":
            return str(parameter.metavar or name.upper()).removesuffix("...")
        option: str = parameter.opts[0]
        if value == "False" and parameter.is_flag:
            return str(parameter.secondary_opts[0]) if parameter.secondary_opts else f"no {option}"
        return option if value is None or parameter.is_flag else option + " " + value.strip("'\"")

    if any(parameter.name == "overwrite" for parameter in parameters):
        message = message.replace("`overwriting()`", "--overwrite")
    return re.sub(r"`(\w+)(?:=([^`]+))?`", respell, message)


class _Commands(TyperGroup):
    """Errors, and the notices that the library logs as warnings, speak of the command's options."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Under a heading for each job."""
        for job, commands in groupby(self.commands.items(), lambda named: vars(named[1])["rich_help_panel"]):
            with formatter.section(job or "Commands"):
                formatter.write_dl([(name, command.get_short_help_str(200)) for name, command in commands])

    def invoke(self, ctx: Any) -> Any:
        def respelled(message: str) -> str:
            command = self.commands.get(ctx.invoked_subcommand)
            return _as_options(message, command.params) if command else message

        def respell_notice(record: logging.LogRecord) -> bool:
            record.msg, record.args = respelled(record.getMessage()), ()
            return True

        assert logging.lastResort is not None
        logging.lastResort.addFilter(respell_notice)
        try:
            return super().invoke(ctx)
        except InputError as error:
            error.args = (respelled(str(error)),)
            raise
        finally:
            logging.lastResort.removeFilter(respell_notice)


def new_app(description: str, jobs: Mapping[str, Sequence[Any]] | None = None) -> typer.Typer:
    """`jobs` gives the commands under each heading of --help."""
    app = typer.Typer(
        cls=_Commands,
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for job, commands in (jobs or {}).items():
        for command in commands:
            app.command(rich_help_panel=job)(command)
    return app


def run_app(app: typer.Typer) -> None:
    """Run a command, ending a user's mistake with a short message and status 1."""
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the encoding lacks must not end a job
    try:
        with showing_progress():
            app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: this job does not fit in memory; make it smaller")
    finally:
        gc.freeze()  # collecting numba's objects on the way out takes a tenth of a second


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print cells as they are: no markup is read, and none is cut short when piped."""
    cells = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    if len(cells) > _MOST_FOLDED_ROWS:
        widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
        top, *lines = ("  " + "   ".join(map(str.ljust, row, widths)) for row in (header, *cells))
        print(title, "", top, " " + "-" * (sum(widths) + 3 * len(widths) - 1), *lines, "", sep="\n")
        return
    from rich import box, console, table  # not every command prints a table

    drawn = table.Table(*header, box=box.SIMPLE_HEAD)
    for column in drawn.columns:
        column.overflow = "fold"
    for row in cells:
        drawn.add_row(*row)
    print(title, end="")
    width = None if sys.stdout.isatty() else 400
    console.Console(markup=False, emoji=False, highlight=False, width=width).print("", drawn)


def plain(value: Any) -> Any:
    """Arrays as lists, and NaN and infinity as None, since JSON has no spelling for them."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def print_json(result: dict[str, Any]) -> None:
    """Indented only for a terminal, since indenting takes several times as long."""
    print(json.dumps(plain(result), indent=2 if sys.stdout.isatty() else None))
