"""The options that every command that reads tables shares."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from wam.recordings.options import ReadOptions


def _options(
    rate: Annotated[
        float | None,
        typer.Option(help="Samples per second of a table without times, or one of a COMTRADE file's."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The time column's name or number, or none.")
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="Of a numeric time: ns, us, ms, s, min, h or days.")
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    separator: Annotated[str | None, typer.Option(metavar="MARK", help="One of , ; | tab space.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help="A point or a comma.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of a table's text.")] = "utf-8-sig",
    mask: Annotated[bool, typer.Option(help="Mask dropouts to zero and stuck values.")] = True,
) -> None:
    """Only the signature is used."""


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show the command's `reading: ReadOptions` parameter to the user as one option per field."""
    shared = inspect.signature(_options).parameters
    own = [p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "reading"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        reading = ReadOptions(**{name: arguments.pop(name) for name in shared})
        command(reading=reading, **arguments)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
