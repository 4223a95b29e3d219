"""The error for a user's mistake."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, the remedy."""


def require_at_most(what: str, amount: float, limit: int) -> None:
    """Refuse input past one of the limits listed in docs/limits.md."""
    if amount > limit:
        raise InputError(f"{amount:,.0f} {what} is past the limit of {limit:,}")
