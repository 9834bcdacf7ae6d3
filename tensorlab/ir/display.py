"""How IR objects show themselves. These late imports are the one exception to the order of the packages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from tensorlab.ir.errors import Error
from tensorlab.ir.loading import load
from tensorlab.ir.types import Type


def _syntax() -> Any:
    return load("tensorlab.syntax")


def _view() -> Any:
    return load("tensorlab.view")


class Displayable:
    """Draws itself in a notebook."""

    __slots__ = ()

    def graph(self, **options: Any) -> Any:
        """A diagram, with its DOT in `.source` and its picture in `.svg`.

        A program takes `kind="dataflow"`, `"blocks"` or `"calls"`, and `expand=` the names of functions or scopes.
        """
        return _view().graph_of(self, **options)

    def widget(self, *inputs: Any, entry: str | None = None) -> Any:
        """An interactive view. Given inputs, or an `entry`, a program also shows the values that it computes."""
        return load("tensorlab.view.widgets").widget_of(self, *inputs, entry=entry)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        bundle: dict[str, str] = _view().bundle_of(self)
        return bundle


class Printable(Displayable):
    """A piece of IR, which also has a text."""

    __slots__ = ()

    def text(self, generic: bool = False, locations: bool = False) -> str:
        """MLIR's text, in the generic form or with locations if asked."""
        text: str = _syntax().to_text(self, generic=generic, locations=locations)
        return text

    def __str__(self) -> str:
        return self.text()


def as_type(type: Type | str) -> Type:
    """Lets users write `"tensor<4xf32>"` wherever a type is expected."""
    if isinstance(type, Type):
        return type
    if not isinstance(type, str):
        raise Error(f"expected a type or its text, such as 'f32', but got {type!r}.")
    parsed: Type = _syntax().parse_type(type)
    return parsed


def as_types(types: Type | str | Sequence[Type | str]) -> tuple[Type, ...]:
    return tuple(map(as_type, types)) if isinstance(types, (tuple, list)) else (as_type(cast(Type, types)),)


def save_report(trace: object, path: object, rewrites: int) -> None:
    load("tensorlab.view.report").save(trace, path, rewrites=rewrites)


def check_rules(rules: object, options: dict[str, Any]) -> Any:
    return load("tensorlab.experiment.rule_check").check_rules(rules, **options)


def check_syntax(decl: object) -> None:
    """Compiles a declaration's custom syntax now, so that a mistake shows in the cell that made it."""
    _syntax().format_of(decl)
