"""The text of a foreign op: its custom form as it was written, with a hole for each part that a pass may change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from string import Template

from tensorlab.ir import Attribute, Op, StringAttr

TEXT = "tensorlab.text"
"""Such as `acc.load ${operand0}[${operand1}] : f32`. As an attribute, it counts in comparisons."""
CONSTANTS = "tensorlab.constants"
"""The large constants of the text, which views leave out."""
SYMBOLS = "tensorlab.symbols"
"""The symbols that the text refers to, which passes must then keep."""
_TEMPLATE_ATTRS = frozenset({TEXT, CONSTANTS, SYMBOLS, "sym_name"})


def hole(kind: str, *numbers: int) -> str:
    """An operand, successor, constant or region, by number, or an argument, by its region's number and its own.

    A `body` is a region whose arguments are named only before it, so that its first block has no header.
    """
    return f"${{{kind}{'_'.join(map(str, numbers))}}}"


def escaped(text: str) -> str:
    return text.replace("$", "$$")


def template_of(op: Op) -> str | None:
    text = op.attrs.get(TEXT)
    return text.string if isinstance(text, StringAttr) and _TEMPLATE_ATTRS.issuperset(op.attrs) else None


def stated_attrs(op: Op) -> Sequence[tuple[str, Attribute]]:
    """The attributes to show to people. Those of a template only stand for the op's text."""
    return () if template_of(op) else op.attrs.entries


def holes_in(template: str) -> set[str]:
    return {found[0] for found in Template.pattern.finditer(template)} - {"$$"}


def filled(template: str, parts: Mapping[str, str]) -> str:
    """`parts` has the text for each hole."""
    return Template.pattern.sub(lambda found: parts.get(found[0], "$"), template)
