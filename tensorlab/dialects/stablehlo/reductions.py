"""The ops that combine or order elements with a small function, which is their region."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects._reductions import OF_STABLEHLO, Kind
from tensorlab.dialects._roles import ROLE
from tensorlab.dialects.stablehlo.checks import (
    combined_elements,
    common_shape,
    require_dimensions,
    require_same_elements,
    require_signature,
    scalars_like,
    shape_of,
    signature_of,
    without,
)
from tensorlab.dialects.stablehlo.dialect import RETURN, SCALAR, VALUE, stablehlo
from tensorlab.dialects.stablehlo.windows import PADDING, pooling_window
from tensorlab.ir import (
    Builder,
    Op,
    Region,
    TensorType,
    Type,
    Value,
    VerifyError,
    counted,
    find_op,
    i1,
    require,
    types_of,
)
from tensorlab.ir.dialect import unknown_op_message
from tensorlab.syntax import Custom, Draft, Parser, Printer

_TRUTH = TensorType((), i1)


def sole_op(op: Op) -> Op | None:
    """The op in this one's region, if the region only returns what that makes of all its arguments, in any order."""
    match op.body.ops:
        case (inner, end) if end.operands == inner.results and set(inner.operands) == set(op.body.args):
            return inner
    return None


def reduction_of(op: Op) -> Kind | None:
    """The kind of reduction, if all that the op's region does is to combine its two arguments."""
    return OF_STABLEHLO.get(inner.name) if (inner := sole_op(op)) else None


def _reduced_types(op: Op, shape: Sequence[int]) -> list[Type]:
    for input, init in zip(op["inputs"], op["init_values"], strict=True):
        require_same_elements(input, init)
    return [TensorType(tuple(shape), element) for element in combined_elements(op, "body", op["inputs"])]


def _infer_reduce(op: Op) -> list[Type]:
    shape = common_shape("inputs", op["inputs"])
    require_dimensions("'dimensions'", op["dimensions"], len(shape), "the input")
    return _reduced_types(op, without(shape, op["dimensions"]))


def _parse_reduce(parser: Parser, draft: Draft) -> None:
    def pair() -> tuple[Value, Value]:
        parser.expect("(")
        input = parser.operand()
        parser.expect("init", ":")
        init = parser.operand()
        parser.expect(")")
        return input, init

    inputs, inits = zip(*parser.separated(pair), strict=True)
    draft.all_operands = [*inputs, *inits]
    applied = None
    if parser.accept("applies"):
        applied = parser.position
        parser.word("an op, such as stablehlo.add")
    parser.expect("across", "dimensions", "=")
    draft.attrs["dimensions"] = draft.decl.attrs["dimensions"].kind.parse(parser)
    parser.attributes_into(draft)
    parser.expect(":")
    draft.all_results = parser.signature_of(draft.all_operands)
    draft.regions = [_parse_reducer(parser) if applied is None else _applying(parser, applied, inputs)]


def _applying(parser: Parser, position: int, inputs: Sequence[Value]) -> Region:
    """The region that `applies stablehlo.add` stands for."""
    if len(inputs) > 1:
        parser.fail("'applies' reduces one input. Several need a reducer(...) { ... }.", position)
    name, builder = parser.tokens[position], Builder(parser.location(position))
    if not find_op(name):
        parser.fail(unknown_op_message(name), position)
    with parser.blaming(position):
        return builder.region(scalars_like(inputs) * 2, lambda *args: builder.create(name, args).results, RETURN)


def _parse_reducer(parser: Parser) -> Region:
    """The text pairs each accumulator with its element. The block takes all the accumulators first."""

    def argument() -> Value:
        value = parser.argument()
        parser.stated_location()
        return value

    parser.expect("reducer")
    accumulators, elements = [], []
    while parser.accept("("):
        accumulators.append(argument())
        parser.expect(",")
        elements.append(argument())
        parser.expect(")")
    return parser.region([*accumulators, *elements])


def _applied_op(op: Op) -> Op | None:
    """The one op in the region, if its name says all there is to say."""
    block, inner = op.body, sole_op(op)
    if not inner or types_of(block.args) != scalars_like(op["inputs"]) * 2:
        return None
    is_plain = inner.operands == block.args and not (inner.attrs or block.terminator.attrs)
    return inner if is_plain and inner.decl.dialect is stablehlo and "commutative" in inner.decl.traits else None


def _show_reduce(printer: Printer, op: Op) -> str:
    pairs = zip(op["inputs"], op["init_values"], strict=True)
    head = ", ".join(f"({printer.value(input)} init: {printer.value(init)})" for input, init in pairs)
    attrs = printer.attr_dict(op, ["dimensions"])
    tail = f"across dimensions = {list(op['dimensions'])}{attrs} : {printer.signature(op)}"
    if applied := _applied_op(op):
        return f"{head} applies {applied.name} {tail}"
    args, count = [printer.argument(arg) for arg in op.body.args], len(op["inputs"])
    reducer = " ".join(f"({a}, {b})" for a, b in zip(args[:count], args[count:], strict=True))
    return f"{head} {tail}{printer.newline} reducer{reducer} {printer.region(op['body'], args=False)}"


stablehlo.sized_op(
    "reduce",
    "Combines all the elements along some dimensions, starting from an initial value.",
    operands={"inputs*": VALUE, "init_values*": SCALAR},
    results={"results*": VALUE},
    attrs={"dimensions": "i64s"},
    regions={"body": RETURN},
    traits="reduction recursive same_variadic_size typed_regions short_form",
    syntax=Custom(_parse_reduce, _show_reduce, glued=True),
    infer=_infer_reduce,
)


def _infer_reduce_window(op: Op) -> list[Type]:
    shape = common_shape("inputs", op["inputs"])
    return _reduced_types(op, pooling_window(op).positions(shape))


_WINDOW = {"window_dimensions": "i64s", "window_strides?": "i64s"}

stablehlo.sized_op(
    "reduce_window",
    "Combines the elements in each position of a sliding window, as pooling and cumulative sums do.",
    operands={"inputs*": VALUE, "init_values*": SCALAR},
    results={"results*": VALUE},
    attrs={**_WINDOW, "base_dilations?": "i64s", "window_dilations?": "i64s", "padding?": PADDING},
    regions={"body": RETURN},
    traits="reduction recursive same_variadic_size typed_regions",
    infer=_infer_reduce_window,
)


def _infer_select_and_scatter(op: Op) -> Type:
    operand, source = op["operand"], op["source"]
    require_same_elements(*op.operands)
    positions = pooling_window(op).positions(shape_of(operand))
    if shape_of(source) != positions:
        wanted = source.type.with_shape(positions)
        raise VerifyError(f"needs a source with one element for each window: {wanted}, not {source.type}.")
    require_signature("select", op["select"], scalars_like([operand]) * 2, [_TRUTH])
    return TensorType(shape_of(operand), *combined_elements(op, "scatter", [source]))


stablehlo.sized_op(
    "select_and_scatter",
    "Picks one element in each window and sends it that window's `source`: the gradient of max pooling.",
    operands={"operand": VALUE, "source": VALUE, "init_value": SCALAR},
    results={"result": VALUE},
    attrs={**_WINDOW, "padding?": PADDING},
    regions={"select": RETURN, "scatter": RETURN},
    traits="recursive",
    infer=_infer_select_and_scatter,
)


def _infer_sort(op: Op) -> tuple[Type, ...]:
    inputs, axis = op["inputs"], op["dimension"]
    rank = len(common_shape("inputs", inputs))
    require(-rank <= axis < rank, f"cannot sort along dimension {axis} of an input with {counted(rank, 'dimension')}.")
    pairs = [type for type in scalars_like(inputs) for _ in range(2)]
    require_signature("comparator", op["comparator"], pairs, [_TRUTH])
    return types_of(inputs)


stablehlo.sized_op(
    "sort",
    "Sorts tensors together along one dimension; the comparator says whether one element comes before another.",
    operands={"inputs*": VALUE},
    results={"results*": VALUE},
    attrs={"dimension": "i64", "is_stable": "bool"},
    defaults={"dimension": -1, "is_stable": False},
    regions={"comparator": RETURN},
    traits="recursive",
    infer=_infer_sort,
)
ROLE[stablehlo.ops["sort"]] = "sort"


def _infer_map(op: Op) -> Type:
    shape, dimensions = common_shape("inputs", op["inputs"]), list(op["dimensions"])
    require(dimensions == list(range(len(shape))), f"must map over all dimensions in order, not {dimensions}.")
    _, returned = signature_of("computation", op["computation"])
    require(len(returned) == 1 and SCALAR.accepts(returned[0]), "needs its region to return one scalar tensor.")
    require_signature("computation", op["computation"], scalars_like(op["inputs"]), returned)
    return TensorType(shape, returned[0].scalar)


stablehlo.sized_op(
    "map",
    "Applies a function to the elements at each position.",
    operands={"inputs*": VALUE},
    results={"result": VALUE},
    attrs={"dimensions": "i64s"},
    regions={"computation": RETURN},
    traits="recursive",
    infer=_infer_map,
)
