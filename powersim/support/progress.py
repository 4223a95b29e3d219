"""Progress reports from library code. They are shown only inside `showing_progress`, on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

_displays: list[Progress] = []


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw a bar on standard error for each `task` that runs in the block."""
    _displays.append(
        Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
    )
    try:
        yield
    finally:
        _displays.pop()


@contextmanager
def task(description: str, total: int | None = None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the task's bar by some steps."""
    if not _displays or _displays[-1].disable:
        yield lambda steps: None
        return
    display = _displays[-1]
    bar = display.add_task(escape(description), total=total, completed=done)
    display.start()
    try:
        yield lambda steps: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        if not display.tasks:
            display.stop()
