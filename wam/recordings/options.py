"""What a user may have to say about a table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a table leaves ambiguous. `rate` is in samples per second."""

    rate: float | None = None
