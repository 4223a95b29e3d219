import io
import sys
from typing import Annotated

import pytest
import typer

from powersim.support.errors import InputError
from powersim.support.terminal import new_app, print_table, run_app

app, inner = new_app("Outer."), new_app("Inner.")
app.add_typer(inner, name="inner")


@app.command()
@inner.command()
def fail(
    message: Annotated[str, typer.Argument(metavar="TEXT")],
    skip_unknown: Annotated[bool, typer.Option("--skip-unknown")] = False,
    mask: bool = True,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first")] = None,
    time_unit: str = "s",
    solver_name: Annotated[str, typer.Option("--solver")] = "fast",
):
    raise InputError(message)


@app.command()
def show():
    print_table("Частота", ["name"], [["频率"]])


def status_of(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["program", *words])
    with pytest.raises(SystemExit) as stop:
        run_app(app)
    return stop.value.code


@pytest.mark.parametrize("command", ["fail", "inner fail"])
@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("give `skip_unknown=True` or `mask=False`", "give --skip-unknown or --no-mask"),
        ("`day_first=True` or `day_first=False`", "--day-first or --month-first"),
        ('`time_unit`, as in `time_unit="ms"`', "--time-unit, as in --time-unit ms"),
        ("`solver='Radau'` for `message`", "--solver Radau for TEXT"),
        ("`other=1` and mask stay", "`other=1` and mask stay"),
    ],
)
def test_python_arguments_become_options(monkeypatch, command, written, shown):
    assert status_of(monkeypatch, *command.split(), written) == f"error: {shown}"


def test_names_outside_the_output_encoding_are_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert not status_of(monkeypatch, "show")
    assert rb"\u9891\u7387" in sys.stdout.buffer.getvalue()


def test_help_groups_the_commands_by_job(capsys):
    def draw():
        """Draw it."""

    with pytest.raises(SystemExit):
        new_app("Jobs.", {"Look": [show, draw], "Break": [fail]})(["--help"])
    assert "Look: show draw Draw it. Break: fail" in " ".join(capsys.readouterr().out.split())
