"""A Dask cluster whose workers run the same code as this process."""

import hashlib
import importlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from powersim.support.errors import InputError

Result = TypeVar("Result")

SECONDS_WITHOUT_WORKERS = 30
_OTHER_CODE = "a Dask worker runs another version of powersim-wam; install this one on every worker"


@cache
def code_digest(package: str = "powersim") -> str:
    """A digest of a package's source, since a version number does not change with every edit."""
    digest = hashlib.sha256()
    for folder in getattr(importlib.import_module(package), "__path__", ()):
        for path in sorted(Path(folder).rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()


def _require_same_code(digests: dict[str, str]) -> None:
    if any(code_digest(package) != digest for package, digest in digests.items()):
        raise InputError(_OTHER_CODE)


def _on_same_code(digests: dict[str, str], function: Callable[[Any], Result], item: Any) -> Result:
    _require_same_code(digests)  # the worker may have joined since the start
    return function(item)


class Cluster:
    """Runs `function` on the workers of the scheduler at `address`."""

    def __init__(self, address: str, function: Callable[[Any], Any]) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError('`scheduler` needs Dask: pip install "powersim-wam[dask]"') from error
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
        self._address, self._executor = address, self._client.get_executor(pure=False)
        module = getattr(function, "func", function).__module__
        digests = {package: code_digest(package) for package in {"powersim", module.partition(".")[0]}}
        self._call = partial(_on_same_code, digests, function)
        try:
            self._client.run(_require_same_code, digests)
        except (InputError, ImportError, AttributeError) as error:
            self.close()
            raise InputError(_OTHER_CODE) from error

    def thread_count(self) -> int:
        return sum(self._client.nthreads().values())

    def submit(self, item: Any) -> Future[Any]:
        future: Future[Any] = self._executor.submit(self._call, item)
        return future

    def result(self, future: Future[Result], item: Any) -> Result:
        """Dask's executor mistakes a result for an error if its worker dies just then, so try twice."""
        try:
            return self._awaited(future)
        except InputError:
            raise
        except (TypeError, ValueError, AttributeError):
            again: Future[Result] = self.submit(item)
            return self._awaited(again)

    def _awaited(self, future: Future[Result]) -> Result:
        """Wait for as long as there is a worker."""
        deserted = None
        while not wait([future], timeout=1).done:
            if self.thread_count():
                deserted = None
            elif deserted is None:
                deserted = time.monotonic()
                logging.getLogger(__name__).warning(f"Waiting for a worker to join {self._address}.")
            elif time.monotonic() - deserted > SECONDS_WITHOUT_WORKERS:
                raise InputError(f"the scheduler has no worker; start one with: dask worker {self._address}")
        return future.result()

    def close(self) -> None:
        self._client.close()
