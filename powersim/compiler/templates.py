"""Copies of a box in a few microseconds, where making its fifty arrays anew would take hundreds."""

from collections.abc import Iterator
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from powersim.compiler.boxes import Box

Tree = TypeVar("Tree")


def _arrays(tree: Any) -> Iterator[NDArray[Any]]:
    if isinstance(tree, np.ndarray):
        yield tree
    elif isinstance(tree, tuple):
        for branch in tree:
            yield from _arrays(branch)


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


class Template:
    """A box as it is now. Each copy has its own `changing` arrays, which may overlap, and shares the rest."""

    def __init__(self, box: Box, changing: tuple[Any, ...]) -> None:
        self.box, self.pointers = box, np.zeros(len(box.words), np.int64)
        self.offsets: dict[int, int] = {}  # by the address in the box
        starts: dict[int, int] = {}
        memory = bytearray()
        for array in _arrays(changing):
            owner = _owner(array)
            if id(owner) not in starts:
                starts[id(owner)] = len(memory)
                memory += owner.tobytes("A") + bytes(-owner.nbytes % 64 or 64)
            self.offsets[array.ctypes.data] = starts[id(owner)] + array.ctypes.data - owner.ctypes.data
        self.memory, self.words = np.frombuffer(memory, np.uint8), box.words.copy()
        for address, offset in self.offsets.items():
            self.words[box.words == address], self.pointers[box.words == address] = offset, 1


class Copy:
    """What a kernel takes in place of the template's box."""

    def __init__(self, template: Template) -> None:
        self._template, self._memory = template, template.memory.copy()
        self._words = template.words + template.pointers * self._memory.ctypes.data
        self.address, self._numba_type_ = self._words.ctypes.data, template.box._numba_type_

    def own(self, tree: Tree) -> Tree:
        """This copy's version of a changing array of the template, or of named tuples of them."""
        if isinstance(tree, np.ndarray):
            offset = self._template.offsets[tree.ctypes.data]
            return np.ndarray(tree.shape, tree.dtype, self._memory, offset)  # type: ignore[return-value]
        branches: Any = tree
        return cast(Tree, branches._make(map(self.own, branches)))
