"""What the conversions to and from `linalg` build with: new tensors, subscripts, loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.affine.bindings import Inputs
from tensorlab.dialects.linalg.building import generic
from tensorlab.dialects.linalg.structure import PARALLEL, loop_places
from tensorlab.dialects.tensor.sizes import Size, as_value, empty
from tensorlab.ir import Builder, Op, TensorType, Type, UnsupportedError, Value, index, types_of
from tensorlab.ir.affine import AffineExpr, Constant, Dim, as_expr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.replacement import Outcome
from tensorlab.rewrite import Rewriter

TensorRule = Callable[[Rewriter, Op], Outcome]
"""It raises `UnsupportedError`, with the rest of a sentence that starts with the op's name, if it cannot convert."""

Values = Sequence[Value]


def needs_static(type: Type) -> UnsupportedError:
    return UnsupportedError(f"needs static shapes to become loops, not {type}. Run specialize-shapes first.")


def require_static(op: Op) -> None:
    for type in types_of(op.operands + op.results):
        if isinstance(type, TensorType) and not type.is_static:
            raise needs_static(type)


# New tensors.


def indexing(loops: int, subscripts: Sequence[AffineExpr | int]) -> AffineMap:
    return AffineMap(loops, 0, tuple(map(as_expr, subscripts)))


def dims(count: int) -> list[AffineExpr]:
    return [*map(Dim, range(count))]


def output_sizes(builder: Builder, type: Type, inputs: Values, maps: Sequence[AffineMap]) -> list[Size]:
    """Those of an output whose map follows the inputs'. Where its type says `?`, an input has that loop's size."""
    assert isinstance(type, TensorType)

    def size_of(loop: AffineExpr) -> Size:
        assert isinstance(loop, Dim)
        operand, axis = loop_places(tuple(maps))[loop.position][0]
        size = shaped(inputs[operand]).shape[axis]
        return builder.tensor.dim(inputs[operand], as_value(builder, axis)) if size is None else size

    return [size_of(loop) if size is None else size for loop, size in zip(maps[-1].results, type.shape, strict=True)]


def filled(builder: Builder, output: Value, element: Value) -> Value:
    result: Value = builder.linalg.fill([element], [output])[0]
    return result


def mapped(
    builder: Builder, inputs: Values, outputs: Values, maps: Sequence[AffineMap], body: Callable[..., Value | Values]
) -> Values:
    """Overwrites each element of the outputs with `body(*elements)`, for elements of the inputs at their maps."""
    rank = maps[0].dims if maps else shaped(outputs[0]).rank
    maps = [*maps, *[AffineMap.identity(rank)] * len(outputs)]
    return generic(builder, inputs, outputs, maps, [PARALLEL] * rank, lambda *xs: body(*xs[: len(inputs)]))


def computed(
    builder: Builder, type: Type, inputs: Values, maps: Sequence[AffineMap], body: Callable[..., Value]
) -> Value:
    """The same, for one new tensor whose sizes follow from the maps."""
    assert isinstance(type, TensorType)
    sizes = output_sizes(builder, type, inputs, [*maps, AffineMap.identity(type.rank)])
    return mapped(builder, inputs, [empty(builder, type, sizes)], maps, body)[0]


def generated(builder: Builder, type: Type, sizes: Sequence[Size], element: Callable[[Values], Value]) -> Value:
    """A new tensor in which each element is `element(indices)`."""

    def body() -> Value:
        return element([builder.linalg.index(dim=axis) for axis in range(len(sizes))])

    return mapped(builder, [], [empty(builder, type, sizes)], [], body)[0]


def named(builder: Builder, name: str) -> Value:
    """Names the result of the latest op, and so its buffer, which a schedule may refer to."""
    op = builder.ops.pop()
    return builder.add(op.replace(results=[Value(op.result.type, name)])).result


# Subscripts.


def affine(builder: Builder, formula: Callable[..., AffineExpr], *operands: Size) -> Size:
    """The value of a formula such as `lambda i, j: 2 * i + j`. It takes an op only if it needs one."""
    inputs = Inputs()
    expr = formula(*[inputs.variable(x) if isinstance(x, Value) else as_expr(x) for x in operands])
    if isinstance(expr, Constant | Dim):
        return expr.pick(inputs.all, ())
    return builder.create("affine.apply", inputs.all, attrs={"map": inputs.map([expr]).function}).result


def compared(builder: Builder, predicate: str, a: Size, b: Size) -> Value:
    result: Value = builder.arith.cmpi(as_value(builder, a), as_value(builder, b), predicate=predicate)
    return result


def clamped(builder: Builder, start: Value, last: Size) -> Size:
    """The start of a window, moved to where the window fits."""
    return last and builder.arith.maxsi(builder.arith.minsi(start, as_value(builder, last)), as_value(builder, 0))


# Loops and branches.


def scf_loop(builder: Builder, size: Size, args: Values, inits: Values, body: Callable[..., Values]) -> Values:
    """Counts up to `size`. `args` are the counter and the carries."""
    bounds = [as_value(builder, each) for each in (0, size, 1)]
    region = builder.region(args, body, "scf.yield")
    return builder.create("scf.for", [*bounds, *inits], regions=[region], results=types_of(inits)).results


def loop_nest(
    builder: Builder, shape: Sequence[Size], names: Sequence[str], starts: Values, body: Callable[..., Values]
) -> Values:
    """Carries values through `body(indices, *carried)`, at each index in order. A loop of one iteration is left out."""

    def nest(at: list[Size], *carried: Value) -> Values:
        if (depth := len(at)) == len(shape):
            return body(at, *carried)
        if shape[depth] == 1:
            return nest([*at, 0], *carried)
        args = [Value(index, names[depth]), *(Value(start.type, start.name) for start in starts)]
        scf_loop(builder, shape[depth], args, carried, lambda i, *carried: nest([*at, i], *carried))
        results = [Value(start.type, start.name) for start in starts]
        builder.ops[-1] = builder.ops[-1].replace(results=results)
        return results

    return starts if 0 in shape else nest([], *starts)


def branch(builder: Builder, tests: Values, then: Callable[[], Values], otherwise: Callable[[], Values]) -> Values:
    """What `then` gives if all the tests hold."""
    if not tests:
        return then()
    holds = reduce(builder.arith.andi, tests)
    regions = [builder.region([], side, "scf.yield") for side in (then, otherwise)]
    types = types_of(regions[0].entry.terminator.operands)
    return builder.create("scf.if", [holds], regions=regions, results=types).results
