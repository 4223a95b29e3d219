"""Output files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from powersim.support.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, *inputs: PathLike) -> Path:
    """Refuse, before any long work, an output that cannot be written or would replace one of `inputs`."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device; give a file name")
    if any(path.resolve() == Path(source).resolve() for source in inputs):
        raise InputError(f"{path} is also an input; give the output another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is read-only")
    return path


def publish(temporary: Path, path: Path) -> None:
    """Move a finished file to its final name, once its bytes are on disk."""
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    temporary.replace(path)


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a temporary name, with the same suffix, that replaces `path` if the block succeeds."""
    path = check_output(path)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield temporary
        publish(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
