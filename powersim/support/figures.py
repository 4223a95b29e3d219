"""Saving figures, and keeping users' text in them as text."""

from pathlib import Path

from matplotlib.figure import Figure

from powersim.support.errors import InputError
from powersim.support.files import PathLike, atomic_output


def literal(text: str) -> str:
    """A label that matplotlib neither reads as mathematics nor hides from a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure whole or not at all, in the format that the suffix names."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps"):
        raise InputError(f"{path}: a figure's name must end in .png, .svg, .pdf, .jpg or .eps")
    with atomic_output(path) as temporary:
        figure.savefig(temporary, dpi=120)
