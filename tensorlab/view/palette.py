"""The colours of every view. They read on white and on black, since a notebook's theme is unknown to the kernel."""

from __future__ import annotations

from functools import cache
from typing import Literal, NamedTuple

from tensorlab.ir import Op, own_effects
from tensorlab.ir.appearance import APPEARANCE
from tensorlab.ir.uses import weight_of

MUTED = "#7d8590"
INK = "#1f2328"
FAINT_INK = "#4d5560"
RULE = "rgba(125,133,144,0.3)"
WASH = "rgba(125,133,144,0.08)"


class Paint(NamedTuple):
    fill: str
    line: str


# Tints of Okabe and Ito's hues, which stay apart under the common kinds of colour blindness.
KINDS = {
    "value": Paint("#ffffff", "#8c959f"),
    "constant": Paint("#f3f0e4", "#a39c80"),
    "elementwise": Paint("#d3eafa", "#3f97cc"),
    "contraction": Paint("#fbcf86", "#c58500"),
    "reduction": Paint("#f1c6df", "#b9638f"),
    "layout": Paint("#e6e9ed", "#8c959f"),
    "memory": Paint("#b4e6d4", "#009e73"),
    "control": Paint("#faf3b0", "#b0a300"),
    "collective": Paint("#c4e85c", "#628a00"),
    "other": Paint("#d9d4f5", "#8478cf"),
}

BOX = Paint("#f8fafc", "#66707c")
"""Of a collapsed group."""

ODD = Paint("#f3e8ff", "#a05cf0")
"""Of a layer that differs from those beside it."""

# The deepest shades of numbers, on which ink can still be read.
POSITIVE, NEGATIVE = Paint("#f7923a", "#b85a00"), Paint("#62aef0", "#1f6fb8")
NOT_FINITE = Paint("#f08ad8", "#a8238a")
UNLABELLED = Paint("#dfe3e8", "#9aa2ac")

_KIND_OF_TRAIT = {
    "constant": "constant",
    "collective": "collective",
    "contraction": "contraction",
    "reduction": "reduction",
    "broadcast": "layout",
    "layout": "layout",
    "cast": "layout",
    "elementwise": "elementwise",
    "call": "control",
    "function": "control",
    "loop": "control",
    "terminator": "control",
}

Change = Literal["removed", "added", "kept"]

# A sign and a kind of border say the same as the colour.
CHANGES: dict[Change, Paint] = {
    "removed": Paint("#ffd5c7", "#e0532b"),
    "added": Paint("#b9f0dc", "#0f9d76"),
    "kept": Paint("#eef0f3", "#9aa2ac"),
}
SIGNS: dict[Change, str] = {"removed": "\N{MINUS SIGN}", "added": "+", "kept": ""}

DEPENDENCES = {
    "read after write": CHANGES["removed"],
    "write after read": KINDS["elementwise"],
    "write after write": KINDS["contraction"],
    "reduction": KINDS["memory"],
}


def kind_of(op: Op) -> str:
    """One of `KINDS`, from what the op declares."""
    if kind := _kind_of_traits(op.decl.traits):
        return kind
    if appearance := APPEARANCE.get(op.decl):
        return _KIND_OF_TRAIT[appearance.family(op)]
    if own_effects(op):
        return "constant" if weight_of(op) else "memory"
    return "control" if op.regions and "recursive" in op.decl.traits else "other"


@cache
def _kind_of_traits(traits: frozenset[str]) -> str | None:
    return next((kind for trait, kind in _KIND_OF_TRAIT.items() if trait in traits), None)


def blend(paint: Paint, depth: float) -> Paint:
    """From a white box at 0 to this paint at 1."""

    def between(start: str, end: str) -> str:
        channels = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
        return "#" + bytes(round(low + depth * (high - low)) for low, high in channels).hex()

    return Paint(*map(between, KINDS["value"], paint))


def translucent(colour: str, alpha: float) -> str:
    """For backgrounds under the theme's own text colour."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"
