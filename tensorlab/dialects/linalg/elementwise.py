"""`linalg.elementwise`: any one function of the named element-wise ops, with maps that may broadcast and transpose."""

from __future__ import annotations

from tensorlab.dialects.linalg.bodies import applied
from tensorlab.dialects.linalg.dialect import MAPS, Keyword, linalg
from tensorlab.dialects.linalg.implied import Computation, declare_implied, parse_named, show_named
from tensorlab.dialects.linalg.scalars import FUNCTIONS, arity
from tensorlab.dialects.linalg.structure import PARALLEL, Indexing, shape_of
from tensorlab.ir import Op
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.syntax import Draft, Parser


def _rank(op: Op) -> int:
    return len(shape_of(op.operands[-1].type))


def _identities(op: Op) -> tuple[AffineMap, ...]:
    return (AffineMap.identity(_rank(op)),) * len(op.operands)


def _parse(parser: Parser, draft: Draft) -> None:
    parser.expect("kind", "=")
    draft.attrs["kind"] = parser.attribute()
    parse_named(parser, draft)


declare_implied(
    "elementwise",
    "Applies the function that its `kind` names to the elements that its maps pick.",
    lambda op: Indexing(op["indexing_maps"], (PARALLEL,) * _rank(op)),
    lambda op: Computation(arity(op["kind"]), applied(op["kind"])),
    usual_maps=_identities,
    attrs={"kind": linalg.attribute(Keyword("linalg.elementwise_kind", FUNCTIONS)), "indexing_maps": MAPS},
    parse=_parse,
    show=lambda printer, op: f"kind={op.attrs['kind']} {show_named(printer, op, _identities, 'kind')}",
)
