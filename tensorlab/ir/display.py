"""How objects show themselves: as text, as a diagram and as a widget."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

from tensorlab.ir.errors import Error
from tensorlab.ir.host import host
from tensorlab.ir.types import Type

TypesLike = Type | str | Sequence[Type | str]


class Displayable:
    """Draws itself in a notebook."""

    __slots__ = ()

    def graph(self, **options: object) -> Any:
        """A diagram, with its DOT in `.source` and its picture in `.svg`.

        A program takes `kind="dataflow"`, `"blocks"` or `"calls"`, and `expand=` the names of functions or scopes.
        `labels=` maps ops, values or scopes to numbers or text. A collapsed box adds them up, unless `combine="max"`.
        """
        return host().graph(self, **options)

    def widget(
        self, *inputs: object, entry: str | None = None, labels: Mapping[Any, Any] | None = None, combine: str = "sum"
    ) -> Any:
        """An interactive view. Given inputs, or an `entry`, a program also shows the values that it computes.

        A program's widget takes `labels` and `combine` as its `graph` does.
        """
        return host().widget(self, *inputs, entry=entry, labels=labels, combine=combine)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return host().bundle(self)


class Printable(Displayable):
    """A piece of IR, which also has a text."""

    __slots__ = ()

    def text(self, generic: bool = False, locations: bool = False) -> str:
        """MLIR's text, in the generic form or with locations if asked. Unlike `str`, it holds all the weights."""
        return host().text(self, generic=generic, locations=locations)

    def __str__(self) -> str:
        return host().printed(self)


def as_type(type: Type | str) -> Type:
    """The type with this text, such as `"tensor<4xf32>"`. Equal types are one object, so `is` compares them."""
    if isinstance(type, Type):
        return type
    if not isinstance(type, str):
        raise Error(f"expected a type or its text, such as 'f32', but got {type!r}.")
    return host().parse_type(type)


def as_types(types: TypesLike) -> tuple[Type, ...]:
    return tuple(map(as_type, types)) if isinstance(types, (tuple, list)) else (as_type(cast(Type, types)),)
