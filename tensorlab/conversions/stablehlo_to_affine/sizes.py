"""The sizes of each op's result where its type says `?`, and the tests that its operands' sizes agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from tensorlab.conversions.stablehlo_to_affine import scalars
from tensorlab.conversions.stablehlo_to_affine.loops import Loops
from tensorlab.conversions.stablehlo_to_affine.tensors import Extent, Shape, Tensor, count_of
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.ir import Op, TensorType, Type, UnsupportedError, index
from tensorlab.loops import Buffer, Declare, Effect, Expr, Nest, Store, walk
from tensorlab.loops.arithmetic import apply, args_of, compare
from tensorlab.loops.rewriting import Copier, expand


def is_dynamic(type: Type) -> bool:
    return isinstance(type, TensorType) and not type.is_static


def needs_static(type: Type) -> UnsupportedError:
    return UnsupportedError(f"needs static shapes to become loops, not {type}. Run specialize-shapes first.")


def stated(type: Type) -> tuple[int | None, ...]:
    assert isinstance(type, TensorType)
    if not type.is_ranked:
        raise needs_static(type)
    scalars.require_element(type)
    return type.shape


def static(type: Type) -> tuple[int, ...]:
    assert isinstance(type, TensorType)
    if not type.is_static:
        raise needs_static(type)
    scalars.require_element(type)
    return type.static_shape


def steady_variables(nest: Nest) -> set[Buffer]:
    """Those that one statement alone sets, so that a size may go on reading them."""
    writes = Counter(buffer for each in walk(nest.body) if not each.bodies for buffer in each.writes)
    return {buffer for buffer, count in writes.items() if count == 1 and buffer.is_variable}


def with_shapes_listed(nest: Nest, steady: set[Buffer]) -> Nest:
    """Puts each list of sizes back where it is used, since in memory equal sizes would no longer look equal."""
    lists = {
        each.buffer: each.value
        for each in walk(nest.body)
        if isinstance(each, Store) and args_of(each.value, "tensor.from_elements") and each.value.type.scalar is index
        if steady.issuperset([each.buffer, *each.value.reads])
    }
    body = expand(nest.body, lambda each: [] if isinstance(each, Declare | Store) and each.buffer in lists else [each])
    copier = Copier({variable[()]: value for variable, value in lists.items()})
    return replace(nest, body=copier.body(body), results=tuple(map(copier.expr, nest.results)))


def _require(b: Loops, condition: Expr) -> None:
    b.statements.append(Effect.asserting(condition, "the sizes of two tensors differ", b.location))


def agreed(b: Loops, one: Sequence[Extent], other: Sequence[Extent | None]) -> Shape:
    """The shape that both must be, in numbers where either has one."""
    pairs = [(x, x if y is None else y) for x, y in zip(one, other, strict=True)]
    for x, y in pairs:
        if x != y:
            _require(b, compare("eq", x, y))
    return tuple(y if isinstance(y, int) else x for x, y in pairs)


def elementwise(b: Loops, op: Op, *xs: Tensor) -> Shape:
    """A scalar stands for any shape."""
    return reduce(lambda one, other: agreed(b, one, other), [x.shape for x in xs if x.shape] or [()])


def _broadcast(b: Loops, op: Op, x: Tensor, wanted: Tensor) -> Shape:
    for size, axis in zip(x.shape, op["broadcast_dimensions"], strict=True):
        if size not in (1, wanted.shape[axis]):
            _require(b, apply("arith.ori", compare("eq", size, 1), compare("eq", size, wanted.shape[axis])))
    return wanted.shape


def _reshape(b: Loops, op: Op, x: Tensor, wanted: Tensor) -> Shape:
    agreed(b, [count_of(x.shape)], [count_of(wanted.shape)])
    return wanted.shape


def _reduce(b: Loops, op: Op, *xs: Tensor) -> Shape:
    shape = elementwise(b, op, *xs[: len(op.results)])
    return tuple(size for axis, size in enumerate(shape) if axis not in op["dimensions"])


def _dot_general(b: Loops, op: Op, *sides: Tensor) -> Shape:
    batch, summed = (paired_dimensions(op, role) for role in ("batching", "contracting"))
    paired = [[*batch[side], *summed[side]] for side in (0, 1)]
    common = agreed(b, *([x.shape[axis] for axis in axes] for x, axes in zip(sides, paired, strict=True)))
    free = [
        size for x, axes in zip(sides, paired, strict=True) for axis, size in enumerate(x.shape) if axis not in axes
    ]
    return (*common[: len(batch[0])], *free)


RESHAPING: dict[str, Callable[..., Shape]] = {
    **dict.fromkeys(["stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim"], _broadcast),
    **dict.fromkeys(["stablehlo.reshape", "stablehlo.dynamic_reshape", "tensor.reshape"], _reshape),
}
"""These state the sizes of their result, by its type or by an operand. Their rules also get a tensor of those sizes."""

RULES: dict[str, Callable[..., Shape]] = {
    **RESHAPING,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.reduce": _reduce,
    "stablehlo.reverse": elementwise,
    "stablehlo.transpose": lambda b, op, x: tuple(x.shape[axis] for axis in op["permutation"]),
    "tensor.cast": elementwise,
}
"""`rule(loops, op, *tensors)`. Any other op that is not element-wise or a slice of memory needs static shapes."""


def of_result(b: Loops, op: Op, xs: Sequence[Tensor]) -> Shape:
    dynamic = [value.type for value in (*op.operands, *op.results) if is_dynamic(value.type)]
    if not dynamic and op.name not in RESHAPING:
        return static(op.results[0].type)
    if not (rule := elementwise if scalars.rule_for(op) else RULES.get(op.name)):
        raise needs_static(dynamic[0])
    return agreed(b, rule(b, op, *xs), stated(op.results[0].type))
