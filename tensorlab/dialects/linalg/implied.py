"""Declaring a structured op whose name implies its body, so that neither its text nor a builder need give one."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from tensorlab.dialects.linalg.bodies import Body
from tensorlab.dialects.linalg.declaring import declare_structured
from tensorlab.dialects.linalg.dialect import MAPS
from tensorlab.dialects.linalg.structure import Indexing, element_of
from tensorlab.dialects.linalg.templates import Template, template_of
from tensorlab.dialects.linalg.text import parse_operands, parse_results, show_operands, show_results
from tensorlab.ir import DictAttr, Op, Region, Type, Value, VerifyError, counted, require, types_of
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.implied import IMPLIED
from tensorlab.ir.verifier import check_inputs
from tensorlab.syntax import Custom, Draft, Parser, Printer

_MEMOIZED = "linalg.memoized_indexing_maps"
"""Where MLIR keeps the maps that it has worked out, which its generic form shows."""

UsualMaps = Callable[[Op], tuple[AffineMap, ...]]


class Computation(NamedTuple):
    inputs: int
    body: Body
    unsigned: bool = False
    """How its casts read integers, unless the op's `cast` says so."""


def declare_implied(
    name: str,
    doc: str,
    indexing: Callable[[Op], Indexing],
    computation: Callable[[Op], Computation],
    *,
    usual_maps: UsualMaps | None = None,
    verify: Callable[[Op], object] = lambda op: None,
    parse: Callable[[Parser, Draft], object] | None = None,
    show: Callable[[Printer, Op], str] | None = None,
    traits: str = "",
    **parts: Any,
) -> None:
    """With `usual_maps`, its `indexing_maps` may be left out. The other `parts` are those of `declare_structured`."""

    @lru_cache(maxsize=1024)
    def implied(attrs: DictAttr, types: tuple[Type, ...]) -> tuple[DictAttr, Template]:
        """The attributes and the body of all the ops that are alike."""
        op = Op(decl, tuple(map(Value, types)), (), attrs, (Region(),))
        if usual_maps and types and "indexing_maps" not in attrs:
            op = op.replace(attrs={"indexing_maps": usual_maps(op)})
        check_inputs(op)
        (inputs, outputs), (count, body, unsigned) = decl.operand_groups(op), computation(op)
        if (len(inputs), len(outputs)) != (count, 1):
            raise VerifyError(
                f"takes {counted(count, 'input')} and 1 output, but has {len(inputs)} and {len(outputs)}."
            )
        verify(op)
        if (memoized := attrs.get(_MEMOIZED)) is not None:
            require(memoized is MAPS.wrap(indexing(op).maps), f"has other maps in {_MEMOIZED} than its name implies.")
            op = op.replace(attrs={_MEMOIZED: None})
        unsigned |= "cast" in decl.attrs and op["cast"] == "cast_unsigned"
        return op.attrs, template_of(body, tuple([element_of(each) for each in types]), unsigned)

    def complete(op: Op) -> Op:
        attrs, template = implied(op.attrs, types_of(op.operands))
        regions = op.regions if op.regions and op.regions[0].blocks else (template.region(op.location),)
        return Op(decl, op.operands, op.results, attrs, regions, op.successors, op.location)

    def read(parser: Parser, draft: Draft) -> None:
        (parse or parse_named)(parser, draft)
        draft.regions = [Region()]

    def has_implied_body(op: Op) -> bool:
        """The generic form can give it any other, and does once MLIR has moved a constant out of it."""
        return Template.of(op.body) == implied(op.attrs, types_of(op.operands))[1]

    decl = declare_structured(
        name,
        doc,
        indexing,
        traits=f"implied_body {traits}",
        verify=lambda op: implied(op.attrs, types_of(op.operands)),
        syntax=Custom(read, show or (lambda printer, op: show_named(printer, op, usual_maps)), suits=has_implied_body),
        **parts,
    )
    IMPLIED[decl] = complete


def parse_named(parser: Parser, draft: Draft) -> None:
    """`indexing_maps = [...] {attributes} ins(...) outs(...) -> types`."""
    if "indexing_maps" in draft.decl.attrs and parser.accept("indexing_maps"):
        parser.expect("=")
        draft.attrs["indexing_maps"] = parser.attribute()
    parse_operands(parser, draft)
    if parser.peek() == "{":
        parser.attributes_into(draft)
    parse_results(parser, draft)


def show_named(printer: Printer, op: Op, usual_maps: UsualMaps | None, *covered: str) -> str:
    text = ""
    if "indexing_maps" in op.decl.attrs:
        covered += ("indexing_maps",)
        if not usual_maps or op["indexing_maps"] != usual_maps(op):
            text = f" indexing_maps = {op.attrs['indexing_maps']}"
    return f"{text}{printer.attr_dict(op, covered)}{show_operands(printer, op)}{show_results(op)}".lstrip()
