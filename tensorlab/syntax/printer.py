"""Writing IR as MLIR's text, in the custom or the generic form."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable
from copy import copy
from dataclasses import dataclass

from tensorlab import ir
from tensorlab.ir import Attribute, AttrKind, Block, Label, Location, Op, Region, Value
from tensorlab.ir.attributes import quoted, spell_entry
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.locations import (
    CallSiteLocation,
    FileLocation,
    FusedLocation,
    NameLocation,
    RewrittenLocation,
    TextLocation,
)
from tensorlab.ir.types import spell_results
from tensorlab.syntax.names import Names
from tensorlab.syntax.templates import CONSTANTS, TEXT, filled, hole, holes_in, template_of

_HOLE = re.compile(r"\0<(\d+)\0>")


@dataclass(slots=True)
class _Template:
    """The text of all the ops of one signature. Its holes are numbered: operands, then arguments, then regions."""

    start: str
    rest: list[tuple[int, str]]
    """Each hole, with the text after it."""
    regions: list[tuple[int, bool, bool]]
    """The position of each region that the text shows, and the options for `Printer.region`."""


class Printer:
    """`brief` leaves out large constants, for people to read: that text does not parse back."""

    def __init__(self, *, generic: bool = False, locations: bool = False, brief: bool = False) -> None:
        self.generic, self.locations, self.brief = generic, locations, brief
        self.names = Names()
        self.newline = "\n"
        """A line break, and the indentation of the op being printed."""
        self._parent: Op | None = None
        self._default_prefix = "builtin."
        self._labels: dict[Label | Block, str] = {}
        self._templates: dict[Hashable, _Template] = {}

    def node(self, node: ir.Node | Value) -> str:
        match node:
            case ir.Module():
                return self.op(node.op) + "\n"
            case Op():
                return self.op(node)
            case Region():
                return self.region(node)
            case Block():
                return self.region(Region((node,)))
        return self.argument(node)

    # Ops.

    def op(self, op: Op) -> str:
        names, operands = self.names, op.operands
        if op.regions or op.successors:
            fields = list(map(names.__getitem__, operands))
            results = names.define_results(op.results) if op.results else ""
            text = self._op_with_regions(op, fields)
        else:
            # Most ops differ from an earlier one only in their operands' names.
            key = (op.checked_as or op.signature, self._default_prefix)
            template = self._templates.get(key) or self._template(op, key)
            text = template.start
            for number, piece in template.rest:
                text += names[operands[number]] + piece
            results = names.define_results(op.results) if op.results else ""
        if self.locations:
            text += f" loc({self.location(op.location)})"
        return f"{results} = {text}" if results else text

    def location(self, location: Location) -> str:
        return spell_location(location)

    def _template(self, op: Op, key: Hashable) -> _Template:
        """A twin of this printer writes the op, but leaves holes."""
        op = op.replace(operands=map(Value, ir.types_of(op.operands)), regions=[Region(r.blocks) for r in op.regions])
        values = [*op.operands, *(arg for region in op.regions if region.blocks for arg in region.entry.args)]
        regions: list[tuple[int, bool, bool]] = []

        def leave_out(region: Region, *, args: bool = True, generic: bool = False) -> str:
            regions.append((op.regions.index(region), args, generic))
            return f"\0<{len(values) + len(regions) - 1}\0>"

        twin = copy(self)
        vars(twin).update(names=Names(), region=leave_out)
        twin.names.update({value: f"\0<{number}\0>" for number, value in enumerate(values)})
        start, *pieces = _HOLE.split(twin._form(op))
        rest = [*zip(map(int, pieces[::2]), pieces[1::2], strict=True)]
        return self._templates.setdefault(key, _Template(start, rest, regions))

    def _op_with_regions(self, op: Op, fields: list[str]) -> str:
        names, traits = self.names, op.decl.traits
        counters, keep = (names.results, names.arguments), len(names.taken)
        for region in op.regions:  # Named now, since custom forms print them ahead of their regions.
            if region.blocks:
                fields += names.define_arguments(region.blocks[0].args)
                names.release(keep)
        outer, self._parent = self._parent, op
        has_template = op.checked_as and "typed_regions" in traits and "short_form" not in traits and not op.successors
        if has_template and (not op.decl.form or op.decl.form.suits(op)):
            key = (op.checked_as, self._default_prefix, self.newline)
            template = self._templates.get(key) or self._template(op, key)
            for position, args, generic in template.regions:
                fields.append(self.region(op.regions[position], args=args, generic=generic))
            text = template.start
            for number, piece in template.rest:
                text += fields[number] + piece
        else:
            text = self._form(op)
        self._parent = outer
        if "isolated" in traits or (op.decl.dialect is None and TEXT in op.attrs and op.symbol):
            names.restart(*counters)
        return text

    def _form(self, op: Op) -> str:
        if op.decl.dialect is None and (text := self._as_written(op)):
            return text
        if not self.generic and (form := op.decl.form):
            state = self.newline, self._parent, self._default_prefix
            try:
                if form.suits(op):
                    name = op.decl.name
                    short = name.removeprefix(self._default_prefix) if name.count(".") == 1 else name
                    return f"{short}{form.show(self, op)}"
            except (ir.Error, LookupError, AssertionError, AttributeError, TypeError, ValueError):
                if op.checked_as:  # It is valid, so the fault is in its format.
                    raise
                # The generic form can show anything, even an op that would not verify.
                self.newline, self._parent, self._default_prefix = state
        return self._generic_form(op)

    def _as_written(self, op: Op) -> str | None:
        """A foreign op that was read in custom form. Only its own dialect could tell its generic form."""
        if (template := template_of(op)) is None:
            return None
        constants = op.attrs.get(CONSTANTS)
        holes, parts = holes_in(template), {}
        for kind, texts in (
            ("operand", map(self.value, op.operands)),
            ("successor", map(self.label, op.successors)),
            ("constant", map(self.attribute, constants.items if isinstance(constants, ir.ArrayAttr) else ())),
        ):
            parts.update({hole(kind, number): text for number, text in enumerate(texts)})
        regions = {}
        for number, region in enumerate(op.regions):
            has_header = hole("region", number) in holes
            regions[hole("region" if has_header else "body", number)] = region, has_header
            if hole("argument", number, 0) in holes and region.blocks:
                parts.update({hole("argument", number, at): self.value(v) for at, v in enumerate(region.entry.args)})
        if holes != {*parts, *regions}:
            return None
        parts.update({name: self.region(region, args=has_header) for name, (region, has_header) in regions.items()})
        return filled(template, parts)

    def _generic_form(self, op: Op) -> str:
        text = f"{quoted(op.name)}({self.values(op.operands)})"
        if op.successors:
            text += f"[{', '.join(map(self.label, op.successors))}]"
        if properties := self.entries((name, attr) for name, attr in op.attrs.items() if name in op.decl.attrs):
            text += f" <{properties}>"
        if op.regions:
            text += f" ({', '.join(self.region(region, generic=True) for region in op.regions)})"
        return f"{text}{self.attr_dict(op, op.decl.attrs)} : {self.signature(op)}"

    # What custom forms are made of.

    def value(self, value: Value) -> str:
        return self.names[value]

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.names.__getitem__, values))

    def types(self, values: Iterable[Value]) -> str:
        return ", ".join([str(value.type) for value in values])

    def argument(self, value: Value) -> str:
        return f"{self.names[value]}: {value.type}"

    def signature(self, op: Op) -> str:
        return f"({self.types(op.operands)}) -> {spell_results(ir.types_of(op.results))}"

    def attribute(self, attr: Attribute) -> str:
        return attr.brief() if self.brief else str(attr)

    def short_form(self, kind: AttrKind, attr: Attribute) -> str:
        return self.attribute(attr) if type(kind).show is AttrKind.show else kind.show(attr)

    def entries(self, entries: Iterable[tuple[str, Attribute]]) -> str:
        """`{a = 1, b}`, or nothing if there are no entries."""
        text = ", ".join([spell_entry(name, attr, self.attribute(attr)) for name, attr in entries])
        return text and f"{{{text}}}"

    def attr_dict(self, op: Op, covered: Collection[str] = (), keyword: bool = False) -> str:
        """The attributes that the rest of the form does not cover, after a space. Nothing if there are none."""
        if op.attrs is ir.NO_ATTRS:
            return ""
        implied = SEGMENTS if op.decl.has_segments else None
        text = self.entries((name, attr) for name, attr in op.attrs.items() if name not in covered and name != implied)
        return text and f" {'attributes ' if keyword else ''}{text}"

    def label(self, label: Label) -> str:
        return self._labels.get(label) or f"^{label.name or 'bb'}"

    # Regions.

    def region(self, region: Region, *, args: bool = True, generic: bool = False) -> str:
        """`{ ... }`. Without `args`, the entry block has no header, because the op's form has named its arguments."""
        parent, outer, prefix, keep = self._parent, self.newline, self._default_prefix, len(self.names.taken)
        traits = parent.decl.traits if parent else frozenset()
        self._default_prefix = f"{parent.name.partition('.')[0]}." if parent and "default_dialect" in traits else " "
        self.newline = newline = outer + "  "
        if len(region.blocks) > 1:
            self._name_blocks(region)
        lines = ["{"]
        for block in region.blocks:
            self.names.define_arguments(block.args)
            ops = block.ops
            if block is not region.blocks[0] or (args and block.args) or (generic and not ops):
                arguments = f"({', '.join(map(self.argument, block.args))})" if block.args else ""
                lines[-1] += f"{outer}{self._labels.get(block, '^bb0')}{arguments}:"
            if "implicit_terminator" in traits and not generic and ops and _goes_without_saying(ops[-1]):
                ops = ops[:-1]
            for op in ops:
                lines.append(self.op(op))
        self.names.release(keep)
        self.newline, self._default_prefix = outer, prefix
        return f"{newline.join(lines)}{outer}}}"

    def _name_blocks(self, region: Region) -> None:
        taken: set[str] = set()
        for number, block in enumerate(region.blocks):
            hint = block.label and block.label.name
            name = hint if hint and hint.isidentifier() and hint.isascii() else f"bb{number}"
            while name in taken:
                name += f"_{number}"
            taken.add(name)
            self._labels[block] = self._labels[block.label or block] = f"^{name}"


def _goes_without_saying(end: Op) -> bool:
    return "terminator" in end.decl.traits and not (end.operands or end.attrs or end.regions)


def spell_location(location: Location) -> str:
    """What stands inside `loc(...)`."""
    match location:
        case TextLocation():
            return spell_location(location.stated or location.place)
        case RewrittenLocation():
            return spell_location(location.original)
        case FileLocation(path, line, column, end):
            until = f" to {'' if end[0] == line else end[0]}:{end[1]}" if end else ""
            return f"{quoted(path)}:{line}:{column}{until}"
        case NameLocation(name, child):
            return quoted(name) + ("" if child is ir.UNKNOWN else f"({spell_location(child)})")
        case CallSiteLocation(callee, caller):
            return f"callsite({spell_location(callee)} at {spell_location(caller)})"
        case FusedLocation(parts, metadata):
            return f"fused{'' if metadata is None else f'<{metadata}>'}[{', '.join(map(spell_location, parts))}]"
    return "unknown"
