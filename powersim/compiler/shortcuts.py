"""The commonest operations of a kernel, written as a few instructions, with numba's meaning.

numba compiles a function for each mix of types in `min`, `max` and `int`, and copies an array's whole
description to reach one element. LLVM removes all that, but the user waits for both.
"""

import functools
import operator
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.extending import intrinsic


def _extreme(is_beyond: Any) -> Any:
    """As in Python, a NaN survives only as the first of the numbers."""

    def define(typing: Any, *numbers: Any) -> Any:
        kind = typing.unify_types(*numbers) if len(numbers) > 1 else None

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            beyond = context.get_function(is_beyond, types.boolean(kind, kind))
            values = cgutils.unpack_tuple(builder, args[0])
            return functools.reduce(lambda a, b: builder.select(beyond(builder, (b, a)), b, a), values)

        return kind and (kind(types.StarArgTuple.from_types([kind] * len(numbers))), build)

    return intrinsic(define)


def _int(_: Any, number: Any) -> Any:
    kind = number if isinstance(number, types.Integer) else types.intp
    return kind(number), lambda context, builder, _, args: context.cast(builder, args[0], number, kind)


_BUILT_INS = {id(min): _extreme(operator.lt), id(max): _extreme(operator.gt), id(int): intrinsic(_int)}


def shorten_built_ins(function: ir.FunctionIR) -> None:
    for block in function.blocks.values():
        for statement in block.find_insts(ir.Assign):
            if isinstance(name := statement.value, ir.Global):
                name.value = _BUILT_INS.get(id(name.value), name.value)


def _member(context: Any, builder: Any, signature: Any, args: Any, name: str) -> Any:
    """A part of the array that is the first argument."""
    position = context.data_model_manager[signature.args[0]].get_field_position(name)
    return builder.extract_value(args[0], position)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, index = signature.args[:2]
    indices = [(args[1], index)]
    if isinstance(index, types.BaseTuple):
        indices = list(zip(cgutils.unpack_tuple(builder, args[1]), index, strict=True))
    shape, offset = _member(context, builder, signature, args, "shape"), None
    for axis in range(array.ndim):
        length = builder.extract_value(shape, axis)
        offset = offset and builder.mul(offset, length)
        if axis < len(indices):
            at = context.cast(builder, *indices[axis], types.intp)
            if indices[axis][1].signed:
                at = builder.select(builder.icmp_signed("<", at, at.type(0)), builder.add(at, length), at)
            offset = builder.add(offset, at) if offset else at
    return builder.gep(_member(context, builder, signature, args, "data"), [offset])


def array_value(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-ordered array over memory that it does not own."""
    strides = [shape[0].type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array, place = context.get_constant_null(kind), context.data_model_manager[kind].get_field_position
    for name, value in (
        ("data", data),
        ("itemsize", strides[-1]),
        ("nitems", functools.reduce(builder.mul, shape)),
    ):
        array = builder.insert_value(array, value, place(name))
    for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
        array = builder.insert_value(array, length, [place("shape"), axis])
        array = builder.insert_value(array, stride, [place("strides"), axis])
    return array


def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    result, address = signature.return_type, _address(context, builder, signature, args)
    if not isinstance(result, types.Array):
        return context.unpack_value(builder, result, address)
    shape = cgutils.unpack_tuple(builder, _member(context, builder, signature, args, "shape"))
    return array_value(context, builder, result, address, shape[-result.ndim :])


def _set(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind = signature.args[0].dtype
    value = context.cast(builder, args[2], signature.args[2], kind)
    context.pack_value(builder, kind, value, _address(context, builder, signature, args))


def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(_member(context, builder, signature, args, "shape"), 0)


def _shortcut(operation: Any, array: Any = None, index: Any = None, *_: Any) -> Any:
    if not (isinstance(array, types.Array) and array.layout == "C" and array.aligned and array.ndim):
        return None
    indices = index.types if isinstance(index, types.BaseTuple) else [index]
    if not indices or not all(isinstance(kind, types.Integer) for kind in indices):
        return _length if operation is len else None
    if operation is operator.setitem and len(indices) == array.ndim:
        return _set
    return _get if operation is operator.getitem else None


def shorten_indexing(context: Any) -> None:
    """For a context that neither counts references nor checks bounds."""
    general = context.get_function

    def get_function(function: Any, signature: Any, **options: Any) -> Any:
        if build := _shortcut(getattr(function, "typing_key", function), *signature.args):
            return lambda builder, args, loc=None: build(context, builder, signature, args)
        return general(function, signature, **options)

    context.get_function = get_function
