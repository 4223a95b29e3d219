"""Parts of a kernel that are compiled apart, so that several processes can share the first wait."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types

from powersim.compiler.boxes import Box
from powersim.compiler.lanes import primitive


def address_of(stage: Callable[[Any], None], box: Box) -> int:
    """Of a `compiled` function that takes a box of this type, and returns nothing."""
    dispatcher: Any = stage
    dispatcher.compile(kinds := (numba.typeof(box),))
    result = dispatcher.overloads[kinds]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


@primitive
def call_stage(_: Any, address: Any, box: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = context.call_conv.get_function_type(types.none, (box,))
        context.call_conv.call_function(
            builder, builder.inttoptr(args[0], kind.as_pointer()), types.none, (box,), args[1:]
        )

    return types.none(address, box), build
