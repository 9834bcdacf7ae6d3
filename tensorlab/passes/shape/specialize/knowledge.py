"""What the ops above a value tell about its shape, or about the shape that it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import zip_longest

from tensorlab import ir
from tensorlab.dialects._shaped import Definitions, joined, known_size
from tensorlab.dialects.shape.static import known_extents, surely_differ
from tensorlab.ir import Block, Op, Shape, ShapedType, Type, Value
from tensorlab.ir.uses import defined_values
from tensorlab.rewrite import Rewriter

CASTS = {ir.TensorType: "tensor.cast", ir.MemRefType: "memref.cast"}
"""The types that can be refined, each with the op that changes how much it says."""

_MAX_DEPTH = 8  # How many ops deep to look for the extents of a shape.


def narrowest(type: Type, *others: Type) -> Type:
    """The type, with all that the others add to its shape. One that contradicts it adds nothing."""
    if not isinstance(type, ShapedType) or not is_open(type):
        return type
    dims = type.dims
    for other in others:
        if isinstance(other, ShapedType) and ir.compatible_shapes(dims, other.dims):
            dims = joined(dims, other.dims)
    return type.with_shape(dims)


def widest(a: Type, b: Type) -> Type:
    """The type that says only what both do."""
    if a is b or not (isinstance(a, ShapedType) and isinstance(b, ShapedType)):
        return a
    if a.dims is None or b.dims is None or len(a.dims) != len(b.dims):
        return a.with_shape(None)
    return a.with_shape(x if x == y else None for x, y in zip(a.dims, b.dims, strict=True))


def is_open(of: Type) -> bool:
    """Whether there is more to learn about this type."""
    return type(of) in CASTS and isinstance(of, ShapedType) and not of.is_static


def is_cast(op: Op) -> bool:
    return op.name in CASTS.values()


def aliases(value: Value, program: Definitions) -> Iterator[Value]:
    """The value, and those that it was cast from."""
    yield value
    while (op := program.definition(value)) and is_cast(op) and ir.compatible(op.operands[0].type, value.type):
        yield (value := op.operands[0])


def best_type(value: Value, program: Definitions) -> Type:
    return narrowest(*ir.types_of(aliases(value, program)))


def shape_producers(block: Block, program: Definitions) -> list[Op]:
    """The ops from outside a block that tell of the shapes which it uses, in an order in which they could run."""
    found: dict[Op, None] = {}

    def add(value: Value, depth: int) -> None:
        op = program.definition(value)
        if op is None or op in found or value in inside or op.regions or not depth:
            return
        if is_cast(op) or "constant" in op.decl.traits or (op.name.startswith("shape.") and ir.has_only(op)):
            for operand in op.operands:
                add(operand, depth - 1)
            found[op] = None

    inside = defined_values(block.ops)
    for value in ir.use_counts(block.ops):
        add(value, _MAX_DEPTH)
    return list(found)


def converted(builder: Rewriter, value: Value, wanted: Type) -> Value:
    """The value as another type: the one that it was cast from, if that will do."""
    found = next((each for each in aliases(value, builder) if each.type is wanted), None)
    return found or builder.create(CASTS[type(wanted)], [value], results=wanted).result


# Shapes as values.


def broadcast_conflict(shapes: Sequence[Shape | None]) -> bool:
    columns = zip_longest(*(reversed(shape) for shape in shapes if shape))
    return any(len(set(column) - {1, None}) > 1 for column in columns)


def _broadcast(shapes: list[Shape | None]) -> Shape | None:
    ranked = [reversed(shape) for shape in shapes if shape is not None]
    if len(ranked) < len(shapes) or broadcast_conflict(shapes):
        return None
    columns = [set(column) for column in zip_longest(*ranked, fillvalue=1)]
    return tuple(next(iter(sizes - {1, None} or sizes - {1} or sizes)) for sizes in reversed(columns))


def _meet(shapes: list[Shape | None]) -> Shape | None:
    return None if surely_differ(shapes) else reduce(joined, shapes)


def _concat(shapes: list[Shape | None]) -> Shape | None:
    first, second = shapes
    return None if first is None or second is None else first + second


_COMBINATIONS: dict[str, Callable[[list[Shape | None]], Shape | None]] = {
    "shape.broadcast": _broadcast,
    "shape.meet": _meet,
    "shape.concat": _concat,
    **dict.fromkeys(["tensor.cast", "shape.to_extent_tensor", "shape.from_extent_tensor"], lambda shapes: shapes[0]),
}


def extents(value: Value, program: Definitions, depth: int = _MAX_DEPTH) -> Shape | None:
    """The shape that a `!shape.shape` or an extent tensor holds unless it is an error, as far as it is known."""
    op, found = program.definition(value), None
    if op and op.name == "shape.shape_of" and isinstance(type := best_type(op.operands[0], program), ShapedType):
        found = type.dims
    elif op and op.name == "shape.from_extents":
        found = tuple(known_size(operand, program) for operand in op.operands)
    elif op and op.name in _COMBINATIONS and op.operands and depth:
        found = _COMBINATIONS[op.name]([extents(operand, program, depth - 1) for operand in op.operands])
    if found is None:
        found = known_extents(value, program)
    return None if found is None or any(extent is not None and extent < 0 for extent in found) else found
