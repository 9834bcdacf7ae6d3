"""The pieces of an op's custom syntax. Each piece both reads and writes itself, so the two cannot drift apart."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tensorlab.ir import UNIT, FunctionType, Op, Region, Type, Value, types_of
from tensorlab.ir.attr_kinds import Flag
from tensorlab.ir.declaration import AttrSlot, RegionSlot, ValueSlot
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.parser import Parser
from tensorlab.syntax.printer import Printer


class Element:
    def parse(self, parser: Parser, draft: Draft) -> None:
        raise NotImplementedError

    def show(self, printer: Printer, op: Op) -> str:
        raise NotImplementedError

    def comes_next(self, parser: Parser) -> bool:
        """Whether an optional group that starts with this element is there in the text."""
        raise NotImplementedError

    def is_present(self, op: Op) -> bool:
        """Whether an optional group that this element anchors is printed."""
        raise NotImplementedError

    def pieces(self, printer: Printer, op: Op) -> Iterator[tuple[Element, str]]:
        if text := self.show(printer, op):
            yield self, text


class Custom(Element):
    """Syntax that the format language cannot express, as a pair of functions.

    `parse(parser, draft)` fills in the draft. `show(printer, op)` gives the text, which gets a space
    before it unless `glued`. `attrs` are the attributes that it covers, which `attr-dict` leaves out.
    An op for which `suits(op)` is false has more than this syntax can say, and is printed in generic form.
    """

    def __init__(
        self,
        parse: Callable[[Parser, Draft], object],
        show: Callable[[Printer, Op], str],
        attrs: Sequence[str] = (),
        glued: bool = False,
        suits: Callable[[Op], bool] | None = None,
    ) -> None:
        self._parse, self._show, self.attrs, self.glued, self.suits = parse, show, tuple(attrs), glued, suits

    def parse(self, parser: Parser, draft: Draft) -> None:
        self._parse(parser, draft)

    def show(self, printer: Printer, op: Op) -> str:
        return self._show(printer, op)


@dataclass
class Literal(Element):
    """A keyword or punctuation. An empty one stops a space from being printed, and a space forces one."""

    text: str

    def parse(self, parser: Parser, draft: Draft) -> None:
        if not parser.accept(self.text or " ") and self.text.strip():
            parser.expected(f"'{self.text}' in '{draft.decl.name}'")

    def pieces(self, printer: Printer, op: Op) -> Iterator[tuple[Element, str]]:
        yield self, self.text

    def comes_next(self, parser: Parser) -> bool:
        return parser.peek() == self.text


@dataclass
class Operands(Element):
    """`$name` for an operand or a group. Without a slot, `operands`: all of them."""

    slot: ValueSlot | None

    def parse(self, parser: Parser, draft: Draft) -> None:
        slot = self.slot
        if slot is None:
            draft.all_operands = parser.operands()
        elif slot.arity == "*":
            draft.operands[slot.name] = parser.operands()
        elif not slot.arity or parser.at_operand():
            draft.operands[slot.name] = [parser.operand()]

    def values(self, op: Op) -> Sequence[Value]:
        return op.operands if self.slot is None else op.decl.operand_groups(op)[op.decl.operands.index(self.slot)]

    def drafted(self, draft: Draft) -> Sequence[Value]:
        return draft.operand_list() if self.slot is None else draft.operands.get(self.slot.name, ())

    def state(self, parser: Parser, draft: Draft, types: list[Type], position: int) -> None:
        parser.check_types(self.drafted(draft), types, position)

    def show(self, printer: Printer, op: Op) -> str:
        return printer.values(self.values(op))

    def comes_next(self, parser: Parser) -> bool:
        return parser.at_operand()

    def is_present(self, op: Op) -> bool:
        return bool(self.values(op))


@dataclass
class Results:
    """`$name` for a result or a group, or `results`. Only their types are ever written."""

    slot: ValueSlot | None

    def values(self, op: Op) -> Sequence[Value]:
        return op.results if self.slot is None else op.decl.result_groups(op)[op.decl.results.index(self.slot)]

    def state(self, parser: Parser, draft: Draft, types: list[Type], position: int) -> None:
        if self.slot is None:
            draft.all_results = types
        else:
            draft.results[self.slot.name] = types


@dataclass
class Types(Element):
    """`type(...)`."""

    of: Operands | Results

    def parse(self, parser: Parser, draft: Draft) -> None:
        of, start = self.of, parser.position
        if of.slot and not of.slot.arity:
            types = [parser.type()]
        elif isinstance(of, Results):
            types = parser.types() if parser.at_type() else []
        else:
            types = []
            for _ in of.drafted(draft):
                parser.expect(*([","] if types else []))
                types.append(parser.type())
        of.state(parser, draft, types, start)

    def show(self, printer: Printer, op: Op) -> str:
        return printer.types(self.of.values(op))

    def comes_next(self, parser: Parser) -> bool:
        return parser.at_type()

    def is_present(self, op: Op) -> bool:
        return bool(self.of.values(op))


@dataclass
class FunctionalType(Element):
    """`functional-type(inputs, results)`."""

    inputs: Operands | Results
    results: Operands | Results

    def parse(self, parser: Parser, draft: Draft) -> None:
        start, type = parser.position, parser.function_type()
        self.inputs.state(parser, draft, list(type.inputs), start)
        self.results.state(parser, draft, list(type.results), start)

    def show(self, printer: Printer, op: Op) -> str:
        return str(FunctionType(types_of(self.inputs.values(op)), types_of(self.results.values(op))))


@dataclass
class Attr(Element):
    """`$name` for an attribute, in its kind's short form. A flag has no text: it is set if its group is there."""

    slot: AttrSlot

    def parse(self, parser: Parser, draft: Draft) -> None:
        kind = self.slot.kind
        draft.attrs[self.slot.name] = UNIT if isinstance(kind, Flag) else kind.parse(parser)

    def show(self, printer: Printer, op: Op) -> str:
        attr = op.attr(self.slot.name)
        assert attr is not None
        return "" if isinstance(self.slot.kind, Flag) else printer.short_form(self.slot.kind, attr)

    def comes_next(self, parser: Parser) -> bool:
        return self.slot.kind.comes_next(parser)

    def is_present(self, op: Op) -> bool:
        return self.slot.name in op.attrs


@dataclass
class AttrDict(Element):
    """`attr-dict`: the attributes that the rest of the syntax does not cover."""

    keyword: bool
    covered: frozenset[str] = frozenset()

    def parse(self, parser: Parser, draft: Draft) -> None:
        if not self.keyword or parser.accept("attributes"):
            parser.attributes_into(draft)

    def show(self, printer: Printer, op: Op) -> str:
        return printer.attr_dict(op, self.covered, keyword=self.keyword).lstrip()


@dataclass
class Regions(Element):
    """`$name` for a region, or for a list of them."""

    slot: RegionSlot

    def parse(self, parser: Parser, draft: Draft) -> None:
        terminator = self.slot.terminator if "implicit_terminator" in draft.decl.traits else None
        if self.slot.arity != "*":
            draft.regions.append(parser.region(terminator=terminator))
        elif self.comes_next(parser):
            draft.regions += parser.separated(lambda: parser.region(terminator=terminator))

    def _regions(self, op: Op) -> Sequence[Region]:
        return op[self.slot.name] if self.slot.arity == "*" else [op[self.slot.name]]

    def show(self, printer: Printer, op: Op) -> str:
        return ", ".join(printer.region(region) for region in self._regions(op))

    def comes_next(self, parser: Parser) -> bool:
        return parser.peek() == "{"

    def is_present(self, op: Op) -> bool:
        return any(region.blocks for region in self._regions(op))


@dataclass
class Successor(Element):
    name: str

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.successors.append(parser.successor())

    def show(self, printer: Printer, op: Op) -> str:
        return printer.label(op[self.name])


@dataclass
class OptionalGroup(Element):
    """`( ... ^ ... )?`: read if its first element comes next, and printed if the one marked `^` is present."""

    elements: list[Element]
    anchor: Element
    first: Element
    """The first element that is not mere spacing."""

    def parse(self, parser: Parser, draft: Draft) -> None:
        if self.first.comes_next(parser):
            for element in self.elements:
                element.parse(parser, draft)
        elif isinstance(self.anchor, Regions) and self.anchor.slot.arity != "*":
            draft.regions.append(Region())

    def pieces(self, printer: Printer, op: Op) -> Iterator[tuple[Element, str]]:
        if self.anchor.is_present(op):
            for element in self.elements:
                yield from element.pieces(printer, op)
