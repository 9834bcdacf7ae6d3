"""The structured ops that are given a list of axes in place of maps: `map`, `reduce`, `transpose` and `broadcast`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.bodies import same
from tensorlab.dialects.linalg.checks import infer_results
from tensorlab.dialects.linalg.declaring import declare_structured
from tensorlab.dialects.linalg.dialect import ARRAY, YIELD
from tensorlab.dialects.linalg.implied import Computation, declare_implied
from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, Indexing, element_of, projection
from tensorlab.dialects.linalg.text import parse_operands, show_operands
from tensorlab.ir import Attribute, Block, Builder, Op, Value, VerifyError, require, types_of
from tensorlab.ir.attr_kinds import NAMED_KINDS
from tensorlab.syntax import Custom, Draft, Parser, Printer

_AXES = NAMED_KINDS["i64s"]

# Text.


@lru_cache(maxsize=1024)
def _axes(*axes: int) -> Attribute:
    return _AXES.wrap(axes)


def _parse(parser: Parser, draft: Draft) -> None:
    """`ins(...) outs(...) name = [axes] {attributes}`. The results are not written."""
    _, outputs = parse_operands(parser, draft)
    for name in draft.decl.attrs:
        parser.expect(name, "=")
        draft.attrs[name] = _axes(*parser.bracketed("[", parser.integer, "]"))
    parser.attributes_into(draft)
    draft.all_results = list(infer_results(outputs))


def _show(printer: Printer, op: Op) -> str:
    axes = "".join(f" {name} = {_AXES.show(op.attrs[name])}" for name in op.decl.attrs)
    return f"{show_operands(printer, op)}{axes}{printer.attr_dict(op, op.decl.attrs)}".lstrip()


Arrange = Callable[[Sequence[Value]], Sequence[Value]]
"""Picks the operands of a body's one op from the body's arguments."""


def _parse_with_body(arrange: Arrange, parser: Parser, draft: Draft) -> None:
    """A body of one op may stand in front, as `{ arith.addf }`. Any other follows, with its arguments."""
    if not parser.accept("{"):
        _parse(parser, draft)
        draft.regions = [parser.region(parser.bracketed("(", partial(_argument, parser), ")"))]
        return
    start, builder = parser.position, Builder(parser.location())
    name, attrs = parser.string() if parser.peek().startswith('"') else parser.word("an op"), parser.attr_dict()
    parser.expect("}")
    _parse(parser, draft)
    elements = [element_of(each.type) for each in draft.operand_list()]

    def body(*args: Value) -> Sequence[Value]:
        return builder.create(name, arrange(args), attrs=attrs, results=elements[-1:]).results

    with parser.blaming(start):
        draft.regions = [builder.region(elements, body, YIELD)]


def _argument(parser: Parser) -> Value:
    argument = parser.argument()
    parser.stated_location()
    return argument


def _only_op(arrange: Arrange, body: Block) -> Op | None:
    first, *rest = body.ops
    is_plain = len(rest) == 1 and not first.regions and "unknown" not in first.decl.traits and not rest[0].attrs
    fits = is_plain and first.operands == tuple(arrange(body.args)) and rest[0].operands == first.results
    return first if fits and first.operands and types_of(first.results) == types_of(body.args[-1:]) else None


def _show_with_body(arrange: Arrange, printer: Printer, op: Op) -> str:
    if only := _only_op(arrange, op.body):
        attrs = printer.entries(only.attrs.items())
        return f"{{ {only.name}{attrs and ' '}{attrs} }} {_show(printer, op)}"
    arguments = ", ".join(map(printer.argument, op.body.args))
    return f"{_show(printer, op)} ({arguments}) {printer.region(op.regions[0], args=False)}"


def _with_body(arrange: Arrange) -> Custom:
    return Custom(partial(_parse_with_body, arrange), partial(_show_with_body, arrange))


# The ops.


def _others(rank: int, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]


def _require_shape(value: Value, whole: Value, axes: Sequence[int]) -> None:
    """The value has the sizes of these axes of the whole. Unlike a map, these ops tell `?` from a number."""
    wanted = shaped(value).with_shape([shaped(whole).shape[axis] for axis in axes])
    require(value.type is wanted, f"needs a {wanted} beside its {whole.type}, not a {value.type}.")


def _require_axes(axes: Sequence[int], whole: Value) -> None:
    if len(set(axes)) != len(axes) or not all(0 <= axis < shaped(whole).rank for axis in axes):
        raise VerifyError(f"needs different dimensions of {whole.type}, not {list(axes)}.")


def _map_indexing(op: Op) -> Indexing:
    rank = shaped(op["init"]).rank
    return Indexing((projection(rank, range(rank)),) * len(op.operands), (PARALLEL,) * rank)


def _verify_map(op: Op) -> None:
    for each in op["inputs"]:
        _require_shape(each, op["init"], range(shaped(op["init"]).rank))


declare_structured(
    "map",
    "Computes each element of its output from the same element of each input.",
    _map_indexing,
    operands={"inputs*": ARRAY, "init": ARRAY},
    traits="short_form",
    syntax=_with_body(lambda args: args[:-1]),
    verify=_verify_map,
)


def _reduce_indexing(op: Op) -> Indexing:
    rank, axes, count = shaped(op.operands[0]).rank, op["dimensions"], len(op.operands) // 2
    maps = (projection(rank, range(rank)),) * count + (projection(rank, _others(rank, axes)),) * count
    return Indexing(maps, tuple([REDUCTION if axis in axes else PARALLEL for axis in range(rank)]))


def _verify_reduce(op: Op) -> None:
    require(op.operands, "needs an input and an output.")
    first, axes = op.operands[0], op["dimensions"]
    _require_axes(axes, first)
    require(list(axes) == sorted(axes), f"needs its dimensions in increasing order, not {list(axes)}.")
    for each, init in zip(op["inputs"], op["inits"], strict=True):
        _require_shape(each, first, range(shaped(first).rank))
        _require_shape(init, first, _others(shaped(first).rank, axes))


declare_structured(
    "reduce",
    "Combines the elements of each input along some dimensions, starting from what its output holds.",
    _reduce_indexing,
    operands={"inputs*": ARRAY, "inits*": ARRAY},
    attrs={"dimensions": _AXES},
    traits="reduction same_variadic_size short_form",
    syntax=_with_body(lambda args: [*args[-1:], *args[:-1]]),
    verify=_verify_reduce,
)


def _declare_move(name: str, doc: str, attr: str, places: Callable[[Op, Sequence[int]], Sequence[int]]) -> None:
    """`places` gives the dimension of the output that each dimension of the input becomes."""

    def indexing(op: Op) -> Indexing:
        rank = shaped(op["init"]).rank
        return Indexing((projection(rank, places(op, op[attr])), projection(rank, range(rank))), (PARALLEL,) * rank)

    def verify(op: Op) -> None:
        _require_axes(op[attr], op["init"])
        _require_shape(op["input"], op["init"], places(op, op[attr]))

    declare_implied(
        name,
        doc,
        indexing,
        lambda op: Computation(1, same),
        operands={"input": ARRAY, "init": ARRAY},
        attrs={attr: _AXES},
        traits="layout",
        verify=verify,
        parse=_parse,
        show=_show,
    )


def _inverse(op: Op, permutation: Sequence[int]) -> list[int]:
    rank = shaped(op["init"]).rank
    require(len(permutation) == rank, f"needs a permutation of {rank} dimensions, not {list(permutation)}.")
    return sorted(range(rank), key=permutation.__getitem__)


_declare_move(
    "transpose", "Dimension `i` of its output is dimension `permutation[i]` of its input.", "permutation", _inverse
)
_declare_move(
    "broadcast",
    "Repeats its input along the new `dimensions` of its output.",
    "dimensions",
    lambda op, added: _others(shaped(op["init"]).rank, added),
)
