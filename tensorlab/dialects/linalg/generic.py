"""`linalg.generic`, which spells out its structure, and the two ops that belong in a body."""

from __future__ import annotations

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.dialects.linalg.declaring import declare_structured
from tensorlab.dialects.linalg.dialect import ITERATOR, MAPS, linalg
from tensorlab.dialects.linalg.structure import STRUCTURE, Indexing, structure_of
from tensorlab.dialects.linalg.text import parse_operands, parse_results, show_operands, show_results
from tensorlab.ir import ArrayAttr, ArrayOf, Attribute, Context, DictAttr, Op, StringAttr, VerifyError, counted, require
from tensorlab.syntax import Custom, Draft, Parser, Printer

_ATTRS = {"indexing_maps": MAPS, "iterator_types": ArrayOf(ITERATOR), "doc?": "string", "library_call?": "string"}
_ITERATORS: dict[Attribute, Attribute] = {StringAttr(case): ITERATOR.wrap(case) for case in ITERATOR.cases}
"""The custom form writes them as strings."""


def _indexing(op: Op) -> Indexing:
    return Indexing(op.attrs["indexing_maps"].value, op.attrs["iterator_types"].value)


def _parse_traits(parser: Parser) -> dict[str, Attribute]:
    start, traits = parser.position, parser.attribute()
    if not isinstance(traits, DictAttr) or not isinstance(iterators := traits.get("iterator_types"), ArrayAttr):
        parser.fail("expected {indexing_maps = [...], iterator_types = [...]}.", start)
    return dict(
        traits.entries, iterator_types=ArrayAttr(tuple([_ITERATORS.get(each, each) for each in iterators.items]))
    )


def _parse(parser: Parser, draft: Draft) -> None:
    draft.attrs.update(parser.once(_parse_traits))
    parse_operands(parser, draft)
    if parser.accept("attrs"):
        parser.expect("=")
        parser.attributes_into(draft)
    draft.regions = [parser.region()]
    parse_results(parser, draft)


def _show(printer: Printer, op: Op) -> str:
    own = {name: attr for name, attr in op.attrs.items() if name in _ATTRS or f"{name}?" in _ATTRS}
    own["iterator_types"] = ArrayAttr(tuple(map(StringAttr, own["iterator_types"].value)))
    others = printer.attr_dict(op, own)
    head = printer.entries(own.items()) + show_operands(printer, op) + (others and f" attrs ={others}")
    return f"{head} {printer.region(op.regions[0])}{show_results(op)}"


declare_structured(
    "generic",
    "Runs its body at each point of a nest of loops, on the element of each operand that its indexing map picks.",
    _indexing,
    attrs=_ATTRS,
    syntax=Custom(_parse, _show),
)


def _verify_in_body(op: Op, context: Context) -> None:
    if context.parent.decl not in STRUCTURE:
        raise VerifyError(f"must be directly inside a structured op such as linalg.generic, not {context.parent.name}.")


def _verify_loop(op: Op, context: Context) -> None:
    _verify_in_body(op, context)
    loops = len(structure.iterators) if (structure := structure_of(context.parent)) else 0
    require(
        0 <= op["dim"] < loops, f"asks for loop {op['dim']}, but {context.parent.name} has {counted(loops, 'loop')}."
    )


linalg.op(
    "yield",
    "Ends the body of a structured op, with an element for each output.",
    operands={"values*": "any"},
    traits="returns pure",
    syntax=RETURN_SYNTAX,
    verify_in=_verify_in_body,
)
linalg.op(
    "index",
    "How far one loop of the structured op around it has got.",
    results={"result": "index"},
    attrs={"dim": "i64"},
    traits="may_trap no_fold",
    syntax="$dim attr-dict `:` type($result)",
    verify_in=_verify_loop,
)
