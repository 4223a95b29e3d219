"""HDF5 files that say what they are and in which format version."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py

from powersim import __version__
from powersim.support.errors import InputError
from powersim.support.files import PathLike, atomic_output


@dataclass(frozen=True)
class Format:
    """A kind of stored file, such as "powersim-dataset", and the newest version of it that is understood."""

    name: str
    version: int

    def stamp(self, file: h5py.File) -> None:
        file.attrs.update(format=self.name, format_version=self.version, software_version=__version__)

    @contextmanager
    def create(self, path: PathLike) -> Iterator[h5py.File]:
        """Write a file whole or not at all. It is built in memory, since HDF5 crashes on a full disk."""
        image = io.BytesIO()
        with h5py.File(image, "w") as file:
            self.stamp(file)
            yield file
        with atomic_output(path) as temporary:
            temporary.write_bytes(image.getbuffer())

    @contextmanager
    def reading(self, path: PathLike) -> Iterator[None]:
        """Turn whatever a damaged file raises inside the block into a message that names it."""
        try:
            yield
        except InputError:
            raise
        except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{path} is damaged or is not a {self.name} file ({error})") from error

    def open(self, path: PathLike) -> h5py.File:
        """Open for reading, after checking the kind and version."""
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file")
        with self.reading(path):
            with h5py.File(path, "r") as file:
                name, version = file.attrs.get("format", "plain HDF5"), file.attrs.get("format_version")
            if name != self.name:
                raise InputError(f"{path} is a {name} file, but a {self.name} file is needed here")
            if version > self.version:
                raise InputError(
                    f"{path} has format version {version}, and this release reads up to {self.version}; "
                    "upgrade powersim-wam"
                )
            return h5py.File(path, "r")
