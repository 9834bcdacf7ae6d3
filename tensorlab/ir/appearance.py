"""How an op is drawn, where its traits and its first line of text do not tell enough."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tensorlab.ir.interfaces import Interface
from tensorlab.ir.nodes import Op
from tensorlab.ir.values import Value


class Appearance(NamedTuple):
    family: Callable[[Op], str]
    """The trait, such as `reduction`, that best says what this one op does. It gives the colour."""
    caption: Callable[[Op, Callable[[Value], str]], str]
    """What stands under its name, given what to call each operand."""
    shows: tuple[str, ...] = ()
    """The attributes that the caption shows in its own way, besides those that the op declares."""


APPEARANCE: Interface[Appearance] = Interface("appearance")

BRANCH_LABELS: Interface[Callable[[Op], Sequence[str]]] = Interface("branch labels")
"""What stands on the edge to each successor, where the names in the op's declaration do not tell."""

LOOP_LETTERS = "ijklmnpqrstuvw"
"""What a caption calls the loops of an indexing map."""
