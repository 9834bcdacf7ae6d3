"""The syntax tree of a Toy program: what was written, before any name is looked up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tensorlab.ir import Displayable, Location
from tensorlab.ir.locations import Source


@dataclass(frozen=True, eq=False, repr=False)
class Node(Displayable):
    location: Location

    def __repr__(self) -> str:
        return f"<Toy {type(self).__name__} at {self.location}>"


@dataclass(frozen=True, eq=False, repr=False)
class Name(Node):
    """A variable, or any other name where it is mentioned."""

    text: str


@dataclass(frozen=True, eq=False, repr=False)
class Literal(Node):
    """`2.5` or `[[1, 2], [3, 4]]`."""

    value: NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False)
class StructLiteral(Node):
    """`{[1, 2], {3, 4}}`."""

    members: tuple[Literal | StructLiteral, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Node):
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True, eq=False, repr=False)
class Access(Node):
    """`struct.member`."""

    struct: Expression
    member: str


@dataclass(frozen=True, eq=False, repr=False)
class Call(Node):
    """Of a function of the program, or of `transpose` or `print`."""

    callee: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Declaration(Node):
    """`var name<shape> = value` or `Struct name = value`. Parameters and members have neither shape nor value."""

    name: str
    struct: Name | None = None
    shape: tuple[int, ...] = ()
    value: Expression | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Return(Node):
    value: Expression | None


@dataclass(frozen=True, eq=False, repr=False)
class Function(Node):
    name: str
    parameters: tuple[Declaration, ...]
    body: tuple[Statement, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Struct(Node):
    name: str
    members: tuple[Declaration, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Program(Node):
    definitions: tuple[Function | Struct, ...]
    source: Source


Expression = Name | Literal | StructLiteral | Binary | Access | Call
Statement = Declaration | Return | Expression
