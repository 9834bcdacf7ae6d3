"""Attributes: the compile-time data on ops. Each prints itself, and gives its plain Python `value`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlab.ir.buffers import Contents, frozen
from tensorlab.ir.interning import Interned

_BARE_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_ESCAPED = re.compile(rb"[^ !#-\[\]-~]")


def quoted(text: str) -> str:
    """A string literal. Bytes that are not printable ASCII are written in hexadecimal, as MLIR does."""
    raw = text.encode("utf-8", "surrogateescape")
    escaped = _ESCAPED.sub(lambda match: b"\\\\" if match[0] == b"\\" else b"\\%02X" % match[0][0], raw)
    return f'"{escaped.decode()}"'


def bare_or_quoted(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quoted(name)


class Attribute(metaclass=Interned):
    """A compile-time constant, such as an op's predicate. It is immutable, and equal attributes are one object.

    Subclasses are frozen dataclasses that define `spell`.
    """

    __match_args__: tuple[str, ...] = ()

    def _key(self) -> Hashable:
        return tuple([getattr(self, name) for name in self.__match_args__])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def spell(self) -> str:
        """The attribute in MLIR's syntax."""
        raise NotImplementedError

    @cached_property
    def _text(self) -> str:
        return self.spell()

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self.brief()

    def brief(self) -> str:
        """For people to read: like `str`, but large constants are left out."""
        return str(self)

    @property
    def value(self) -> Any:
        """As plain Python, such as a number, a string, a tuple or a NumPy array, or else the attribute itself."""
        return self


@dataclass(frozen=True, eq=False, repr=False)
class UnitAttr(Attribute):
    """A flag, which means something by being there."""

    def spell(self) -> str:
        return "unit"

    @property
    def value(self) -> bool:
        return True


UNIT = UnitAttr()


@dataclass(frozen=True, eq=False, repr=False)
class StringAttr(Attribute):
    string: str
    type: Attribute | None = None

    def spell(self) -> str:
        return quoted(self.string) + (f" : {self.type}" if self.type else "")

    @property
    def value(self) -> str:
        return self.string


@dataclass(frozen=True, eq=False, repr=False)
class SymbolRefAttr(Attribute):
    """`@name`, or `@outer::@inner` for a symbol in a nested table."""

    name: str
    nested: tuple[str, ...] = ()

    def spell(self) -> str:
        return "::".join(f"@{bare_or_quoted(name)}" for name in (self.name, *self.nested))

    @property
    def value(self) -> str | tuple[str, ...]:
        return (self.name, *self.nested) if self.nested else self.name


@dataclass(frozen=True, eq=False, repr=False)
class ArrayAttr(Attribute):
    items: tuple[Attribute, ...]

    def spell(self) -> str:
        return f"[{', '.join(map(str, self.items))}]"

    def brief(self) -> str:
        return f"[{', '.join(item.brief() for item in self.items)}]"

    @cached_property
    def value(self) -> tuple[Any, ...]:
        return tuple(item.value for item in self.items)


@dataclass(frozen=True, eq=False, repr=False)
class DictAttr(Attribute):
    """Named attributes, sorted by name. It reads like a dict, and is what `op.attrs` holds."""

    entries: tuple[tuple[str, Attribute], ...] = ()

    @staticmethod
    def of(attrs: Mapping[str, Attribute] | DictAttr) -> DictAttr:
        return DictAttr(tuple(sorted(attrs.items()))) if attrs else NO_ATTRS

    @cached_property
    def _by_name(self) -> dict[str, Attribute]:
        return dict(self.entries)

    def __getitem__(self, name: str) -> Attribute:
        return self._by_name[name]

    def get(self, name: str) -> Attribute | None:
        return self._by_name.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self.entries)

    def keys(self) -> Iterator[str]:
        return iter(self._by_name)

    def items(self) -> tuple[tuple[str, Attribute], ...]:
        return self.entries

    def spell(self) -> str:
        return "{" + ", ".join(spell_entry(name, attr, str(attr)) for name, attr in self.entries) + "}"

    def brief(self) -> str:
        return "{" + ", ".join(spell_entry(name, attr, attr.brief()) for name, attr in self.entries) + "}"

    @property
    def value(self) -> dict[str, Any]:
        return {name: attr.value for name, attr in self.entries}


NO_ATTRS = DictAttr()


def spell_entry(name: str, attr: Attribute, text: str) -> str:
    """One entry of a dictionary, given the attribute's text."""
    return bare_or_quoted(name) if attr is UNIT else f"{bare_or_quoted(name)} = {text}"


@dataclass(frozen=True, eq=False, repr=False)
class Blob(Attribute):
    """The bytes that `dense_resource<name>` stands for. They are written at the end of a file."""

    name: str
    alignment: int
    data: NDArray[np.uint8]

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", frozen(self.data, np.uint8))

    def _key(self) -> Hashable:
        return self.name, self.alignment, Contents(self.data)

    def spell(self) -> str:
        raw = self.alignment.to_bytes(4, "little") + self.data.tobytes()
        return f'{bare_or_quoted(self.name)}: "0x{raw.hex().upper()}"'

    def __str__(self) -> str:
        return self.spell()  # Not cached, since it is twice as large as the data.

    def brief(self) -> str:
        return f"dense_resource<{bare_or_quoted(self.name)}>"


@dataclass(frozen=True, eq=False, repr=False)
class OpaqueAttr(Attribute):
    """An attribute that tensorlab does not look into, kept as it was written."""

    text: str
    type: Attribute | None = None
    blobs: tuple[Blob, ...] = ()
    """Those that the text refers to."""

    def spell(self) -> str:
        return self.text + (f" : {self.type}" if self.type else "")


def nested_attributes(attr: Attribute) -> Iterator[Attribute]:
    """The attribute, and all those inside it if it is an array or a dictionary."""
    yield attr
    if isinstance(attr, ArrayAttr):
        for item in attr.items:
            yield from nested_attributes(item)
    elif isinstance(attr, DictAttr):
        for _, item in attr.entries:
            yield from nested_attributes(item)
