"""Fill a dataset under a temporary name, so that an interrupted run can go on where it stopped."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from powersim.datasets.layout import DATASET, STATUS, Block, Header, lay_out
from powersim.support.errors import InputError
from powersim.support.files import publish


def _require_space(path: Path, example: Block, count: int) -> None:
    needed = count * sum(values[:1].nbytes for _, values in example.arrays())
    free = shutil.disk_usage(path.parent).free
    if needed > free:
        raise InputError(
            f"{path} needs {needed / 1e9:,.2f} GB more, but its disk has {free / 1e9:,.2f} GB free; "
            "lower --count, record less, or write elsewhere"
        )
    with tempfile.TemporaryFile(dir=path.parent) as probe, _naming(path):
        probe.truncate(needed)  # some file systems limit a file's size


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write {path}: {cause}. Make room, and the same command goes on") from error


def _unbuffered(path: Path, create: bool = False) -> h5py.File:
    """A write that fails in HDF5's own buffer would crash the program when the file closes."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    # The earliest layout has no "in use" mark that would outlive a kill.
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    opener, mode = (h5py.h5f.create, h5py.h5f.ACC_EXCL) if create else (h5py.h5f.open, h5py.h5f.ACC_RDWR)
    return h5py.File(opener(os.fsencode(path), mode, fapl=access))


class ResumableWriter:
    """A scenario counts as stored once it has a status, which is written only after its data is on disk."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self.path, self.fingerprint = path, fingerprint
        self.partial = path.with_name(path.name + ".partial")
        self.file = self._reopen()
        self.stored = self.written = (
            0 if self.file is None else int(np.argmin([*(self.file[STATUS][:] != b""), 0]))
        )
        self._waiting: list[NDArray[Any]] = []
        self._syncer = ThreadPoolExecutor(1)
        self._syncing: tuple[Future[None], int] | None = None
        self._datasets: dict[str, h5py.Dataset] = {}

    def _reopen(self) -> h5py.File | None:
        try:
            file = _unbuffered(self.partial)
        except BlockingIOError:
            raise InputError(
                f"another program is using {self.partial}; wait for it, or choose another name"
            ) from None
        except OSError:  # absent, or cut short while it was laid out
            return None
        if file.attrs.get("fingerprint") == self.fingerprint:
            return file
        file.close()
        return None

    def begin(self, header: Header, example: Block, count: int, block_size: int) -> None:
        """Check the space, and go back to the start of a block."""
        self.stored = self.written = self.stored - self.stored % block_size
        if self.file is None:
            self.partial.unlink(missing_ok=True)
        _require_space(self.path, example, count - self.stored)
        if self.file is None:
            self.file = _unbuffered(self.partial, create=True)
            DATASET.stamp(self.file)
            lay_out(self.file, header, example, count)
            self.file.flush()
            self.file.attrs["fingerprint"] = self.fingerprint
            self.file.flush()
        self._datasets = {path: self.file[path] for path, _ in example.arrays()}

    def append(self, block: Block) -> None:
        statuses = block.labels["status"]
        for path, values in block.arrays():
            if path != STATUS:
                with _naming(self.path):
                    self._datasets[path][self.written : self.written + len(values)] = values
        self.written += len(statuses)
        self._waiting.append(statuses)
        if self._syncing is None or self._syncing[0].done():
            self._checkpoint()

    def _checkpoint(self) -> None:
        """Mark what the last sync covered, and start the next, which overlaps with the simulation."""
        assert self.file is not None
        if self._syncing is not None:
            synced, blocks = self._syncing
            synced.result()
            for statuses in self._waiting[:blocks]:
                self._datasets[STATUS][self.stored : self.stored + len(statuses)] = statuses
                self.stored += len(statuses)
            del self._waiting[:blocks]
        self.file.flush()
        self._syncing = self._syncer.submit(os.fsync, self.file.id.get_vfd_handle()), len(self._waiting)

    def finish(self) -> None:
        while self._waiting:
            self._checkpoint()
        self.close()
        publish(self.partial, self.path)

    def close(self) -> None:
        self._syncer.shutdown()
        if self.file is not None:
            self.file.close()
            if not self.written:
                self.partial.unlink(missing_ok=True)  # it holds nothing to go on from
