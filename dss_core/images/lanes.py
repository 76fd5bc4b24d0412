"""Four floats at a time, which Numba does not find by itself for a pixel's three channels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), 4)
_FOUR = types.UniTuple(types.float32, 4)


@intrinsic
def blend(_: Any, line: Any, at: Any, weight: Any, total: Any) -> tuple[Any, Any]:
    """`total + weight * line[at : at + 4]`, where `total` and the result are 4-tuples."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())
        weights = before = ir.Constant(_VECTOR, None)
        lanes = [ir.Constant(ir.IntType(32), i) for i in range(4)]
        for i, lane in enumerate(lanes):
            weights = builder.insert_element(weights, arguments[2], lane)
            before = builder.insert_element(before, builder.extract_value(arguments[3], i), lane)
        after = builder.fadd(before, builder.fmul(weights, builder.load(address, align=4)))
        return context.make_tuple(
            builder, _FOUR, [builder.extract_element(after, i) for i in lanes]
        )

    return _FOUR(line, types.uint64, types.float32, _FOUR), build
