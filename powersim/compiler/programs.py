"""Compile a recorded list of operations into a loop over a table of devices, and call it by its address.

A program reads and writes places. A place is one of four areas, a column of the table that holds each
device's offset in that area, and a row from there. The last area's rows are single numbers, for all lanes.
"""

from functools import cache
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils

from powersim.compiler.kernels import compiled_address
from powersim.compiler.lanes import cpu_has, emit, primitive

# An operation, then the numbers of earlier instructions, a place, or a literal's hexadecimal text.
Instruction = tuple[str | int, ...]
Program = tuple[Instruction, ...]

_DOUBLE, _INT = ir.DoubleType(), ir.IntType(64)
# The four areas, the table, and its numbers of devices and of columns.
_FUNCTION = ir.FunctionType(ir.VoidType(), [*[_DOUBLE.as_pointer()] * 4, _INT.as_pointer(), _INT, _INT])
_CONSTANTS = 3
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
# A program takes this many lanes at a time, since wider values would not stay in the CPU's registers.
REGISTER_LANES = 8 if cpu_has("avx512f") else 4


@primitive
def call_program(_: Any, call: Any, areas: Any, constants: Any, tables: Any) -> Any:
    """Run the program at `call.address` for the `call.count` devices from `tables[call.first]` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, first, *shape = (
            context.get_getattr(call, name)(context, builder, call, args[0], name) for name in call.fields
        )
        numbers, table = (
            context.make_array(signature.args[k])(context, builder, args[k]).data for k in (2, 3)
        )
        function = builder.inttoptr(address, _FUNCTION.as_pointer())
        builder.call(
            function, [*cgutils.unpack_tuple(builder, args[1]), numbers, builder.gep(table, [first]), *shape]
        )

    return types.none(call, areas, constants, tables), build


def _operate(builder: Any, operation: str, *args: Any) -> Any:
    reals, width = args[0].type, args[0].type.count
    integers = ir.VectorType(_INT, width)
    shift, bias = integers([_MANTISSA_BITS] * width), integers([_EXPONENT_BIAS] * width)
    if operation == "exponent":
        return builder.sitofp(
            builder.sub(builder.lshr(builder.bitcast(args[0], integers), shift), bias), reals
        )
    if operation == "two_to_the":
        # Adding 2^52 leaves a whole number in the lowest bits.
        whole = builder.fadd(args[0], reals([2.0**_MANTISSA_BITS + _EXPONENT_BIAS] * width))
        return builder.bitcast(builder.shl(builder.bitcast(whole, integers), shift), reals)
    return emit(builder, operation, *args)


def _emit_device(builder: Any, program: Program, areas: Any, offsets: Any, width: int, vector: Any) -> None:
    values: list[Any] = []
    starts: dict[tuple[int, int], Any] = {}

    def pointer(area: int, column: int, row: int) -> Any:
        stride = 1 if area == _CONSTANTS else width
        if (area, column) not in starts:
            offset = builder.mul(builder.load(builder.gep(offsets, [_INT(column)])), _INT(stride))
            starts[area, column] = builder.gep(areas[area], [offset], inbounds=True)
        first = builder.gep(starts[area, column], [_INT(row * stride)], inbounds=True)
        return first if area == _CONSTANTS else builder.bitcast(first, vector.as_pointer())

    for operation, *operands in cast(list[list[Any]], program):
        if operation == "literal":
            values.append(vector([float.fromhex(operands[0])] * vector.count))
        elif operation == "load":
            value = builder.load(pointer(*operands), align=8)
            if value.type != vector:
                first = builder.insert_element(vector(None), value, _INT(0))
                value = builder.shuffle_vector(
                    first, first, ir.VectorType(ir.IntType(32), vector.count)(None)
                )
            values.append(value)
        elif operation in ("store", "accumulate"):
            target, value = pointer(*operands[:3]), values[operands[3]]
            if operation == "accumulate":
                value = emit(builder, "add", value, builder.load(target, align=8))
            builder.store(value, target, align=8)
        else:
            values.append(_operate(builder, operation, *(values[k] for k in operands)))


@cache
def program_address(program: Program, width: int) -> int:
    """The address of `program`, compiled for rows of `width` lanes."""

    def define(module: Any, name: str) -> None:
        function = ir.Function(module, _FUNCTION, name)
        *rows, constants, table, count, columns = function.args
        builder = ir.IRBuilder(function.append_basic_block())
        vector = ir.VectorType(_DOUBLE, min(width, REGISTER_LANES))
        with (
            cgutils.for_range(builder, count) as device,
            cgutils.for_range(builder, _INT(width // vector.count)) as part,
        ):
            lane = builder.mul(part.index, _INT(vector.count))
            areas = *(builder.gep(area, [lane]) for area in rows), constants
            _emit_device(
                builder,
                program,
                areas,
                builder.gep(table, [builder.mul(device.index, columns)]),
                width,
                vector,
            )
        builder.ret_void()

    return compiled_address("models", define)
