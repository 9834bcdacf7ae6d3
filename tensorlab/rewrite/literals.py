"""How a pattern spells an attribute: as a plain Python value, or as MLIR's text in quotes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from tensorlab import ir
from tensorlab.ir import Attribute, AttrKind, OpDecl
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.syntax import AttributeParser, source_of

_SAMPLES = (
    *(1, [0, 1], [[0, 1]], "name", "f32", "(f32) -> f32", {"key": 1}, "dense<[0, 1]> : tensor<2xi32>"),
    *("affine_map<(d0) -> (d0 + 1)>", "affine_set<(d0) : (d0 >= 0)>"),
)


def from_value(literal: object, kind: AttrKind) -> Attribute | None:
    """The attribute of this kind that has this plain value, if there is one."""
    try:
        attr = kind.wrap(literal)
    except (ir.Error, TypeError, ValueError, AttributeError):  # As in `OpDecl.wrap_attrs`.
        return None
    return attr if kind.accepts(attr) else None


def from_text(literal: object, kind: AttrKind) -> Attribute | None:
    """The attribute of this kind that has this text, if there is one."""
    if isinstance(literal, str):
        with suppress(ir.Error):
            parser = AttributeParser(source_of(literal))
            if kind.accepts(attr := parser.attribute()) and not parser.peek():
                return attr
    return None


def spelling(attr: Attribute, kind: AttrKind) -> str:
    """What a pattern must say to match just this attribute."""
    if isinstance(attr, ir.DenseAttr) and attr.is_large:  # No pattern would spell it out.
        return repr(attr.brief())
    plain = _plain(kind.unwrap(attr))
    if isinstance(kind, ir.Record) and isinstance(plain, dict):
        plain = {field: item for field, item in plain.items() if item != [] or field not in kind.defaults}
    return repr(plain if plain is not None and from_value(plain, kind) is attr else str(attr))


def _plain(value: object) -> object:
    """The value as a Python literal. `None` stands for a part that has none."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list | frozenset):
        return [_plain(item) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    return value if type(value) in (bool, int, float, str) else None


def sample(kind: AttrKind) -> Attribute | None:
    """An attribute of this kind, if one can be guessed."""
    guesses: tuple[object, ...] = getattr(kind, "cases", _SAMPLES)
    if kind.example:
        guesses = (kind.example,)
    elif isinstance(kind, ir.Record):
        guesses = ({field: sample(each) for field, each in kind.fields.items()},)
    elif isinstance(kind, ir.ArrayOf):
        guesses = ([sample(kind.item)] * 2,)
    found = (read(guess, kind) for guess in guesses for read in (from_value, from_text))
    return next((attr for attr in found if attr is not None), None)


def attributes_of(decl: OpDecl) -> str:
    """To append to an error: each attribute of the op, with an example of its spelling."""
    lines = []
    for name, slot in decl.attrs.items():
        if name != SEGMENTS:
            attr = sample(slot.kind)
            cases = ", ".join(getattr(slot.kind, "cases", None) or getattr(slot.kind, "fields", ()))
            example = "'...'" if attr is None else spelling(attr, slot.kind)
            lines.append(f"\n  {name}={example}  ({cases or slot.kind.description})")
    if not lines:
        return " It has no attributes."
    advice = "Each may also be a variable, or its text in quotes, as m.text(generic=True) shows it."
    return f" A pattern spells its attributes like this:{''.join(lines)}\n{advice}"
