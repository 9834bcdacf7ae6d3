"""The custom form that all function-like ops share: `private @name(%x: f32) -> f32 attributes {...} {...}`."""

from __future__ import annotations

from tensorlab.ir import NO_ATTRS, ArrayAttr, DictAttr, FunctionType, Op, Region, SymbolRefAttr, Type, Value
from tensorlab.syntax.draft import Draft
from tensorlab.syntax.elements import Custom
from tensorlab.syntax.parser import Parser
from tensorlab.syntax.printer import Printer

VISIBILITIES = ("public", "private", "nested")
_COVERED = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")


def _parse(parser: Parser, draft: Draft) -> None:
    def parameter(named: bool = False) -> tuple[Value, DictAttr]:
        value = parser.argument() if named else Value(parser.type())
        attrs = DictAttr.of(parser.attr_dict())
        parser.stated_location()
        return value, attrs

    if parser.peek() in VISIBILITIES:
        draft.attrs["sym_visibility"] = parser.next()
    draft.attrs["sym_name"] = parser.symbol()
    named = parser.peek(1).startswith("%")
    inputs, results = parser.bracketed("(", lambda: parameter(named), ")"), []
    if parser.accept("->"):
        results = parser.bracketed("(", parameter, ")") if parser.peek() == "(" else [(Value(parser.type()), NO_ATTRS)]
    draft.attrs["function_type"] = FunctionType(_types(inputs), _types(results))
    for name, parameters in ("arg_attrs", inputs), ("res_attrs", results):
        if any(attrs for _, attrs in parameters):
            draft.attrs[name] = ArrayAttr(tuple(attrs for _, attrs in parameters))
    if parser.accept("attributes"):
        parser.attributes_into(draft)
    has_body = parser.peek() == "{"
    draft.regions = [parser.region([value for value, _ in inputs] if named else None) if has_body else Region()]
    if has_body and not draft.regions[0].blocks:
        parser.fail("a function's body cannot be empty: it needs at least a return.", parser.position - 1)


def _types(parameters: list[tuple[Value, DictAttr]]) -> tuple[Type, ...]:
    return tuple(value.type for value, _ in parameters)


def _show(printer: Printer, op: Op) -> str:
    def with_attrs(texts: list[str], name: str) -> list[str]:
        attrs = op.attrs.get(name)
        dicts = attrs.items if isinstance(attrs, ArrayAttr) else [NO_ATTRS] * len(texts)
        pairs = zip(texts, dicts, strict=True)
        return [text if each is NO_ATTRS else f"{text} {printer.attribute(each)}" for text, each in pairs]

    type, (body,) = op["function_type"], op.regions
    inputs = list(map(printer.argument, body.entry.args) if body.blocks else map(str, type.inputs))
    text = f"{op['sym_visibility']} " if op["sym_visibility"] else ""
    text += f"{SymbolRefAttr(op['sym_name'])}({', '.join(with_attrs(inputs, 'arg_attrs'))})"
    if results := with_attrs(list(map(str, type.results)), "res_attrs"):
        bare = results == [str(type.results[0])] and not isinstance(type.results[0], FunctionType)
        text += f" -> {results[0]}" if bare else f" -> ({', '.join(results)})"
    # A list of empty dictionaries has no place beside the parameters, so it stays with the other attributes.
    covered = [name for name in _COVERED if not name.endswith("_attrs") or any(op[name] or ())]
    text += printer.attr_dict(op, covered, keyword=True)
    return f"{text} {printer.region(body, args=False)}" if body.blocks else text


FUNCTION_SYNTAX = Custom(_parse, _show)
