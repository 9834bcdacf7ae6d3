"""What an op refers to: the values that it takes and gives, and the labels of the blocks that it branches to."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tensorlab.ir.display import Printable, as_type
from tensorlab.ir.errors import Error
from tensorlab.ir.types import Type


@dataclass(frozen=True, slots=True, eq=False, repr=False, init=False)
class Value(Printable):
    """The result of an op, or the argument of a block. The name is only a hint for the printer."""

    type: Type
    """Equal types are the same object, so compare with `value.type is tl.type("f32")`."""
    name: str | None = None
    """What the printer calls it, without the `%`, or `None` to number it."""

    def __init__(self, type: Type | str, name: str | None = None) -> None:
        set_type(self, type if isinstance(type, Type) else as_type(type))
        _set_name(self, name)

    @property
    def is_named(self) -> bool:
        """A number, as in `%0`, is not a name: the printer numbers afresh."""
        return bool(self.name and not self.name.isdigit())

    def __repr__(self) -> str:
        return f"<Value {'%' + self.name + ' ' if self.name else ''}: {self.type}>"


# Twice as fast as `object.__setattr__`. Only a value that nothing else has seen yet may be given a type.
set_type: Callable[[Value, Type], None] = vars(Value)["type"].__set__
_set_name = vars(Value)["name"].__set__


def require_values(values: Iterable[Value], role: str) -> tuple[Value, ...]:
    """What users give as values may be anything."""
    values = tuple(values)
    for value in values:
        if not isinstance(value, Value):
            hint = " Make it with builder.constant(number, type)." if isinstance(value, int | float) else ""
            raise Error(f"{role} must be a Value, not {value!r}.{hint}")
    return values


def types_of(values: Iterable[Value]) -> tuple[Type, ...]:
    types = []
    for value in values:  # Twice as fast as a comprehension, for so few.
        types.append(value.type)
    return tuple(types)


@dataclass(frozen=True, slots=True, eq=False)
class Label:
    """What a branch holds in place of its target block: immutable blocks cannot point at each other in a loop."""

    name: str | None = None
