"""Many arrays behind one pointer. Passed one by one, fifty are slow to compile and cost more than a step."""

import struct
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from powersim.compiler.shortcuts import array_value

_WORD = ir.IntType(64)
_TYPES: dict[object, "BoxType"] = {}


class BoxType(types.Type):  # type: ignore[misc]
    """The address of a named tuple's words. It has the tuple's fields, with named tuples as boxes."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"box of {contents.instance_class.__name__}")

    def __hash__(self) -> int:
        return hash(self.name)  # hashing the contents would take longer than making a box

    @property
    def key(self) -> Any:
        return self.contents

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return self.contents.instance_class.__name__, (self._code,)

    def field(self, name: str) -> Any:
        kind = self.contents[self.contents.fields.index(name)]
        return BoxType(kind) if isinstance(kind, types.BaseNamedTuple) else kind


def _pack(contents: tuple[Any, ...], words: list[Any], outline: list[Any]) -> None:
    """Add each number, and each array's address and shape. `outline` gets all that decides their types."""
    outline += type(contents), len(contents)
    for value in contents:
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise TypeError("a box holds C-ordered arrays only")
            words += value.ctypes.data, *value.shape
            outline += value.dtype, value.ndim
        elif isinstance(value, tuple):
            _pack(value, words, outline)
        else:
            words.append(value)
            outline.append(type(value))


def _word_count(kind: Any) -> int:
    return sum(map(_word_count, kind)) if isinstance(kind, types.BaseTuple) else 1 + getattr(kind, "ndim", 0)


class Box:
    """A named tuple of arrays, Python numbers and more tuples, for a kernel that does not allocate."""

    def __init__(self, contents: tuple[Any, ...]) -> None:
        words: list[Any] = []
        outline: list[Any] = []
        _pack(contents, words, outline)
        packed = struct.pack("".join(["d" if isinstance(word, float) else "q" for word in words]), *words)
        self.contents, self.words = contents, np.frombuffer(packed, np.int64).copy()
        if (kind := _TYPES.get(tuple(outline))) is None:  # numba takes a millisecond to work it out
            kind = _TYPES[tuple(outline)] = BoxType(numba.typeof(contents))
        self.address, self._numba_type_ = self.words.ctypes.data, kind


register_model(BoxType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


def _unbox(_: BoxType, box: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(box, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = BoxType

    def generic_resolve(self, kind: BoxType, name: str) -> Any:
        return kind.field(name) if name in kind.contents.fields else None


def _load(context: Any, builder: Any, kind: Any, words: Any, start: int) -> Any:
    def word(offset: int, as_type: Any = _WORD) -> Any:
        value = builder.load(
            builder.bitcast(cgutils.gep_inbounds(builder, words, start + offset), as_type.as_pointer())
        )
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # no store changes it
        return value

    if isinstance(kind, BoxType):
        return cgutils.gep_inbounds(builder, words, start)
    if isinstance(kind, types.UniTuple):
        items = [_load(context, builder, kind.dtype, words, start + k) for k in range(len(kind))]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        stored = types.float64 if isinstance(kind, types.Float) else types.int64
        return context.cast(builder, word(0, context.get_value_type(stored)), stored, kind)
    data = word(0, context.get_data_type(kind.dtype).as_pointer())
    return array_value(context, builder, kind, data, [word(1 + k) for k in range(kind.ndim)])


def _get_field(context: Any, builder: Any, kind: BoxType, words: Any, name: str) -> Any:
    start = sum(map(_word_count, kind.contents.types[: kind.contents.fields.index(name)]))
    return _load(context, builder, kind.field(name), words, start)


unbox(BoxType)(_unbox)
infer_getattr(_Fields)
lower_getattr_generic(BoxType)(_get_field)
