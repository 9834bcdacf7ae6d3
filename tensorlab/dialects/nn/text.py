"""The one custom form that all `nn` ops share: `nn.op %operand, scalar {name = value} : result types`."""

from __future__ import annotations

import math

from tensorlab import ir
from tensorlab.dialects.nn.attributes import SCALAR, SWITCH, Keyword, Ranges
from tensorlab.ir import Attribute, AttrKind, Op, Value
from tensorlab.ir.attributes import bare_or_quoted
from tensorlab.ir.declaration import SEGMENTS, sizes_in_order
from tensorlab.syntax import Custom, Draft, Parser, Printer

_BARE = ("scalar", "value", "min", "max", "slope", "alpha")
"""The scalars that are written among the operands."""

_ABSENT = "none"


def _parse(parser: Parser, draft: Draft) -> None:
    _parse_operands(parser, draft)
    if parser.peek() == "{":
        parser.bracketed("{", lambda: _parse_entry(parser, draft), "}")
    if parser.accept(":"):
        states_operands = parser.peek() == "("
        draft.all_results = parser.signature_of(draft.operand_list()) if states_operands else parser.types()


def _parse_operands(parser: Parser, draft: Draft) -> None:
    decl = draft.decl
    values: list[Value | None] = []
    scalars = [name for name in decl.scalars if name in _BARE]

    def item() -> None:
        if decl.has_segments and parser.accept(_ABSENT):
            values.append(None)
        elif scalars and _at_scalar(parser):
            draft.attrs[scalars.pop(0)] = _parse_scalar(parser)
        else:
            values.append(parser.operand())

    takes_none = not decl.operands or (decl.operands[0].arity and parser.peek() in ("{", ":"))
    if not takes_none or _at_scalar(parser):
        parser.separated(item)
    draft.all_operands = [value for value in values if value]
    if None in values:
        sizes = [int(value is not None) for value in values]
        draft.attrs[SEGMENTS] = sizes + [0] * (len(decl.operands) - len(sizes))


def _at_scalar(parser: Parser) -> bool:
    return parser.peek()[:1].isdigit() or parser.peek() in ("-", "true", "false", "inf", "nan")


def _parse_scalar(parser: Parser) -> Attribute:
    """It has no type, so that a `:` after it belongs to the op."""
    sign, word = -1 if parser.peek() == "-" else 1, parser.peek(parser.peek() == "-")
    if word in ("inf", "nan"):
        parser.accept("-")
        parser.next()
        return SCALAR.wrap(math.copysign(float(word), sign))
    if word.isdigit() or word.startswith("0x"):
        return SCALAR.wrap(parser.integer())
    return parser.number(ir.i1 if word in ("true", "false") else ir.f64)


def _parse_entry(parser: Parser, draft: Draft) -> None:
    start = parser.position
    name = parser.string() if parser.peek().startswith('"') else parser.word("an attribute's name")
    slot = draft.decl.attrs.get(name)
    if name in draft.attrs:
        parser.fail(f"the attribute '{name}' is given twice.", start)
    if slot is None and "." not in name:
        parser.fail(f"'{draft.decl.name}' {unknown_attribute(draft.decl, name)}", start)
    if not parser.accept("="):
        draft.attrs[name] = True if slot and slot.kind is SWITCH else ir.UNIT
    elif slot and isinstance(slot.kind, Keyword | Ranges):
        draft.attrs[name] = slot.kind.parse(parser)
    else:
        is_special = parser.peek(parser.peek() == "-") in ("inf", "nan")
        draft.attrs[name] = _parse_scalar(parser) if is_special else parser.attribute()


def unknown_attribute(decl: ir.OpDecl, name: str) -> str:
    known = [each for each in decl.attrs if each != SEGMENTS]
    hint = ir.suggestion(name, known) or (f" It takes {', '.join(known)}." if known else "")
    return f"has no attribute '{name}'.{hint}"


def _show(printer: Printer, op: Op) -> str:
    decl = op.decl
    items = [printer.value(value) for value in op.operands]
    if decl.has_segments and list(op[SEGMENTS]) != sizes_in_order(decl, op.operands):
        items = [printer.values(group) or _ABSENT for group in decl.operand_groups(op)]
    attrs = {name: attr for name, attr in op.attrs.items() if name != SEGMENTS}
    for name in filter(_BARE.__contains__, decl.scalars):
        if name not in attrs or (text := _untyped(attrs[name])) is None:
            break
        items.append(text)
        del attrs[name]
    order = [name for name in dict.fromkeys([*decl.attrs, *attrs]) if name in attrs]
    kinds = {name: slot.kind for name, slot in decl.attrs.items()}
    entries = ", ".join(_show_entry(printer, name, kinds.get(name), attrs[name]) for name in order)
    parts = (
        ", ".join(items),
        entries and f"{{{entries}}}",
        printer.types(op.results) and f": {printer.types(op.results)}",
    )
    return " ".join(filter(None, parts))


def _show_entry(printer: Printer, name: str, kind: AttrKind | None, attr: Attribute) -> str:
    if kind is SWITCH and attr is SWITCH.wrap(True):
        return name
    is_short = kind is not None and isinstance(kind, Keyword | Ranges)
    text = kind.show(attr) if kind and is_short else _untyped(attr) or printer.attribute(attr)
    return f"{bare_or_quoted(name)} = {text}"


def _untyped(attr: Attribute) -> str | None:
    """The text of a number, or a list of integers, if it reads back the same without its type."""
    match attr:
        case ir.IntegerAttr() if attr.type in (ir.i1, ir.i64):
            return str(attr.value).lower()
        case ir.FloatAttr() if attr is SCALAR.wrap(float(repr(attr.value))):
            mantissa, e, exponent = repr(attr.value).partition("e")
            return f"{mantissa}.0e{exponent}" if e and "." not in mantissa else repr(attr.value)
        case ir.ArrayAttr(items) if all(isinstance(item, ir.IntegerAttr) for item in items):
            return f"[{', '.join(_untyped(item) or str(item) for item in items)}]"
    return None


SYNTAX = Custom(_parse, _show)
