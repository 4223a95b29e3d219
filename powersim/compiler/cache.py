"""Machine code on disk, in the user's cache folder. A missing or damaged entry is compiled again."""

import hashlib
import importlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from powersim.compiler.fingerprints import fingerprint
from powersim.support.files import ANYTHING, atomic_output

_CHECKSUM_BYTES = 32

on_first_miss: list[Callable[[], None]] = []


@cache
def _announce(title: str) -> None:
    if sys.stderr is not None:
        print(f"Compiling the {title} for first use; later runs skip this.", file=sys.stderr)


@cache
def _import_numbas_library() -> None:
    """numba would import scipy.linalg, a quarter of a second, only to learn that it is installed."""
    from numba.np import linalg

    check, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        importlib.import_module("numba.np.arraymath")
    finally:
        linalg.ensure_blas = check


class Entry:
    """The file for the code that `roots` lead to."""

    def __init__(self, title: str, *roots: object) -> None:
        folder = Path(os.environ.get("POWERSIM_CACHE") or platformdirs.user_cache_path("powersim"))
        self.title = title
        self.path = folder / f"{title.replace(' ', '_')}_{fingerprint(*roots)}.kernel"

    def load(self) -> Any:
        """What was saved, or None after saying that it will be compiled."""
        with suppress(OSError):
            stored = self.path.read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(content).digest():
                return pickle.loads(content)  # numba's own form for compiled code
        _announce(self.title)
        while on_first_miss:
            on_first_miss.pop()()
        return None

    def save(self, code: Any) -> None:
        """A full or read-only disk only costs the next run its time."""
        content = serialize.dumps(code)
        with suppress(OSError, ValueError), atomic_output(self.path, ANYTHING) as temporary:
            temporary.write_bytes(hashlib.sha256(content).digest() + content)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Takes the place of numba's cache in one dispatcher."""

    def __init__(self, title: str, allocates: bool, *roots: object) -> None:
        self._title, self._allocates, self._roots = title, allocates, roots

    def _entry(self, signature: Any, codegen: Any) -> Entry:
        return Entry(self._title, self._roots, signature, codegen.magic_tuple())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own cache first imports all that it needs to compile, which takes a third of a second.
        if self._allocates:
            rtsys.initialize(context)
        code = self._entry(signature, context.codegen()).load()
        if not code:
            _import_numbas_library()
        return code and CompileResult._rebuild(context, *code)

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # such code holds addresses in this process
            self._entry(signature, result.codegen).save(result._reduce())
