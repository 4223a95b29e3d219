"""Progress reports from library code. They are shown only inside `showing_progress`, on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_displays: list["Progress"] = []


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw a bar on standard error for each `task` that runs in the block."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    _displays.append(Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False))
    try:
        yield
    finally:
        _displays.pop()


@contextmanager
def task(description: str, total: int | None = None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the task's bar by some steps."""
    if not _displays:
        yield lambda steps: None
        return
    from rich.markup import escape

    display = _displays[-1]
    bar = display.add_task(escape(description), total=total, completed=done)
    display.start()
    try:
        yield lambda steps: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        if not display.tasks:
            display.stop()
