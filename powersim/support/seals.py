"""A checksum after the end of an HDF5 file, which covers its structure as well as its data.

HDF5's own checksums leave out its heap of text, where damage makes it hang, and they pass a block of zeros.
Readers ignore what follows the file's end, and HDF5 cuts it off when another program edits the file. So a
seal tells damage from an edit.

It lists the spans of a dataset's signals, which have checksums of their own, as pairs of 64-bit offset and
length. An XXH3-128 of that list and of every other byte follows.
"""

import io
import struct
from collections.abc import Sequence
from typing import BinaryIO

import xxhash

# HDF5 1.8's superblock, which has its own checksum: the signature, version 2, and the address of the end.
_SUPERBLOCK = struct.Struct("<9s19xQ")
_START = b"\x89HDF\r\n\x1a\n\x02"
_SPAN = struct.Struct("<QQ")
_DIGEST_BYTES = 16
_LONGEST_SEAL = 1 << 20
_BYTES_AT_ONCE = 1 << 20


def _digest(file: BinaryIO, end: int, spans: bytes) -> bytes:
    digest, start = xxhash.xxh3_128(spans), 0
    for gap, length in [*_SPAN.iter_unpack(spans), (end, 0)]:
        file.seek(min(start, end))
        for at in range(start, min(gap, end), _BYTES_AT_ONCE):
            digest.update(file.read(min(_BYTES_AT_ONCE, gap - at, end - at)))
        start = max(start, gap + length)
    return digest.digest()


def seal(file: BinaryIO, left_out: Sequence[tuple[int, int]] = ()) -> None:
    """Seal a closed HDF5 file, but for some spans (offset, length) that have checksums of their own."""
    file.seek(0)
    end = _SUPERBLOCK.unpack(file.read(_SUPERBLOCK.size))[1]
    spans = b"".join(_SPAN.pack(*span) for span in sorted(left_out))
    file.seek(end)
    file.write(spans + bytes(_DIGEST_BYTES))
    file.truncate()
    digest = _digest(file, end, spans)
    file.seek(end + len(spans))
    file.write(digest)


def is_sealed(file: BinaryIO) -> bool:
    """Whether an HDF5 file has a seal. One that does not match is a ValueError."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start, end = _SUPERBLOCK.unpack(file.read(_SUPERBLOCK.size).ljust(_SUPERBLOCK.size))
    if start != _START or size <= end:
        return False
    file.seek(end)
    stored = file.read(_LONGEST_SEAL)
    spans, digest = stored[:-_DIGEST_BYTES], stored[-_DIGEST_BYTES:]
    if len(spans) % _SPAN.size or digest != _digest(file, end, spans):
        raise ValueError("its checksum does not match")
    return True
