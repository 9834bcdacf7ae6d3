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

        A program, or a part of one, takes these options:

        Args:
            kind: `"dataflow"`; `"blocks"` for the control-flow graph; or `"calls"` for the call graph, in which an
                arrow says how many places make the call.
            expand: A function, a block or a name scope to open, a path such as `"Block_3/attention"`, or a list of
                those.
            labels: A mapping from ops, values, scopes such as `"Block_3/Dense_0"`, or functions such as `"@f"`, to
                numbers or text. What `tl.dataflow` returns is one. A key that is not in the module is an error, since
                passes make new ops and values, but a part of a module may be given the labels of the whole.
            combine: Whether a closed group, a stack or a frame shows the `"sum"` or the `"max"` of the numbers in it.

        A number, or an array of one element, shades its box: white for zero, orange above and blue below. The scale is
        logarithmic if the largest magnitude is more than 100 times the median. NaN and infinity are pink, and a NaN
        makes any total NaN. A box with no number, or `None`, is grey. Any other label, `True` and `False` included, is
        text, cut to 36 characters, and a closed group counts its two commonest texts. Layers whose labels differ are
        not stacked.

        A scope's own label replaces the sum of what is inside. If its name occurs at several depths, the outermost is
        meant, and if that still leaves several boxes, each reads `(shared)` and the label counts once. The label of a
        constant or an induction variable goes on the ops that use it, and counts once too. In a closed layer, a
        parameter counts with its first user. An op counts in its own function, and not at each call.
        """
        return host().graph(self, **options)

    def widget(
        self, *inputs: object, entry: str | None = None, labels: Mapping[Any, Any] | None = None, combine: str = "sum"
    ) -> Any:
        """An interactive view: the explorer for a program, and the stepper for a trace, a step, a rewrite or a diff.

        The explorer takes `inputs` and `entry` as `tl.run` does, and then shows the values that the program computes.
        It takes `labels` and `combine` as `graph` does.

        A widget needs a running kernel, and no network. While the kernel is busy, it dims whatever is out of date. If
        the kernel stops, it turns grey, and text that was typed into it can still be copied. Once it is closed, or the
        notebook is reopened or exported, a picture replaces it. Keys pressed in it do not reach the notebook, except
        Ctrl+S.

        A widget stays open until every cell that made or showed it has run again or been deleted. The last 4 such
        widgets stay open even then, and the others are closed so that their programs can be freed. One cell keeps at
        most 24 open, and closes the least recently used first. A script or a console counts as one cell.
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
