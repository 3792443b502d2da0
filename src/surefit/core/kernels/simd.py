"""Vectors of float64 for Numba, as LLVM's own vector type.

The order of every operation is written out, so results do not depend on alignment or on the vectoriser.
LLVM splits a vector that is wider than the machine's registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_F64, _I64, _I32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float64x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_F64, vector.lanes))


# What one register holds, for the kernel that keeps its sums in registers. Numba caches by the processor's features.
LANES = 8 if "+avx512f" in (config.CPU_FEATURES if config.CPU_FEATURES is not None else get_host_cpu_features()) else 4
QUAD, REGISTER, WIDE = Vector(4), Vector(LANES), Vector(32)


def _instruction(result: Callable[..., Any], emit: Callable[..., Any], arity: int) -> Any:
    """An intrinsic. `result` maps argument types to a type; `emit` gets the builder, signature and values."""

    def typed(*kinds: Any) -> Any:
        def generate(_context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, signature, *values)

        return result(*kinds)(*kinds), generate

    definitions: list[Callable[..., Any]] = [
        lambda _, a: typed(a),
        lambda _, a, b: typed(a, b),
        lambda _, a, b, c: typed(a, b, c),
        lambda _, a, b, c, d: typed(a, b, c, d),
    ]
    return intrinsic(definitions[arity - 1])


def _shuffle(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    one = builder.insert_element(ir.Constant(ir.VectorType(_F64, 1), None), value, _I32(0))
    return _shuffle(builder, one, one, [0] * lanes)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f64")
    return builder.call(function, values)


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _lanewise(emit: Callable[..., Any], arity: int) -> Any:
    """An operation on each lane; a float64 argument stands for a vector of itself."""

    def spread(builder: Any, signature: Any, *values: Any) -> Any:
        return emit(builder, *(_spread(builder, value, signature.return_type.lanes) for value in values))

    return _instruction(_first_vector, spread, arity)


def _arithmetic(function: Any, name: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _first_vector(a, b))

    def generate(_context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_spread(builder, value, signature.return_type.lanes) for value in values)
        return getattr(builder, name)(a, b, flags=("contract",))

    for kinds in ((Vector, Vector), (Vector, types.Float), (types.Float, Vector)):
        lower_builtin(function, *kinds)(generate)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(comparison, a, b), yes, no)


def _bits(builder: Any, vector: Any, name: str, amount: int) -> Any:
    integers = ir.VectorType(_I64, vector.type.count)
    changed = getattr(builder, name)(builder.bitcast(vector, integers), integers([amount] * integers.count))
    return builder.bitcast(changed, vector.type)


if_less = _lanewise(_pick("<"), 4)  # if_less(a, b, yes, no)
if_equal = _lanewise(_pick("=="), 4)
minimum = _lanewise(lambda builder, a, b: _pick("<")(builder, a, b, a, b), 2)
maximum = _lanewise(lambda builder, a, b: _pick(">")(builder, a, b, a, b), 2)
absolute = _lanewise(lambda builder, a: _call(builder, "fabs", a), 1)
sqrt = _lanewise(lambda builder, a: _call(builder, "sqrt", a), 1)
bits_to_exponent = _lanewise(lambda builder, a: _bits(builder, a, "shl", 52), 1)
exponent_to_bits = _lanewise(
    lambda builder, a: _bits(builder, _bits(builder, a, "lshr", 52), "or_", 0x433 << 52), 1
)  # 2⁵² + the biased exponent

quad = _instruction(lambda _: QUAD, lambda builder, _, value: _spread(builder, value, 4), 1)
register = _instruction(lambda _: REGISTER, lambda builder, _, value: _spread(builder, value, LANES), 1)
wide = _instruction(lambda _: WIDE, lambda builder, _, value: _spread(builder, value, 32), 1)


def _vector_at(builder: Any, kind: Any, pointer: Any, index: Any, lanes: int) -> tuple[Any, Any]:
    element = {types.float64: _F64, types.float32: ir.FloatType()}.get(kind) or ir.IntType(kind.bitwidth)
    vector = ir.VectorType(element, lanes)
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer()), vector


def _load(builder: Any, signature: Any, pointer: Any, index: Any) -> Any:
    kind, lanes = signature.args[0].dtype, signature.return_type.lanes
    place, _ = _vector_at(builder, kind, pointer, index, lanes)
    value = builder.load(place, align=1)
    if isinstance(kind, types.Integer):
        return (builder.sitofp if kind.signed else builder.uitofp)(value, ir.VectorType(_F64, lanes))
    return value if kind == types.float64 else builder.fpext(value, ir.VectorType(_F64, lanes))


def _store(builder: Any, signature: Any, pointer: Any, index: Any, value: Any) -> None:
    kind = signature.args[0].dtype
    place, vector = _vector_at(builder, kind, pointer, index, value.type.count)
    builder.store(value if kind == types.float64 else builder.fptrunc(value, vector), place, align=1)


def _prefetch(builder: Any, _signature: Any, address: Any) -> None:
    bytes_at = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [bytes_at, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, bytes_at), _I32(0), _I32(2), _I32(1)])


load_quad = _instruction(lambda *_: QUAD, _load, 2)  # load_quad(pointer, index), from any element type
load_register = _instruction(lambda *_: REGISTER, _load, 2)
load = _instruction(lambda *_: WIDE, _load, 2)
store = _instruction(lambda *_: types.void, _store, 3)  # store(pointer, index, vector)
after = _instruction(lambda place, _: place, lambda builder, _, place, by: builder.gep(place, [by]), 2)
prefetch = _instruction(lambda _: types.void, _prefetch, 1)  # never faults, whatever the address


@intrinsic
def pointer(_typing: Any, array: Any) -> Any:
    """To an array's first element. The caller keeps the array alive."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def pointer_at(_typing: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(kind.instance_type)(address, kind), generate


def _folding(combine: Callable[..., Any]) -> Any:
    """Any number of lanes to 4, in two chains so that neither waits for the other."""

    def emit(builder: Any, _signature: Any, vector: Any) -> Any:
        parts = [_shuffle(builder, vector, vector, range(start, start + 4)) for start in range(0, vector.type.count, 4)]
        for index in range(2, len(parts)):
            parts[index % 2] = combine(builder, parts[index % 2], parts[index])
        return combine(builder, parts[0], parts[1]) if len(parts) > 1 else vector

    return _instruction(lambda _: QUAD, emit, 1)


fold = _folding(lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
fold_minimum = _folding(lambda builder, a, b: _pick("<")(builder, a, b, a, b))
fold_maximum = _folding(lambda builder, a, b: _pick(">")(builder, a, b, a, b))


def _interleaving(*lanes: int) -> Any:
    return _instruction(lambda *_: QUAD, lambda builder, _, a, b: _shuffle(builder, a, b, lanes), 2)


evens, odds = _interleaving(0, 4, 2, 6), _interleaving(1, 5, 3, 7)
lows, highs = _interleaving(0, 1, 4, 5), _interleaving(2, 3, 6, 7)
