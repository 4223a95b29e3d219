"""The error for a user's mistake."""

from collections.abc import Sequence
from numbers import Real


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, the remedy."""


def require_at_most(what: str, amount: float, limit: int) -> None:
    """Refuse input past a limit of memory or time. docs/limits.md lists the main ones."""
    if amount > limit:
        raise InputError(f"{amount:,.0f} {what} is past the limit of {limit:,}")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a setting that is not one of its choices."""
    if value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(choices)}, not {value!r}")


def require_whole(name: str, amount: float | None, least: int, limit: int = 2**63 - 1) -> None:
    """Refuse a setting that is not a whole number in its range. None stands for a default, and passes."""
    if amount is not None:
        if not (isinstance(amount, Real) and amount >= least and amount % 1 == 0):
            raise InputError(f"`{name}` must be a whole number of at least {least}, not {amount!r}")
        require_at_most(f"as `{name}`", amount, limit)
