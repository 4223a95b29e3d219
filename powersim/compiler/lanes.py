"""A SIMD value for numba: several float32 or float64 numbers side by side.

Lanes are an LLVM vector, which LLVM splits into whatever registers the CPU has. So code on lanes is
vectorised by construction, and right on any CPU. Arithmetic takes any mix of lanes and numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

Lanes = Any

_INDEX = ir.IntType(32)
_ELEMENTS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}


def cpu_has(feature: str) -> bool:
    """Whether kernels are compiled for a CPU with this LLVM feature, such as "avx512f"."""
    features = numba.config.CPU_FEATURES
    return f"+{feature}" in (binding.get_host_cpu_features().flatten() if features is None else features)


class WideType(types.Type):  # type: ignore[misc]
    """A numba type with an element type and a width."""

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"{type(self).__name__}_{element}x{width}")

    @property
    def vector(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.element], self.width)


class LanesType(WideType):
    pass


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def emit(builder: Any, operation: str, *args: Any) -> Any:
    """One operation on vectors. Any name that is not spelled out here is an LLVM intrinsic, such as "sqrt".

    A NaN in the first operand survives `minimum` and `maximum`, so that divergence is seen.
    """
    if operation in _ARITHMETIC:
        return getattr(builder, _ARITHMETIC[operation])(*args, flags=("contract",))
    if operation == "if_above":
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])
    if operation in ("minimum", "maximum"):
        a, b = args
        return builder.select(builder.fcmp_ordered("<" if operation == "minimum" else ">", b, a), b, a)
    vector = args[0].type
    if operation == "residual":
        return builder.select(
            builder.fcmp_ordered("ord", args[1], args[1]), builder.fsub(*args), vector(None)
        )
    name = f"llvm.{operation}.v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(vector, [vector] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def spread(context: Any, builder: Any, value: Any, kind: Any, wide: WideType) -> Any:
    """A number in every lane. Lanes stay as they are."""
    if isinstance(kind, LanesType):
        return value
    number = context.cast(builder, value, kind, wide.element)
    first = builder.insert_element(wide.vector(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, wide.width)(None))


def row_pointer(builder: Any, start: Any, row: Any, width: int) -> Any:
    """The address of a row of `width` numbers, as a vector's."""
    first = builder.gep(start, [builder.mul(row, row.type(width))], inbounds=True)
    return builder.bitcast(first, ir.VectorType(start.type.pointee, width).as_pointer())


def _lanewise(operation: str, *kinds: Any) -> Any:
    """The signature and code of an operation on numbers and one type of lanes, or None for other types."""
    others = {kind for kind in kinds if not isinstance(kind, types.Number)}
    if len(others) != 1 or not isinstance(wide := others.pop(), LanesType):
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = (spread(context, builder, *pair, wide) for pair in zip(args, kinds, strict=True))
        return emit(builder, operation, *operands)

    return wide(*kinds), build


def define_operator(symbol: Any, definition: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    """Teach numba an operator. `definition` gives its signature and code for types that fit a pattern."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = symbol

        def generic(self, args: Any, keywords: Any) -> Any:
            fits = any(len(args) == len(kinds) and all(map(isinstance, args, kinds)) for kinds in patterns)
            found = definition(*map(types.unliteral, args)) if fits else None
            return found and found[0]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return definition(*signature.args)[1](context, builder, signature, args)

    infer_global(symbol)(Typing)
    for kinds in patterns:
        lower_builtin(symbol, *kinds)(lower)


def _define_arithmetic(operation: str, *symbols: Any) -> None:
    patterns = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)
    for symbol in symbols:
        define_operator(symbol, lambda a, b: _lanewise(operation, a, b), *patterns)


_define_arithmetic("add", operator.add, operator.iadd)
_define_arithmetic("subtract", operator.sub, operator.isub)
_define_arithmetic("multiply", operator.mul, operator.imul)
_define_arithmetic("divide", operator.truediv, operator.itruediv)
define_operator(abs, lambda a: _lanewise("fabs", a), (LanesType,))

larger = intrinsic(lambda _, a, b: _lanewise("maximum", a, b))
smaller = intrinsic(lambda _, a, b: _lanewise("minimum", a, b))
sqrt = intrinsic(lambda _, a: _lanewise("sqrt", a))
rint = intrinsic(lambda _, a: _lanewise("rint", a))
if_above = intrinsic(lambda _, a, b, then, otherwise: _lanewise("if_above", a, b, then, otherwise))
# The output minus the target, and zero where the target is NaN.
residual = intrinsic(lambda _, output, target: _lanewise("residual", output, target))


def primitive(definition: Callable[..., Any]) -> Any:
    """A function for kernels. `definition` takes its arguments' types, and gives its signature and code."""
    return intrinsic(prefer_literal=True)(definition)


@primitive
def any_above(_: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], spread(context, builder, args[1], b, a))
        bits = builder.bitcast(above, ir.IntType(a.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(a, b), build


@primitive
def zeros(_: Any, dtype: Any, width: Any) -> Any:
    """`zeros(np.float32, 16)`. The width must be a constant."""
    lanes = LanesType(dtype.instance_type, width.literal_value)
    return lanes(dtype, width), lambda *_: lanes.vector(None)


def _row(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    array = signature.args[0]
    if array.layout != "C":
        raise TypeError(f"lanes need a C-ordered array, not {array}")
    return row_pointer(builder, context.make_array(array)(context, builder, args[0]).data, args[1], width)


def _converted(builder: Any, value: Any, vector: Any) -> Any:
    if value.type == vector:
        return value
    return (builder.fpext if vector.element == ir.DoubleType() else builder.fptrunc)(value, vector)


@primitive
def fetch(_: Any, array: Any, index: Any, like: Any) -> Any:
    """`array[index]` as lanes: a row of a matrix as wide as `like`, or a vector's element in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = _row(context, builder, signature, args, like.width if array.ndim == 2 else 1)
        value = builder.load(row, align=array.dtype.bitwidth // 8)
        if array.ndim == 2:
            return _converted(builder, value, like.vector)
        return spread(context, builder, builder.extract_element(value, _INDEX(0)), array.dtype, like)

    return like(array, types.intp, like), build


@primitive
def load(_: Any, array: Any, index: Any, like: Any) -> Any:
    """What `store` put there."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = _row(context, builder, signature, args, like.width)
        return _converted(builder, builder.load(row, align=array.dtype.bitwidth // 8), like.vector)

    return like(array, types.intp, like), build


@primitive
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes, in any order."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = a.vector.element
        name = f"llvm.vector.reduce.fadd.v{a.width}{number.intrinsic_name}"
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(number, [number, a.vector]), name
        )
        return builder.call(add, [number(0), args[0]], fastmath=("reassoc", "nsz"))

    return a.element(a), build


def _write(array: Any, lanes: Any, add: bool) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        row, align = _row(context, builder, signature, args, lanes.width), array.dtype.bitwidth // 8
        value = _converted(builder, args[2], LanesType(array.dtype, lanes.width).vector)
        builder.store(builder.fadd(builder.load(row, align=align), value) if add else value, row, align=align)

    return types.none(array, types.intp, lanes), build


# `array[index] = lanes` and `array[index] += lanes`, in the array's precision, for rows as wide as the lanes.
store = intrinsic(lambda _, array, index, lanes: _write(array, lanes, add=False))
accumulate = intrinsic(lambda _, array, index, lanes: _write(array, lanes, add=True))
