"""Find columns by name or glob, whatever the letter case and spacing."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from powersim.support.errors import InputError

LISTED_NAMES = 8


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def listing(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - LISTED_NAMES} more" if len(names) > LISTED_NAMES else ""
    return ", ".join(f"'{name}'" for name in names[:LISTED_NAMES]) + more


def match(names: Sequence[str], globs: str | Sequence[str]) -> list[int]:
    """The positions of the names that match any glob. Commas may separate globs."""
    keys = [folded(name) for name in names]

    def matching(glob: str) -> list[int]:
        # Units are often in square brackets, so those are first taken literally.
        for pattern in (glob.replace("[", "[[]"), glob):
            if found := [k for k, key in enumerate(keys) if fnmatchcase(key, folded(pattern))]:
                return found
        return [k for part in glob.split(",") for k in matching(part)] if "," in glob else []

    return sorted({k for glob in ([globs] if isinstance(globs, str) else globs) for k in matching(glob)})


def locate(names: Sequence[str], wanted: Sequence[str], source: str) -> list[int]:
    """The position of each wanted name. Missing ones are refused."""
    exact = {name: k for k, name in enumerate(names)}
    loose = {folded(name): k for k, name in enumerate(names)}
    if missing := [name for name in wanted if folded(name) not in loose]:
        raise InputError(f"{source} is missing {listing(missing)}; it has {listing(names)}")
    return [exact.get(name, loose[folded(name)]) for name in wanted]
